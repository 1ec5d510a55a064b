"""Gives each search to the scheduler of its city."""

from collections import Counter

from processors.matcher.roads import Routers
from processors.matcher.scheduler import SearchScheduler
from processors.matcher.searcher import Searcher
from processors.policy.policy import Locality
from processors.published import Published
from processors.schema.records import Outgoing
from processors.schema.searches import Search


class Schedulers:
    """Keeps a scheduler for each city, since each city has its own batches and its own roads."""

    def __init__(
        self, published: Published, searcher: Searcher, roads: Routers, counts: Counter[str]
    ) -> None:
        self._published, self._searcher, self._roads, self._counts = published, searcher, roads, counts
        self._policy = published.policy
        self._by_city: dict[str | None, SearchScheduler] = {}
        self._at_work: dict[SearchScheduler, None] = {}
        """The schedulers that have searches. Those of an earlier policy stay here until they finish."""
        self.last_failure: BaseException | None = None
        for locality in self._policy.localities.values():
            self._of(locality)

    @property
    def busy(self) -> bool:
        return bool(self._at_work)

    def take(self, search: Search, now_ms: int) -> list[Outgoing]:
        if self._policy is not self._published.policy:
            self._policy, self._by_city = self._published.policy, {}
        scheduler = self._of(self._policy.city_at(search.request.pickup))
        proposals = scheduler.take(search, now_ms)
        if scheduler.busy:
            self._at_work[scheduler] = None
        return proposals

    def withdraw(self, ride_id: str) -> None:
        for scheduler in self._at_work:
            scheduler.withdraw(ride_id)

    def turn(self, now_ms: int) -> list[Outgoing]:
        proposals = []
        for scheduler in [*self._at_work]:
            proposals += scheduler.turn(now_ms)
            self.last_failure, scheduler.last_failure = scheduler.last_failure or self.last_failure, None
            if not scheduler.busy:
                del self._at_work[scheduler]
        return proposals

    def _of(self, locality: Locality) -> SearchScheduler:
        if (city := locality.city) not in self._by_city:
            rules = locality.rules
            self._by_city[city] = SearchScheduler(rules, self._searcher, self._roads(rules), self._counts)
        return self._by_city[city]
