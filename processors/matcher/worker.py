"""One matcher's logic: pings and holds go in, proposals and trip reports come out."""

import struct
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from partitioners.cells import Point, point_to_cell
from processors.fields import Status
from processors.matcher.index import PositionIndex
from processors.matcher.reservations import Reservations
from processors.matcher.search import Coverage, Found, Query, nearest
from processors.matcher.shortlist import Shortlist
from processors.matcher.store import CellStore
from processors.matcher.surge import Surge
from processors.messages import Hold, Report, Search, command_record
from processors.pings import decode_ping
from processors.records import Outgoing
from processors.rules import Rules, to_ms

_DISAGREEMENTS = {("pickup", "ON_TRIP"), ("pickup", "OFFLINE"), ("trip", "AVAILABLE")}


class PingRecord(Protocol):
    """Kafka's own message fits, so that the hot path copies nothing."""

    def value(self) -> bytes | None: ...

    def headers(self) -> object: ...


_Ping = TypeVar("_Ping", bound=PingRecord)


class Matcher:
    def __init__(self, rules: Rules, store: CellStore, counts: Counter[str]) -> None:
        self._rules = rules
        self._counts = counts
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        self.index = PositionIndex(store, self._ttl_ms)
        self._reservations = Reservations()
        self._holds: dict[bytes, Hold] = {}
        # Counted, since a ride's new hold may be read before its old driver's release.
        self._holds_per_ride: Counter[str | None] = Counter()
        self.surge = Surge(rules, self.index, self._holds)

    def take_pings(
        self, records: Iterable[_Ping], on_invalid: Callable[[_Ping, str], None]
    ) -> list[Outgoing]:
        update, holds = self.index.update, self._holds
        reports = []
        for record in records:
            try:
                ping: Any = decode_ping(record.value() or b"")
                driver = ping.driver_id.encode()
                update(driver, ping)
            except (ValueError, TypeError, RecursionError, struct.error) as error:
                on_invalid(record, f"not a ping from the gate: {error!r}")
                continue
            # The ping's own status, not the newest: after a backlog, another partition may be a trip ahead.
            # Only a halo copy has headers.
            if driver in holds and not record.headers():
                reports += self._report(holds[driver], ping.status, ping.timestamp)
        self.index.flush()
        return reports

    def take_hold(self, hold: Hold) -> list[Outgoing]:
        driver = hold.driver_id.encode()
        self._reservations.drop_driver(driver)
        if previous := self._holds.pop(driver, None):
            self._holds_per_ride[previous.ride_id] -= 1
            if not self._holds_per_ride[previous.ride_id]:
                del self._holds_per_ride[previous.ride_id]
        if hold.ride_id is None:
            return []
        self._holds[driver] = hold
        self._holds_per_ride[hold.ride_id] += 1
        self._reservations.drop_ride(hold.ride_id)
        # The ping that matters may have come before the hold did, and may be the driver's last.
        return self._report(hold, *self.index.last_status(driver))

    def answer(self, search: Search, now_ms: int) -> Outgoing:
        """By straight line, at once."""
        return self.propose(self.shortlist(search, now_ms), now_ms)

    def shortlist(self, search: Search, now_ms: int) -> Shortlist:
        rules, request, reservations = self._rules, search.request, self._reservations
        reservations.expire(now_ms)
        reservations.drop_ride(request.ride_id)
        query = Query(
            point=(request.latitude, request.longitude),
            cell=request.h3_cell,
            serves=frozenset([request.product]).issubset,
            radius_m=rules.max_pickup_m,
            most=rules.max_candidates,
            fresh_since_ms=now_ms - self._ttl_ms,
            held=self._holds,
            excluded={driver_id.encode() for driver_id in search.excluded},
            reserved=reservations.ride_of,
        )
        found, counts = nearest(self.index, query)
        surge = 1.0 if search.priced else self.surge.of_ride(request, now_ms)
        return Shortlist(search, found, counts, surge, 3.6 / rules.pickup_speed_kmh)

    def free_drivers(
        self,
        point: Point,
        product: str | None,
        radius_m: float,
        most: int,
        now_ms: int,
        covers: Coverage | None = None,
    ) -> list[Found]:
        """Reserves none. With no product named, any will do but a test product."""
        serves = self._serves_real_riders if product is None else frozenset([product]).issubset
        cell, fresh_since_ms = point_to_cell(*point), now_ms - self._ttl_ms
        query = Query(point, cell, serves, radius_m, most, fresh_since_ms, self._holds, (), (), covers)
        return nearest(self.index, query)[0]

    def propose(self, shortlist: Shortlist, now_ms: int) -> Outgoing:
        ride_id = shortlist.search.request.ride_id
        # A repeated request for a ride that has its car must not keep a second one from others.
        if shortlist.found and not self.has_car(ride_id):
            self._reservations.drop_ride(ride_id)
            self._reservations.reserve(ride_id, shortlist.found[0][1], now_ms)
        self._counts["searches"] += 1
        return command_record(shortlist.proposal())

    def has_car(self, ride_id: str) -> bool:
        return ride_id in self._holds_per_ride

    def is_held(self, driver: bytes) -> bool:
        return driver in self._holds

    def is_reserved(self, driver: bytes, against_ride: str) -> bool:
        return self._reservations.ride_of.get(driver, against_ride) != against_ride

    def _serves_real_riders(self, products: frozenset[str]) -> bool:
        return not products.issubset(self._rules.test_products)

    def _report(self, hold: Hold, status: Status | None, ping_at: int) -> list[Outgoing]:
        if status == "ON_TRIP" and ping_at <= hold.trip_ended_at:
            return []
        if (hold.phase, status) in _DISAGREEMENTS and self._rules.pings_carry_trips:
            assert hold.ride_id is not None
            assert status is not None
            return [command_record(Report(hold.ride_id, hold.driver_id, hold.version, status, ping_at))]
        return []
