"""What a ride asks of a matcher: the values of `ride-searches`."""

from partitioners.cells import Point
from processors.schema.local_rules import Terms
from processors.schema.requests import Request
from processors.schema.wire import Record, RecordCodec

MAX_PROPOSED = 3
"""A proposal names at most this many drivers. The first is nearly always free, and a ride can ask again."""
LONGEST_RENEWAL_MS = 15_000
"""A ride asks at least this often while its search stands, since a matcher that crashes forgets it."""


class ToMatcher(Record, tag=str.lower):
    """Its field `type` is its class's name in lower case."""

    request: Request


class Search(ToMatcher):
    """Asks for the nearest free drivers. The answer is a `Proposal`."""

    partition: int
    """That of the enriched request, to which the match will go."""
    excluded: list[str]
    is_priced: bool = False
    terms: Terms | None = None
    """None for a request that a matcher has read before its ride opened. It takes those of the pickup."""
    broadcast_size: int = 0
    """Set if the ride will be offered to so many at once. Such a search earmarks nobody."""
    searching_since: int | None = None
    """As the ride has it. A shared ride's longest wait counts from then."""

    def waiting_since(self, usual_lead_s: float) -> float:
        """A pre-booking's rider waits from when its search begins."""
        lead_s = float((self.terms or {}).get("schedule_lead_s", usual_lead_s) or 0)
        return max(self.request.received_at, (self.request.pickup_at or 0) - 1000 * lead_s)


class SoonerSearch(Search, kw_only=True):
    """Asks whether a free driver would beat a chained ride's own. The answer is an `Alternative`."""

    current_driver_id: str


class WideSearch(Search, kw_only=True):
    """Asks the matchers of several partitions, each for its own drivers. The answers are `WideFind`s."""

    partitions: list[int]
    is_silent_if_empty: bool = False
    """So riders who wait in vain cost the dispatcher nothing."""
    driver_id: str | None = None
    """Asks only for this driver, at any distance."""


class RouteCall(ToMatcher):
    """Asks how long a new route is. The answer is a `WayAhead`."""

    points: list[Point]
    driver_id: str | None = None
    """Set if the trip is under way. Every matcher then reports its track, and the route begins at the car."""


class Withdrawal(ToMatcher):
    """The ride no longer searches, so its waiting search and its earmark can go."""

    is_no_demand: bool = False
    """The ride was cancelled or refused, so it must not raise the surge of other riders."""


class RollCall(ToMatcher):
    """Asks when the ride's driver last pinged. The answer is `DriverHeard`."""

    driver_id: str
    token: int


Question = Search | SoonerSearch | WideSearch | RouteCall | Withdrawal | RollCall
FOR_ALL_MATCHERS = ("widesearch", "routecall")
"""Every matcher hears all questions. These types are answered by any that knows something."""
QUESTION = RecordCodec[Question](Question)
