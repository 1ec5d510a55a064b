"""All that one API process holds, and whether it can be believed just now."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import ExitStack, closing, suppress
from typing import Any

from confluent_kafka import KafkaException

from hexhail.api.cars import Cars
from hexhail.api.follower import Follower, View
from hexhail.api.free_drivers import FreeDrivers
from hexhail.api.ledger import Ledger
from hexhail.api.matchers import Matchers
from hexhail.api.signals import Signals
from hexhail.api.views import PlaceView, RideView, SurgeView
from hexhail.api.writer import Writer
from processors.places.store import PlaceStore
from processors.records import DRIVER_INBOX, PLACES, RIDE_EVENTS, RIDER_REQUESTS, SURGE_PRICES
from topology.clients import connect
from topology.errors import HexhailError
from topology.settings import Settings
from topology.slots import claim_slot
from topology.topics import ensure_topics, topic_ids

_CHECK_EVERY_S = 0.5


class Backend:
    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self.settings = settings
        self._admin = admin = connect(settings)
        ensure_topics(admin, settings)
        folder, keep = resources.enter_context(claim_slot(settings, "api")).folder, resources.enter_context

        def follow(view: View, *names: str, deletes: bool = False) -> Follower:
            return keep(closing(Follower(settings, admin, names, view, deletes)))

        self.signals, self.writer, self.surge = Signals(), Writer(settings), SurgeView()
        self.ledger = keep(closing(Ledger(folder / "rides.sqlite")))
        self.places = keep(closing(PlaceStore(folder / "places")))
        self.free_drivers = keep(closing(FreeDrivers(settings, admin)))
        rides = RideView(settings, self.ledger, self.signals, self.free_drivers.nearby)
        self.ride_follower = follow(rides, RIDE_EVENTS, DRIVER_INBOX, RIDER_REQUESTS)
        rides.recall_holds()
        self.place_follower = follow(PlaceView(self.places), PLACES, deletes=True)
        self._followers = self.ride_follower, self.place_follower, follow(self.surge, SURGE_PRICES)
        self.matchers = keep(closing(Matchers(settings, admin, self.writer)))
        self.cars = keep(closing(Cars(settings, admin, self.signals)))
        self.stopping = False
        self._heard_at = time.monotonic()

    def tasks(self) -> list[Coroutine[Any, Any, None]]:
        """None of them ends, unless by an error."""
        return [
            self._check_kafka(),
            *(p.run() for p in (self.writer, self.matchers, self.cars, self.free_drivers, *self._followers)),
        ]

    def trouble(self) -> str | None:
        if self._kafka_is_silent:
            return "Kafka does not answer"
        if behind := sum(follower.records_behind for follower in self._followers):
            return f"catching up: {behind:,} records to go"
        return None

    def stop(self) -> None:
        self.stopping = True
        self.signals.send_all()

    @property
    def _kafka_is_silent(self) -> bool:
        return time.monotonic() - self._heard_at > _CHECK_EVERY_S + self.settings.api_timeout_s

    async def _check_kafka(self) -> None:
        while True:
            with suppress(KafkaException):
                await asyncio.to_thread(self._hear_from_kafka)
                for follower in self._followers if self._kafka_is_silent else ():
                    await follower.fall_behind()
                self._heard_at = time.monotonic()
            await asyncio.sleep(_CHECK_EVERY_S)

    def _hear_from_kafka(self) -> None:
        topic = self.settings.topic(RIDE_EVENTS)
        gone = self._admin.list_topics(topic, timeout=self.settings.api_timeout_s).topics[topic].error
        known = self.ride_follower.topic_ids[topic]
        if self._kafka_is_silent and not gone and topic_ids(self._admin, [topic])[topic] != known:
            raise HexhailError(f"{topic} was made anew: start the API again, and it rebuilds its views")
        if gone:
            raise KafkaException(gone)
