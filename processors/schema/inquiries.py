"""What the API asks a matcher on `inquiries`, and the answers on `inquiry-replies`. No state changes."""

from typing import Annotated

from msgspec import Meta

from processors.schema.events import EtaSource, SearchCounts
from processors.schema.fields import MAX_PARTY, MAX_STOPS
from processors.schema.tariffs import Leg
from processors.schema.wire import Record, RecordCodec

PATIENCE_MS = 1000
"""How long the API waits for a reply. A matcher drops an inquiry of twice this age."""

_Point = tuple[Annotated[float, Meta(ge=-90, le=90)], Annotated[float, Meta(ge=-180, le=180)]]


class _Inquiry(Record, tag=str.lower):
    """Its field `type` is its class's name in lower case. The reply has the same key."""

    reply_to: Annotated[int, Meta(ge=0)]
    """The partition of `inquiry-replies` that the API reads."""
    point: _Point
    """The matcher that owns this point answers."""


class QuoteInquiry(_Inquiry):
    """Asks what surge and ETA a request at the point would get. The answer is a `QuoteReply`."""

    product: str
    dropoff: _Point | None = None
    rider_id: str | None = None
    """Who the quote is for. A rider's own earlier request does not raise their price."""
    via: Annotated[tuple[_Point, ...], Meta(max_length=MAX_STOPS)] = ()
    passengers: Annotated[int, Meta(ge=0, le=MAX_PARTY)] = 0


class CountInquiry(_Inquiry):
    """Asks how many drivers a ride's search would find and pass over. The answer is a `CountReply`."""

    product: str
    requires: list[str]
    min_seats: Annotated[int, Meta(ge=0, lt=1 << 62)]
    excluded: list[str]


class Probe(_Inquiry):
    """Asks only whether the matcher is at work. The answer is a `ProbeReply`."""


class _Reply(Record, tag=str.lower):
    """Its field `type` is its class's name in lower case."""


class QuoteReply(_Reply):
    surge: float
    eta_s: int | None = None
    """None if no free driver is in range."""
    eta_source: EtaSource | None = None
    trip: Leg | None = None
    """From pickup to drop-off by road. None if no road router gave it."""


class CountReply(_Reply):
    counts: SearchCounts


class ProbeReply(_Reply):
    pass


Inquiry = QuoteInquiry | CountInquiry | Probe
Reply = QuoteReply | CountReply | ProbeReply
INQUIRY = RecordCodec[Inquiry](Inquiry)
REPLY = RecordCodec[Reply](Reply)
