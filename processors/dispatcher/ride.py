"""A ride's whole state, which is also a value of `ride-state`."""

from dataclasses import dataclass, field
from typing import Literal

from processors.messages import Candidate, Request, SearchCounts, Versioned
from processors.wire import Codec

RideStatus = Literal["requested", "matched", "enroute", "started", "completed", "cancelled", "unmatched"]
FINAL = frozenset({"completed", "cancelled", "unmatched"})


@dataclass(slots=True)
class Ride(Versioned):
    request: Request
    partition: int
    deadline_at: int
    """When the present status runs out: the search, the pickup, the trip, or a final ride's storage."""
    status: RideStatus = "requested"
    reason: str | None = None
    sequence: int = 0

    retry_at: int | None = None
    """Set whenever the ride is searching and has nothing outstanding."""
    retries: int = 0
    searches: int = 0
    last_search: SearchCounts | None = None
    candidates: list[Candidate] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    claiming: Candidate | None = None
    claim_number: int = 0

    driver: Candidate | None = None
    driver_version: int | None = None
    match_number: int = 0
    on_trip_ping_at: int | None = None
    matched_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None

    surge: float = 1.0

    @property
    def due_at(self) -> int:
        """When the ride next needs waking."""
        return self.deadline_at if self.retry_at is None else min(self.retry_at, self.deadline_at)


RIDE = Codec[Ride](Ride)
