"""Keeps the queues that remember a driver informed of whether the driver is free."""

from collections.abc import Iterable

from processors.dispatcher.machine import Scope
from processors.schema.commands import Dismiss, DriverChanged, Release
from processors.schema.drivers import Driver

MAX_QUEUES = 32
"""That remember one driver at a time."""


def enlist(driver: Driver, zone: str, scope: Scope) -> None:
    """Past the limit, the queue that the driver joined longest ago is told to forget the driver."""
    driver.queues = [*(each for each in driver.queues if each != zone), zone]
    if len(driver.queues) > MAX_QUEUES:
        scope.commands.append(Dismiss(driver.queues.pop(0), driver.driver_id))


def tell(driver: Driver, zones: Iterable[str], scope: Scope, release: Release | None = None) -> None:
    for zone in zones:
        news = DriverChanged(
            zone, driver.driver_id, driver.revision, bool(driver.bookings), driver.is_suspended
        )
        if release:
            is_elsewhere = release.forfeit == "declined" and release.zone != zone
            news.forfeit = "declined elsewhere" if is_elsewhere else release.forfeit
        scope.commands.append(news)
