"""What the API asks a matcher about its drivers, and the reply. Neither changes any state."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from processors.schema.events import EtaSource
from processors.schema.fields import Latitude, Longitude
from processors.schema.tariffs import Leg
from processors.schema.wire import Codec, Versioned

MAX_RADIUS_M = 10_000
MAX_LIMIT = 1000
PATIENCE_MS = 1000
"""How long the API waits for a reply. A matcher drops an inquiry of twice this age."""

DriverRow = tuple[float, str, float, float, int, float | None]
"""Distance, id, latitude, longitude, the ping's time and the heading."""


@dataclass(slots=True)
class Wishes:
    requires: list[str]
    seats: Annotated[int, Field(ge=0, lt=1 << 62)]
    excluded: list[str]


@dataclass(slots=True)
class Inquiry(Versioned):
    """A value of `inquiries`. Its reply has the same key, and goes to the partition `reply_to`."""

    reply_to: Annotated[int, Field(ge=0)]
    point: tuple[Latitude, Longitude]
    product: str | None
    radius_m: Annotated[float, Field(gt=0, le=MAX_RADIUS_M)] = MAX_RADIUS_M
    limit: Annotated[int, Field(ge=1, le=MAX_LIMIT)] = 1
    quote: bool = False
    """Asks what a request would get. Otherwise it asks for nearby drivers, as an older API does."""
    dropoff: tuple[Latitude, Longitude] | None = None
    search: Wishes | None = None
    """Asks instead what a ride's search would count."""
    rider_id: str | None = None
    """Whom the quote is for. A rider's own earlier request does not raise their price."""


@dataclass(slots=True)
class Reply(Versioned):
    """A value of `inquiry-replies`. All but the drivers and the counts are a quote's."""

    drivers: list[DriverRow]
    surge: float = 1.0
    eta_s: int | None = None
    eta_source: EtaSource | None = None
    trip: Leg | None = None
    counts: dict[str, int] | None = None
    """As in an event's `lastSearch`."""


INQUIRY = Codec[Inquiry](Inquiry)
REPLY = Codec[Reply](Reply)
