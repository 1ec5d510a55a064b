"""Re-keys pings by cell and picks the partitions that must see each."""

from collections import Counter
from functools import lru_cache

from h3.api.basic_int import latlng_to_cell

from partitioners.cells import CELL_RESOLUTION
from partitioners.murmur2 import key_to_partition
from partitioners.regions import Route, Router, joined
from processors.inbound import DEFAULT_PRODUCT, position_problem
from processors.pings import encode_ping, to_ping
from processors.records import InvalidRecordError
from processors.rules import Rules, to_ms

HALO_HEADERS = [("halo", b"1")]
MAX_REMEMBERED_DRIVERS = 2_000_000
_DEFAULT_PRODUCTS = (DEFAULT_PRODUCT,)

RoutedPing = tuple[bytes | None, bytes, Route]
"""Key, value and partitions on `driver-locations`. All but the first partition get `HALO_HEADERS`."""


class PingGate:
    def __init__(self, rules: Rules, router: Router, counts: Counter[str]) -> None:
        self.router = router
        self._counts = counts
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        # The memo. A driver's last time and a bit for each of its partitions make one integer, which takes
        # a third of a tuple's memory. There are two generations, so that forgetting costs nothing.
        self._recent: dict[str, int] = {}
        self._earlier: dict[str, int] = {}
        self._time_shift = router.partitions
        self._everywhere = (1 << router.partitions) - 1
        self._forget_at = 0

    def forget(self, now_ms: int) -> None:
        """Call between batches. A silent driver is remembered for a TTL at least, while there is room."""
        if now_ms >= self._forget_at or len(self._recent) >= MAX_REMEMBERED_DRIVERS:
            self._earlier, self._recent = self._recent, {}
            self._forget_at = now_ms + 4 * self._ttl_ms

    def route(self, value: bytes | None, record_ms: int, now_ms: int) -> RoutedPing | None:
        """None for a ping older than the driver's last. Raises `InvalidRecordError`."""
        ping = to_ping(value)
        if not 0 < record_ms <= now_ms:
            record_ms = now_ms
        at = ping.timestamp
        if at is None or at > record_ms:
            at = ping.timestamp = record_ms
        if ping.products is None:
            ping.products = _DEFAULT_PRODUCTS

        driver_id, latitude, longitude = ping.driver_id, ping.latitude, ping.longitude
        last = self._recent.get(driver_id) or self._recall(driver_id)
        last_at, were = last >> self._time_shift, last & self._everywhere
        key: bytes | None = None
        if (latitude and longitude) or (problem := position_problem(latitude, longitude)) is None:
            cell = ping.h3_cell = latlng_to_cell(latitude, longitude, CELL_RESOLUTION)
            text = ping.h3_key = f"{cell}"
            key, router = text.encode(), self.router
            route = router.known_routes.get(cell | router.patch_mask) or router.cell_to_route(cell)
        elif ping.status == "OFFLINE" and latitude is None and longitude is None:
            route = _to_route(were) or (key_to_partition(driver_id.encode(), self.router.partitions),)
        else:
            raise InvalidRecordError(problem)

        if at < last_at:
            self._counts["out_of_order_pings"] += 1
            return None
        places = _to_bits(route)
        # Of two pings with one time a matcher may keep either, so both places stay on the route.
        self._recent[driver_id] = at << self._time_shift | (places | were if at == last_at else places)
        if were != places:
            unknown_offline = ping.status == "OFFLINE" and not last
            route = joined(route, _to_route(self._everywhere if unknown_offline else were))
        if now_ms - at > self._ttl_ms:
            self._counts["stale_pings"] += 1
        return key, encode_ping(ping), route

    def _recall(self, driver_id: str) -> int:
        """Moves the entry, so that no driver takes memory in both generations. 0 for an unknown one."""
        if last := self._earlier.pop(driver_id, 0):
            self._recent[driver_id] = last
        return last


@lru_cache(maxsize=8192)
def _to_bits(route: Route) -> int:
    return sum(1 << partition for partition in route)


@lru_cache(maxsize=8192)
def _to_route(bits: int) -> Route:
    return tuple(partition for partition in range(bits.bit_length()) if bits >> partition & 1)
