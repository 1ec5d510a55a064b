"""Where searches wait for their batch and for the router, and leave as proposals."""

from collections import Counter, deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from processors.matcher.roads import RoadRouter, RoadTimes
from processors.matcher.searcher import Searcher
from processors.matcher.shortlist import Shortlist
from processors.rules import Rules
from processors.schema.records import Outgoing
from processors.schema.searches import Search, SoonerSearch, WideSearch


@dataclass(slots=True, eq=False)
class _SearchGroup:
    """Searches that are answered together: a batch, or else a single one."""

    due_at: int
    is_batch: bool = False
    searches: dict[str, Search] = field(default_factory=dict)
    """The searches by ride id. A withdrawn search is taken out, even after the group has begun."""
    shortlists: list[Shortlist] = field(default_factory=list)
    asked: list[tuple[Shortlist, Future[RoadTimes]]] = field(default_factory=list)


class SearchScheduler:
    def __init__(
        self, rules: Rules, searcher: Searcher, roads: RoadRouter | None, counts: Counter[str]
    ) -> None:
        self._rules = rules
        self._searcher = searcher
        self._roads = roads
        self._counts = counts
        self._open: _SearchGroup | None = None
        """The batch that is gathering. All partitions share it, because separate batches of one city would
        compete for the same cars, and each would choose worse."""
        self._due: deque[_SearchGroup] = deque()
        self._begun: list[_SearchGroup] = []
        self._groups_of: dict[str, set[_SearchGroup]] = {}
        """The groups that each ride is in. A ride that has asked again may be in several."""
        self.last_failure: BaseException | None = None
        if rules.batch_window_ms:
            # Imported late, so that a matcher without batches does not spend time and memory on SciPy.
            from processors.matcher.assignment import assign

            self._assign = assign

    @property
    def busy(self) -> bool:
        return bool(self._open or self._due or self._begun)

    def take(self, search: Search, now_ms: int) -> list[Outgoing]:
        """Returns the proposal, unless it must wait for a batch or the router. Then `turn` returns it."""
        window_ms = self._rules.batch_window_ms
        if window_ms and not (search.broadcast_size or isinstance(search, WideSearch)):
            batch = self._open = self._open or _SearchGroup(now_ms + window_ms, is_batch=True)
            self._add(batch, search)
            if len(batch.searches) == self._rules.max_batch:
                batch.due_at, self._open = now_ms, None
                self._due.append(batch)
        elif self._roads:
            self._due.append(single := _SearchGroup(now_ms))
            self._add(single, search)
        else:
            return self._searcher.answer(search, now_ms)
        return []

    def withdraw(self, ride_id: str) -> None:
        for group in self._groups_of.pop(ride_id, ()):
            del group.searches[ride_id]

    def turn(self, now_ms: int) -> list[Outgoing]:
        # The clock may have been set back, so a time that lies too far ahead has passed too.
        if self._open and not 0 < self._open.due_at - now_ms <= self._rules.batch_window_ms:
            self._open.due_at = min(self._open.due_at, now_ms)
            self._due.append(self._open)
            self._open = None
        proposals = self._settle_finished(now_ms)
        while self._due:
            # A group that is too late to finish in time skips the router. Otherwise an overloaded router
            # would finish nothing in time.
            too_late = abs(now_ms - self._due[0].due_at) > self._rules.roads_timeout_ms / 2
            # While the router is full, a search waits before it picks its drivers, so that it picks from
            # those who are still free.
            in_hand = sum(len(each.asked) for each in self._begun)
            if self._roads and in_hand >= self._roads.capacity and not too_late:
                break
            self._begin(self._due.popleft(), now_ms, too_late)
            proposals += self._settle_finished(now_ms)
        return proposals

    def _add(self, group: _SearchGroup, search: Search) -> None:
        group.searches[search.request.ride_id] = search
        self._groups_of.setdefault(search.request.ride_id, set()).add(group)

    def _close(self, group: _SearchGroup) -> list[Shortlist]:
        """Gives the shortlists of the searches that are still wanted."""
        for ride_id in group.searches:
            self._groups_of[ride_id].remove(group)
            if not self._groups_of[ride_id]:
                del self._groups_of[ride_id]
        return [each for each in group.shortlists if each.search.request.ride_id in group.searches]

    def _begin(self, group: _SearchGroup, now_ms: int, too_late: bool) -> None:
        for search in group.searches.values():
            shortlist = self._searcher.shortlist(search, now_ms)
            if group.is_batch:
                self._drop_taken(shortlist)
            group.shortlists.append(shortlist)
            if self._roads and (query := shortlist.query(now_ms)):
                if too_late:
                    self._counts["slow_road_searches"] += 1
                else:
                    group.asked.append((shortlist, self._roads.ask(query)))
        self._begun.append(group)

    def _settle_finished(self, now_ms: int) -> list[Outgoing]:
        proposals = []
        begun, self._begun = self._begun, []
        for group in begun:
            overdue = abs(now_ms - group.due_at) >= self._rules.roads_timeout_ms
            if not (overdue or all(future.done() for _, future in reversed(group.asked))):
                self._begun.append(group)
                continue
            for shortlist, future in group.asked:
                self._read_answer(shortlist, future)
            for shortlist in (shortlists := self._close(group)):
                shortlist.settle()
            if group.is_batch and shortlists:
                proposals += self._solve(shortlists, now_ms)
            else:
                proposals += [each for shortlist in shortlists for each in self._rank(shortlist, now_ms)]
        return proposals

    def _read_answer(self, shortlist: Shortlist, future: Future[RoadTimes]) -> None:
        counts = self._counts
        if not future.done() or isinstance(future.exception(), TimeoutError):
            future.cancel()
            counts["slow_road_searches"] += 1
        elif failure := future.exception():
            self.last_failure = failure
            counts["failed_road_searches"] += 1
        elif (pickup_s := future.result().pickup_s) is None:
            counts["off_map_searches"] += 1
        else:
            shortlist.take_times(future.result())
            counts["road_searches"] += 1
            counts["unrouted_drivers"] += pickup_s.count(None)

    def _rank(self, shortlist: Shortlist, now_ms: int) -> list[Outgoing]:
        searcher, ride_id = self._searcher, shortlist.search.request.ride_id
        if not (isinstance(shortlist.search, WideSearch) and shortlist.search.driver_id):
            shortlist.keep([found for found in shortlist.found if not searcher.holds.is_taken(found)])
        shortlist.found.sort(
            key=lambda found: (searcher.is_earmarked(found.driver_id, ride_id), shortlist.cost_s(found))
        )
        return searcher.propose(shortlist, now_ms)

    def _drop_taken(self, shortlist: Shortlist) -> None:
        """Drops held and earmarked drivers.

        Elsewhere an earmarked driver is a last resort. In a batch, claiming one could undo the solution.
        """
        searcher, ride_id = self._searcher, shortlist.search.request.ride_id
        shortlist.keep(
            [
                each
                for each in shortlist.found
                if not (searcher.holds.is_taken(each) or searcher.is_earmarked(each.driver_id, ride_id))
            ]
        )

    def _solve(self, shortlists: list[Shortlist], now_ms: int) -> list[Outgoing]:
        costs, cut_short = [], []
        for shortlist in shortlists:
            request = shortlist.search.request
            cut_short.append(len(shortlist.found) >= self._rules.max_candidates)
            self._drop_taken(shortlist)
            waited_ms = now_ms - shortlist.search.waiting_since(self._rules.schedule_lead_s)
            credit_s = self._rules.batch_priority * waited_ms / 1000
            competing = [] if self._searcher.holds.is_booked(request.ride_id) else shortlist.found
            costs.append({found.driver_id: shortlist.cost_s(found) - credit_s for found in competing})
        chosen = self._assign(costs)
        taken = set(chosen)
        proposals, again = [], _SearchGroup(now_ms, is_batch=True)
        for shortlist, driver, has_more in zip(shortlists, chosen, cut_short, strict=True):
            own = [found for found in shortlist.found if found.driver_id == driver]
            spare = sorted(
                (found for found in shortlist.found if found.driver_id not in taken), key=shortlist.cost_s
            )
            shortlist.keep(own + spare)
            if has_more and not (shortlist.found or isinstance(shortlist.search, SoonerSearch)):
                # In a crowd, all riders have the same nearest drivers. Now that those are earmarked, another
                # search finds the next nearest.
                self._add(again, shortlist.search)
            else:
                proposals += self._searcher.propose(shortlist, now_ms)
        if again.searches:
            self._due.appendleft(again)
        self._counts["solved_batches"] += 1
        return proposals
