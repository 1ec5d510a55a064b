"""What a ride asks of a matcher: the values of `ride-searches`."""

from processors.schema.local_rules import Terms
from processors.schema.requests import Request
from processors.schema.wire import Record, RecordCodec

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

    def waiting_since(self, usual_lead_s: float) -> float:
        """A pre-booking's rider waits from when its search begins."""
        lead_s = float((self.terms or {}).get("schedule_lead_s", usual_lead_s) or 0)
        return max(self.request.received_at, (self.request.pickup_at or 0) - 1000 * lead_s)


class SoonerSearch(Search, kw_only=True):
    """Asks whether a free driver would beat a chained ride's own. The answer is an `Alternative`."""

    current_driver_id: str


class Withdrawal(ToMatcher):
    """The ride no longer searches, so its waiting search and its earmark can go."""

    is_no_demand: bool = False
    """The ride was cancelled or refused, so it must not raise the surge of other riders."""


class RollCall(ToMatcher):
    """Asks when the ride's driver last pinged. The answer is `DriverHeard`."""

    driver_id: str
    token: int


Question = Search | SoonerSearch | Withdrawal | RollCall
QUESTION = RecordCodec[Question](Question)
