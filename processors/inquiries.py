"""What the API asks a matcher about its drivers, and the reply. Neither changes any state."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import Annotated

from pydantic import Field

from partitioners.cells import point_to_cell
from partitioners.regions import Route, Router
from processors.fares import Leg
from processors.fields import Latitude, Longitude
from processors.messages import EtaSource, Versioned
from processors.wire import Codec

MAX_RADIUS_M = 10_000
MAX_LIMIT = 1000
PATIENCE_MS = 1000
"""How long the API waits for a reply. A matcher drops an inquiry of twice this age."""
_REACH_STEP_M = 1000

DriverRow = tuple[float, str, float, float, int, float | None]
"""Distance, id, latitude, longitude, the ping's time and the heading."""


@dataclass(slots=True)
class Inquiry(Versioned):
    """A value of `inquiries`. Its reply has the same key, and goes to the partition `reply_to`."""

    reply_to: Annotated[int, Field(ge=0)]
    point: tuple[Latitude, Longitude]
    product: str | None
    radius_m: Annotated[float, Field(gt=0, le=MAX_RADIUS_M)] = MAX_RADIUS_M
    limit: Annotated[int, Field(ge=1, le=MAX_LIMIT)] = 1
    quote: bool = False
    """Asks what a request would get. The matcher's own radius and limit then count."""
    dropoff: tuple[Latitude, Longitude] | None = None


@dataclass(slots=True)
class Reply(Versioned):
    """A value of `inquiry-replies`. All but the drivers are a quote's."""

    drivers: list[DriverRow]
    surge: float = 1.0
    eta_s: int | None = None
    eta_source: EtaSource | None = None
    trip: Leg | None = None


INQUIRY = Codec[Inquiry](Inquiry)
REPLY = Codec[Reply](Reply)

_reaching = lru_cache(maxsize=2 * MAX_RADIUS_M // _REACH_STEP_M)(Router.reaching)


def partitions_to_ask(router: Router, inquiry: Inquiry, spread: str) -> Route:
    """A partition's halo reaches one pickup range past its regions, so a smaller circle needs only one."""
    cell, beyond_m = point_to_cell(*inquiry.point), inquiry.radius_m - router.max_pickup_m
    if inquiry.quote or beyond_m <= 0:
        return (router.cell_to_partition(cell, spread),)
    return _reaching(router, ceil(beyond_m / _REACH_STEP_M) * _REACH_STEP_M).cell_to_route(cell)


def merge(replies: Iterable[Reply], limit: int) -> list[DriverRow]:
    """Nearest first. Where two matchers know a driver, the newer ping counts."""
    by_age = sorted((row for reply in replies for row in reply.drivers), key=lambda row: row[4])
    return sorted({row[1]: row for row in by_age}.values())[:limit]
