"""Drivers' suspensions, from `driver-holds`."""

import logging
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException

from hexhail.readmodels.saved import SavedView
from hexhail.readmodels.signals import Signals
from hexhail.readmodels.updater import ViewUpdater
from processors.nearby import NearbyDrivers
from processors.schema.drivers import DRIVER, Suspension
from processors.schema.topics import DRIVER_HOLDS
from topology.kafka.admin import Admin
from topology.settings import Settings

log = logging.getLogger("hexhail.api")


class SuspensionView(SavedView[Suspension]):
    """By driver, an operator's last word."""

    def __init__(self, file: Path, nearby: NearbyDrivers, signals: Signals) -> None:
        super().__init__(file, Suspension)
        self._nearby = nearby
        self._signals = signals

    def take(self, value: bytes) -> None:
        # Few holds have one, and the others need not be parsed.
        if b'"suspension":{' in value and (hold := DRIVER.decode(value)).suspension:
            self.entries[hold.driver_id] = hold.suspension
            self._nearby.set_suspended(hold.driver_id, hold.is_suspended)
            self._signals.send(("suspension", hold.driver_id))


class Suspensions:
    def __init__(
        self, settings: Settings, admin: Admin, file: Path, nearby: NearbyDrivers, signals: Signals
    ) -> None:
        self._view = SuspensionView(file, nearby, signals)
        self.updater = ViewUpdater(settings, admin, [DRIVER_HOLDS], self._view)
        self.is_readable = True
        for driver_id, suspension in self._view.entries.items():
            nearby.set_suspended(driver_id, suspension.is_on)

    @property
    def records_behind(self) -> int:
        return self.updater.records_behind if self.is_readable else 0

    def of(self, driver_id: str) -> Suspension | None:
        return self._view.entries.get(driver_id)

    async def run(self) -> None:
        """Ends if the topic is not the API's to read: who suspends nobody need not grant that."""
        try:
            await self.updater.run()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            log.info("suspensions are off: the API may not read %s", DRIVER_HOLDS)
            self.is_readable = False
            self.updater.close()

    def close(self) -> None:
        if self.is_readable:
            self.updater.close()
