"""What the API keeps of each topic."""

from collections.abc import Iterator

from confluent_kafka import Message

from hexhail.readmodels.advice import StandingAdvice
from hexhail.readmodels.rides import RideReadModel
from hexhail.readmodels.signals import Signals
from hexhail.readmodels.updater import skip
from partitioners.cells import is_cell
from processors.nearby import NearbyDrivers
from processors.places.place import Place, read_stored_place
from processors.schema.events import INBOX_MESSAGE, RIDE_EVENT, SURGE_PRICE, Reposition, RideEvent, SurgePrice
from processors.schema.records import InvalidRecordError
from processors.schema.topics import DRIVER_INBOX, RIDE_EVENTS
from topology.clock import Every, now_ms
from topology.kafka.messages import headers_of
from topology.settings import Settings
from topology.stores.places import RocksPlaceStore

FINGERPRINT_HEADER = "hexhail-api"
"""Marks a request that came through an API. A repeat of the request has the same value in this header."""

_UNREADABLE = (ValueError, LookupError, TypeError, OverflowError)


class RideView:
    """`ride-events`, `driver-inbox`, and the APIs' own `rider-requests`."""

    def __init__(
        self, settings: Settings, rides: RideReadModel, signals: Signals, nearby: NearbyDrivers
    ) -> None:
        self._settings = settings
        self._nearby = nearby
        self._rides = rides
        self._signals = signals
        self._events, self._inbox = settings.topic(RIDE_EVENTS), settings.topic(DRIVER_INBOX)
        self._purge_due = Every(10)
        self._purging = False
        self.advice = StandingAdvice()
        self.checkpoint, self.reset = rides.checkpoint, rides.reset

    def apply(self, messages: list[Message], checkpoint: bytes) -> None:
        with self._rides.writing(checkpoint):
            for message in messages:
                try:
                    self._take(message)
                except _UNREADABLE as error:
                    skip(message, error)
            if self._purging or self._purge_due():
                self._purging = self._rides.purge(self._settings, now_ms())

    def recall_holds(self) -> None:
        """Marks the drivers of stored live rides as held. Call it once the updater has checked the file."""
        for event in self._rides.live_events():
            self._nearby.set_driver(event.ride_id, event.held_driver, event.may_be_next)

    def _take(self, message: Message) -> None:
        rides, value, topic = self._rides, message.value() or b"", message.topic()
        if topic == self._events:
            rides.add_event(event := RIDE_EVENT.decode(value), value)
            self._signals.send(("ride", event.ride_id))
            if isinstance(event, RideEvent) and event.type != "rejected":
                self._nearby.set_driver(event.ride_id, event.held_driver, event.may_be_next)
                self._signals.send(("driver", event.driver_id))
        elif topic == self._inbox:
            self._take_into_inbox(value, message.offset() or 0)
        elif isinstance(fingerprint := dict(headers_of(message)).get(FINGERPRINT_HEADER), bytes):
            self._signals.send(("ride", rides.add_request(fingerprint, value, message.timestamp()[1])))

    def _take_into_inbox(self, value: bytes, offset: int) -> None:
        if isinstance(message := INBOX_MESSAGE.decode(value), Reposition):
            self.advice.add(message, offset, now_ms())
        else:
            self.advice.drop(str(message.driver_id))
            self._rides.add_to_inbox(message, value, offset)
        self._signals.send(("inbox", str(message.driver_id)))


def place_changes(messages: list[Message]) -> Iterator[tuple[bytes, Place | None]]:
    """Each id with its place, or with None if the place is removed."""
    for message in messages:
        try:
            value = message.value()
            yield message.key() or b"", None if value is None else read_stored_place(value)
        except InvalidRecordError as error:
            skip(message, error)


class PlaceView:
    def __init__(self, store: RocksPlaceStore) -> None:
        self._store = store
        self.checkpoint, self.reset = store.checkpoint, store.reset

    def apply(self, messages: list[Message], checkpoint: bytes) -> None:
        self._store.write(dict(place_changes(messages)), checkpoint)


class SurgeView:
    """The areas whose multiplier is above 1.0. It is kept in memory only."""

    def __init__(self) -> None:
        self.raised: dict[int, SurgePrice] = {}

    def checkpoint(self) -> None:
        return None

    def reset(self) -> None:
        self.raised.clear()

    def apply(self, messages: list[Message], _: bytes) -> None:
        for message in messages:
            try:
                price = SURGE_PRICE.decode(message.value())
                if price.multiplier > 1 and is_cell(area := int(price.h3_key)):
                    self.raised[area] = price
                else:
                    self.raised.pop(int(price.h3_key), None)
            except _UNREADABLE as error:
                skip(message, error)
