"""Who is where in a zone's queue. A driver who has a ride or an offer has no position."""

from collections.abc import Iterator
from typing import NamedTuple

from hexhail.api.backend import Backend


class QueuePlace(NamedTuple):
    driver_id: str
    position: int
    since: int


def places_in(backend: Backend, zone: str) -> Iterator[QueuePlace]:
    """From the head, whose position is 1. It goes only as far down the queue as it is read."""
    is_held = backend.free_drivers.nearby.is_held
    free = ((driver_id, since) for driver_id, since in backend.queues.of(zone) if not is_held(driver_id))
    for position, (driver_id, since) in enumerate(free, 1):
        yield QueuePlace(driver_id, position, since)
