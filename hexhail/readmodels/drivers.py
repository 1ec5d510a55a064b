"""Each driver's plan, profile and suspension, from `driver-holds`."""

import logging
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException

from hexhail.readmodels.saved import SavedView
from hexhail.readmodels.signals import Signals
from hexhail.readmodels.updater import ViewUpdater
from processors.nearby import NearbyDrivers
from processors.schema.drivers import DRIVER, Driver
from processors.schema.topics import DRIVER_HOLDS
from processors.schema.wire import OlderFormatError
from topology.kafka.admin import Admin
from topology.settings import Settings

log = logging.getLogger("hexhail.api")


class DriverView(SavedView[Driver]):
    """The latest record of each driver, by id."""

    def __init__(self, file: Path, nearby: NearbyDrivers, signals: Signals) -> None:
        super().__init__(file, Driver)
        self._nearby = nearby
        self._signals = signals
        self.with_profiles: set[str] = set()

    def take(self, value: bytes) -> None:
        try:
            driver = DRIVER.decode(value)
        except OlderFormatError:
            # The dispatcher's migration writes each driver again, later in the topic.
            return
        if driver.driver_id in self.with_profiles and not driver.profile:
            # A deleted profile must leave the file too.
            self.save_soon()
        self.entries[driver.driver_id] = driver
        self.index(driver)
        self._signals.send(("driver", driver.driver_id))

    def index(self, driver: Driver) -> None:
        self._nearby.set_suspended(driver.driver_id, driver.is_suspended)
        (self.with_profiles.add if driver.profile else self.with_profiles.discard)(driver.driver_id)


class DriverRecords:
    def __init__(
        self, settings: Settings, admin: Admin, file: Path, nearby: NearbyDrivers, signals: Signals
    ) -> None:
        self._view = DriverView(file, nearby, signals)
        self._updater = ViewUpdater(settings, admin, [DRIVER_HOLDS], self._view)
        self.is_readable = True
        """False once Kafka has refused the API this topic."""
        for driver in self._view.entries.values():
            self._view.index(driver)
        self.with_profiles = self._view.with_profiles

    @property
    def records_to_catch_up(self) -> int:
        return self._updater.records_to_catch_up if self.is_readable else 0

    def of(self, driver_id: str) -> Driver:
        """A driver whom the dispatcher has never stored has an empty plan and no suspension."""
        return self._view.entries.get(driver_id) or Driver(driver_id)

    async def run(self) -> None:
        """Ends quietly if the API may not read the topic. Only what is in it needs that ACL."""
        try:
            await self._updater.run()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            log.info("plans and suspensions are off: the API may not read %s", DRIVER_HOLDS)
            self.is_readable = False
            self._updater.close()

    def close(self) -> None:
        if self.is_readable:
            self._updater.close()
