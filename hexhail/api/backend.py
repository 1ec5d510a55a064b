"""The views and Kafka clients of one API process, and whether they are current enough to serve from."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import ExitStack, closing, suppress
from typing import Any

from confluent_kafka import KafkaException, Message

from hexhail.api.control.pacing import Pacer
from hexhail.api.control.stages import StageWatch
from hexhail.api.inquiries import Inquirer
from hexhail.api.link_secret import LinkSecret
from hexhail.api.refusals import unavailable
from hexhail.api.tokens import Verifier
from hexhail.api.writer import Writer
from hexhail.readmodels.drivers import DriverRecords
from hexhail.readmodels.free_drivers import FreeDrivers
from hexhail.readmodels.place_search import IndexUpdater, PlaceSearch
from hexhail.readmodels.positions import DriverPositions
from hexhail.readmodels.queues import Queues
from hexhail.readmodels.ride_lists import RideLists
from hexhail.readmodels.rides import RideReadModel
from hexhail.readmodels.signals import Signals
from hexhail.readmodels.updater import View, ViewUpdater
from hexhail.readmodels.views import PlaceView, RideView, SurgeView
from processors.schema.records import Outgoing
from processors.schema.topics import (
    DRIVER_HOLDS,
    DRIVER_INBOX,
    PLACES,
    RIDE_EVENTS,
    RIDER_REQUESTS,
    SHARD_MAP,
    SURGE_PRICES,
)
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.identities import filled_in, identities, made_anew
from topology.kafka.published import PublishedFollower
from topology.kafka.register import refuse_lost
from topology.kafka.topics import ensure_topics
from topology.settings import Settings
from topology.stores.folders import lock_state_folder
from topology.stores.place_index import PlaceIndex
from topology.stores.places import RocksPlaceStore

_INDEX_WAIT_S = 0.5
_CHECK_EVERY_S = 0.5
_BETWEEN_SWEEPS_S = 0.005


class Backend:
    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self.settings = settings
        self._admin = admin = connect(settings)
        # Erasures are kept on this topic. With an empty replacement, the API would show erased people again.
        refuse_lost(admin, settings, [SHARD_MAP])
        ensure_topics(admin, settings)
        self._identities = identities(admin, [*map(settings.topic, (RIDE_EVENTS, DRIVER_HOLDS, SHARD_MAP))])
        folder, keep = (
            resources.enter_context(lock_state_folder(settings, "api")).folder,
            resources.enter_context,
        )

        def follow(view: View, *names: str, deletes: bool = False) -> ViewUpdater:
            return keep(closing(ViewUpdater(settings, admin, names, view, deletes)))

        self.signals, self.writer, self.surge = Signals(), Writer(settings, self.is_in_shadow), SurgeView()
        self.rides = keep(closing(RideReadModel(folder / "rides.sqlite")))
        self.places = keep(closing(RocksPlaceStore(folder / "places")))
        self.free_drivers = keep(closing(FreeDrivers(settings, admin)))
        view = RideView(settings, self.rides, self.signals, self.free_drivers.nearby)
        self.advice = view.advice
        self.ride_updater = follow(view, RIDE_EVENTS, DRIVER_INBOX, RIDER_REQUESTS)
        view.recall_holds()
        self.ride_lists = keep(closing(RideLists(folder / "rides.sqlite")))
        nearby, saved = self.free_drivers.nearby, folder / "drivers.json"
        self.drivers = keep(closing(DriverRecords(settings, admin, saved, nearby, self.signals)))
        index = keep(closing(PlaceIndex(folder / "place-index.sqlite")))
        self.place_search = keep(closing(PlaceSearch(index, self.places)))
        self.index_updater = keep(closing(IndexUpdater(settings, admin, index)))
        self._place_updater = follow(PlaceView(self.places), PLACES, deletes=True)
        self._updaters = self.ride_updater, self._place_updater, follow(self.surge, SURGE_PRICES)
        """Every call waits for these. Only a search of places waits for the index."""
        self.follower = keep(closing(PublishedFollower(settings, keeps_erasures=True, uses_quotes=True)))
        self._eraser = self.rides.eraser(self.follower.erased)
        self._has_erased = not self.follower.erased
        self.queues = keep(closing(Queues(settings, admin, self.follower, folder / "queues.json")))
        self.inquirer = keep(closing(Inquirer(settings, admin, self.writer, self.follower)))
        self.positions = keep(closing(DriverPositions(settings, admin, self.signals)))
        self.stage_watch, self.pacer = StageWatch(settings, admin, self.inquirer), Pacer()
        self.verifier = Verifier(settings)
        self.link_secret = keep(closing(LinkSecret(settings, admin)))
        self.stopping = False
        self.failure: Exception | None = None
        """A call sets this to end the process."""
        self._heard_at = time.monotonic()

    def tasks(self) -> list[Coroutine[Any, Any, None]]:
        """These tasks run until the process ends."""
        return [
            self._check_kafka(),
            self._keep_erasing(),
            *([self.verifier.provider.run()] if self.verifier.provider else []),
            *(
                p.run()
                for p in (
                    self.writer,
                    self.inquirer,
                    self.positions,
                    self.free_drivers,
                    self.queues,
                    self.drivers,
                    self.stage_watch,
                    self.link_secret,
                    self.index_updater,
                    *self._updaters,
                )
            ),
        ]

    async def store_and_show(self, record: Outgoing, updater: ViewUpdater) -> Message:
        """Returns Kafka's report, when both Kafka and this replica's view of the topic have the record."""
        report = await self.writer.store([record])
        if not await updater.reaches(report, self.settings.api_timeout_s):
            raise unavailable("the write is stored, but this replica is behind: repeat it")
        return report

    async def store_place(self, record: Outgoing) -> None:
        """Waits a moment for the search index too. During a load the index lags, and the write succeeds."""
        report = await self.store_and_show(record, self._place_updater)
        if not self.index_updater.records_to_catch_up:
            await self.index_updater.reaches(report, _INDEX_WAIT_S)

    def is_in_shadow(self) -> bool:
        """In every city. The inputs are then another dispatcher's."""
        return self.follower.policy().every("mode") == {"shadow"}

    def trouble(self) -> str | None:
        if self._kafka_is_silent:
            return "Kafka does not answer"
        if (
            behind := sum(each.records_to_catch_up for each in self._updaters)
            + self.drivers.records_to_catch_up
        ):
            return f"catching up: {behind:,} records to go"
        return None if self._has_erased else "catching up with erasures"

    def why_not_ready(self) -> str | None:
        provider = self.verifier.provider
        return self.trouble() or (provider.trouble if provider and not provider.keys else None)

    def stop(self) -> None:
        self.stopping = True
        self.signals.send_all()

    @property
    def kafka_silent_s(self) -> float:
        return time.monotonic() - self._heard_at

    @property
    def _kafka_is_silent(self) -> bool:
        return self.kafka_silent_s > _CHECK_EVERY_S + self.settings.api_timeout_s

    async def _keep_erasing(self) -> None:
        while True:
            self.follower.poll()
            # A ride's request and inbox messages may be read after its events, and must go with them.
            is_behind = self.ride_updater.records_to_catch_up > 0
            has_more = not is_behind and self._eraser.sweep()
            self._has_erased |= not (has_more or is_behind)
            await asyncio.sleep(_BETWEEN_SWEEPS_S if has_more else _CHECK_EVERY_S)

    async def _check_kafka(self) -> None:
        while True:
            if self.failure is not None:
                raise self.failure
            with suppress(KafkaException):
                await asyncio.to_thread(self._hear_from_kafka)
                for updater in (*self._updaters, self.index_updater) if self._kafka_is_silent else ():
                    await updater.fall_behind()
                self._heard_at = time.monotonic()
            await asyncio.sleep(_CHECK_EVERY_S)

    def _hear_from_kafka(self) -> None:
        topic = self.settings.topic(RIDE_EVENTS)
        gone = self._admin.list_topics(topic, timeout=self.settings.api_timeout_s).topics[topic].error
        if gone:
            raise KafkaException(gone)
        if anew := made_anew(self._admin, self._identities):
            raise HexhailError(f"{anew[0]} was made anew: start the API again, and it rebuilds its views")
        self._identities = filled_in(self._admin, self._identities)
