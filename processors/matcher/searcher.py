"""Searches among the drivers that one matcher knows, and proposes the best."""

from collections import Counter

from partitioners.cells import Point
from processors.kernel import DriverIndex, Found
from processors.matcher import shared_shortlist
from processors.matcher.cell_store import CellStore
from processors.matcher.earmarks import Earmarks
from processors.matcher.finder import Finder
from processors.matcher.holds import Holds
from processors.matcher.shortlist import Shortlist
from processors.matcher.surge import Surge
from processors.matcher.waitlist import Waitlist
from processors.published import Published
from processors.rules import Rules, to_ms
from processors.schema.commands import command_record
from processors.schema.drivers import Driver
from processors.schema.events import SearchCounts
from processors.schema.inquiries import CountInquiry
from processors.schema.records import Outgoing
from processors.schema.searches import Search, SoonerSearch, WideSearch
from processors.sifting import sift


class Searcher:
    def __init__(self, published: Published, store: CellStore, counts: Counter[str]) -> None:
        self._published, rules = published, published.policy.rules
        self._counts = counts
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        self.index = DriverIndex(store, rules.test_products)
        self.holds = Holds(rules, self.index)
        self.earmarks = Earmarks(self.index.offer_to_waitlist)
        self._finder = Finder(published, self.index, self.holds, self.earmarks)
        self.waitlist = Waitlist(rules, self.index)
        self.surge = Surge(published, self.index)

    def take_driver(self, driver: Driver) -> list[Outgoing]:
        reports = self.holds.take(driver)
        self.earmarks.drop_driver(driver.driver_id)
        for booking in driver.bookings:
            self.earmarks.drop_ride(booking.ride_id)
        return reports

    def answer(self, search: Search, now_ms: int) -> list[Outgoing]:
        """Searches and proposes in one step, by straight line."""
        (shortlist := self.shortlist(search, now_ms)).settle()
        return self.propose(shortlist, now_ms)

    def shortlist(self, search: Search, now_ms: int) -> Shortlist:
        """A search that finds nobody, or only those earmarked for other rides, stays on the waitlist."""
        request, earmarks, rules = search.request, self.earmarks, self._rules_of(search)
        earmarks.expire(now_ms)
        earmarks.drop_ride(request.ride_id)
        excluded = search.excluded + (request.excluded_driver_ids or [])
        if request.shared:
            rules = shared_shortlist.within_the_wait(search, rules, now_ms)
        shortlist = (
            self._shortlist_widely(search, rules, excluded, now_ms)
            if isinstance(search, WideSearch)
            else self._shortlist_in_range(search, rules, excluded, now_ms)
        )
        return (
            shared_shortlist.as_shared(shortlist, self.holds, earmarks, rules, now_ms)
            if request.shared
            else shortlist
        )

    def _shortlist_in_range(
        self, search: Search, rules: Rules, excluded: list[str], now_ms: int
    ) -> Shortlist:
        request, earmarks = search.request, self.earmarks
        current_driver_id = search.current_driver_id if isinstance(search, SoonerSearch) else None
        self.waitlist.remove(request.ride_id)
        chains = rules.chain_within_s > 0 and current_driver_id is None and not search.broadcast_size
        found, counts, unfit = self._finder.in_range(search, rules, excluded, chains, now_ms)
        if request.shared and not search.broadcast_size:
            found = self._finder.with_room(search, rules, excluded, now_ms) + found
        surge = 1.0 if search.is_priced else self.surge.of_ride(request, now_ms)
        # A claim on an earmarked driver is nearly always refused, so in a shortage it would only repeat.
        has_hope = found and (
            rules.batch_window_ms
            or search.broadcast_size
            or found[0].insertion
            or found[0].driver_id not in earmarks.ride_of
        )
        # Until its last driver's release is read, the ride's counts are wrong, and it should ask again.
        standing = not (
            has_hope or current_driver_id or self.holds.is_booked(request.ride_id)
        ) and self.waitlist.add(search, rules, excluded + unfit, now_ms)
        shortlist = Shortlist(search, [] if standing else found, counts, surge, rules.seconds_per_m, standing)
        if current_driver_id and found:
            current = self.holds.of(current_driver_id)
            dropoff = end.dropoff if current and (end := current.bookings[0].trip_end) else None
            # Even a silent phone's last position will do, since the ride adds the driver's lateness.
            shortlist.own = self.index.way_of(current_driver_id, dropoff, request.pickup)
        if rules.chain_within_s:
            on_trips = (self.holds.of(each.driver_id) for each in shortlist.routed if each.left_m is not None)
            shortlist.trips = {driver.driver_id: driver for driver in on_trips if driver}
        return shortlist

    def _shortlist_widely(
        self, search: WideSearch, rules: Rules, excluded: list[str], now_ms: int
    ) -> Shortlist:
        shortlist = Shortlist(search, [], SearchCounts(), 1.0, rules.seconds_per_m)
        if search.driver_id is None:
            shortlist.found = self._finder.widely(search, rules, excluded, now_ms)
        else:
            own, shortlist.is_on_trip = self._finder.by_name(search, search.driver_id, rules, now_ms)
            shortlist.found = [own] if own and not shortlist.is_on_trip else []
        return shortlist

    def _rules_of(self, search: Search) -> Rules:
        policy, request = self._published.policy, search.request
        if search.terms is None:
            return policy.city_at(request.pickup).rules
        rules = policy.under(search.terms)
        if (
            request.pickup_at
            and (reach_m := policy.city_at(request.pickup).rules.max_pickup_m) < rules.max_pickup_m
        ):
            # The ride may have been booked long ago, when pings were copied over a longer radius.
            return rules.model_copy(update={"max_pickup_m": reach_m, "widen_to_m": rules.widest_m})
        return rules

    def free_drivers(
        self, point: Point, product: str | None, radius_m: float, most: int, now_ms: int, seats: int = 0
    ) -> list[Found]:
        """It earmarks no driver. With no product named, any will do except a test product."""
        fresh_since_ms = now_ms - to_ms(self._published.policy.city_at(point).rules.driver_ttl_s)
        fits = self._finder.fitness(point, product, None, now_ms)
        return sift(
            lambda n: self.index.nearest(
                point, product, radius_m, n, fresh_since_ms, None, None, ([], seats)
            ),
            most,
            fits,
        ).found

    def count(self, asked: CountInquiry, now_ms: int) -> SearchCounts:
        """How many drivers a search would find and pass over. It earmarks none of them."""
        rules = self._published.policy.city_at(asked.point).rules
        limits = rules.max_pickup_m, rules.max_candidates, now_ms - to_ms(rules.driver_ttl_s)
        found, passed_over = self.index.nearest(
            asked.point, asked.product, *limits, asked.excluded, None, (asked.requires, asked.min_seats)
        )
        return SearchCounts(len(found), *passed_over)

    def propose(self, shortlist: Shortlist, now_ms: int) -> list[Outgoing]:
        search, ride_id = shortlist.search, shortlist.search.request.ride_id
        # A repeated request for a ride that has its car must not keep a second one from others.
        if shortlist.found and not (search.broadcast_size or self.holds.is_booked(ride_id)):
            self.earmarks.drop_ride(ride_id)
            self.earmarks.earmark(ride_id, shortlist.found[0].driver_id, now_ms)
        self._counts["wide_searches" if isinstance(search, WideSearch) else "searches"] += 1
        return [command_record(answer)] if (answer := shortlist.answer()) else []

    def wake(self, now_ms: int) -> tuple[Search, str] | None:
        """A standing search, and the free driver who has turned up for it."""
        return self.waitlist.wake(now_ms - self._ttl_ms, self.earmarks.ride_of)

    def is_earmarked(self, driver_id: str, against_ride: str) -> bool:
        return self.earmarks.ride_of.get(driver_id, against_ride) != against_ride
