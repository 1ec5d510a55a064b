"""What the API keeps of each topic."""

from typing import Any

import orjson
from confluent_kafka import Message

from hexhail.api.follower import skip
from hexhail.api.ledger import Ledger, Record, held_driver
from hexhail.api.signals import Signals
from partitioners.cells import is_cell
from processors.nearby import NearbyDrivers
from processors.places.place import Place, read_stored_place
from processors.places.store import PlaceStore
from processors.records import DRIVER_INBOX, RIDE_EVENTS, InvalidRecordError
from topology.clock import Every, now_ms
from topology.settings import Settings

CLAIM_HEADER = "hexhail-api"
"""Marks a request that came through an API. Its value is what a repeat must have in common with it."""

_UNREADABLE = (ValueError, LookupError, TypeError, OverflowError)


class RideView:
    """`ride-events`, `driver-inbox`, and the APIs' own `rider-requests`."""

    def __init__(self, settings: Settings, ledger: Ledger, signals: Signals, nearby: NearbyDrivers) -> None:
        self._settings = settings
        self._nearby = nearby
        self._ledger = ledger
        self._signals = signals
        self._events, self._inbox = settings.topic(RIDE_EVENTS), settings.topic(DRIVER_INBOX)
        self._purge_due = Every(10)
        self._purging = False
        self.checkpoint, self.reset = ledger.checkpoint, ledger.reset

    def apply(self, messages: list[Message], checkpoint: bytes) -> None:
        with self._ledger.writing(checkpoint):
            for message in messages:
                try:
                    self._take(message)
                except _UNREADABLE as error:
                    skip(message, error)
            if self._purging or self._purge_due():
                self._purging = self._ledger.purge(self._settings, now_ms())

    def recall_holds(self) -> None:
        """Call once, when the ledger is known to be good."""
        for event in self._ledger.live_events():
            self._note_hold(event)

    def _note_hold(self, event: Record) -> None:
        if event["type"] != "rejected":
            self._nearby.set_driver(str(event["rideId"]), held_driver(event))

    def _take(self, message: Message) -> None:
        ledger, value, topic = self._ledger, message.value() or b"", message.topic()
        if topic == self._events:
            event = orjson.loads(value)
            self._signals.send(("ride", ledger.add_event(event, value)))
            self._note_hold(event)
        elif topic == self._inbox:
            self._signals.send(("inbox", ledger.add_to_inbox(value, message.offset() or 0)))
        elif isinstance(claim := dict(message.headers() or ()).get(CLAIM_HEADER), bytes):
            self._signals.send(("ride", ledger.add_request(claim, value, message.timestamp()[1])))


class PlaceView:
    def __init__(self, store: PlaceStore) -> None:
        self._store = store
        self.checkpoint, self.reset = store.checkpoint, store.reset

    def apply(self, messages: list[Message], checkpoint: bytes) -> None:
        changes: dict[bytes, Place | None] = {}
        for message in messages:
            try:
                value = message.value()
                changes[message.key() or b""] = None if value is None else read_stored_place(value)
            except InvalidRecordError as error:
                skip(message, error)
        self._store.write(changes, checkpoint)


class SurgeView:
    """In memory: the areas above 1.0."""

    def __init__(self) -> None:
        self.raised: dict[int, dict[str, Any]] = {}

    def checkpoint(self) -> None:
        return None

    def reset(self) -> None:
        self.raised.clear()

    def apply(self, messages: list[Message], _: bytes) -> None:
        for message in messages:
            try:
                price = orjson.loads(message.value() or b"")
                if price["multiplier"] > 1 and is_cell(area := int(price["h3Key"])):
                    self.raised[area] = price
                else:
                    self.raised.pop(int(price["h3Key"]), None)
            except _UNREADABLE as error:
                skip(message, error)
