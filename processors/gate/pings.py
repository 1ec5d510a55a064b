"""Re-keys pings by cell and picks the partitions that must see each."""

from collections import Counter
from typing import Any, cast

import orjson

from partitioners.cells import point_to_cell
from partitioners.murmur2 import key_to_partition
from partitioners.regions import Route, Router
from processors.inbound import DEFAULT_PRODUCT, position_problem, read_ping
from processors.records import InvalidRecordError
from processors.rules import Rules, to_ms

HALO_HEADERS = [("halo", b"1")]
MAX_REMEMBERED_DRIVERS = 2_000_000
_DEFAULT_PRODUCTS = [DEFAULT_PRODUCT]

RoutedPing = tuple[bytes | None, bytes, Route]
"""Key, value and partitions on `driver-locations`. All but the first partition get `HALO_HEADERS`."""


class PingGate:
    def __init__(self, rules: Rules, router: Router, counts: Counter[str]) -> None:
        self._router = router
        self._counts = counts
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        # The memo: each driver's last time and route, in two generations so that forgetting costs nothing.
        self._recent: dict[str, tuple[int, Route]] = {}
        self._earlier: dict[str, tuple[int, Route]] = {}
        self._forget_at = 0

    def forget(self, now_ms: int) -> None:
        """Call between batches. A silent driver is remembered for a TTL at least, while there is room."""
        if now_ms >= self._forget_at or len(self._recent) >= MAX_REMEMBERED_DRIVERS:
            self._earlier, self._recent = self._recent, {}
            self._forget_at = now_ms + 4 * self._ttl_ms

    def route(self, value: bytes | None, record_ms: int, now_ms: int) -> RoutedPing | None:
        """None for a ping older than the driver's last. Raises `InvalidRecordError`."""
        ping = cast(dict[str, Any], read_ping(value))
        if not 0 < record_ms <= now_ms:
            record_ms = now_ms
        at = ping.get("timestamp")
        if at is None or at > record_ms:
            at = ping["timestamp"] = record_ms
        if ping.get("products") is None:
            ping["products"] = _DEFAULT_PRODUCTS

        driver_id = ping["driverId"]
        last = self._recent.get(driver_id) or self._earlier.get(driver_id)
        latitude, longitude = ping.get("latitude"), ping.get("longitude")
        offline = ping.get("status") == "OFFLINE"
        key: bytes | None = None
        if (latitude and longitude) or (problem := position_problem(latitude, longitude)) is None:
            cell = ping["h3Cell"] = point_to_cell(latitude, longitude)  # type: ignore[arg-type]
            key = (text := str(cell)).encode()
            ping["h3Key"] = text
            route = self._router.cell_to_route(cell)
        elif offline and latitude is None and longitude is None:
            route = last[1] if last else (key_to_partition(driver_id.encode(), self._router.partitions),)
        else:
            raise InvalidRecordError(problem)

        partitions = route
        if last is None:
            if offline:
                partitions = _joined(route, tuple(range(self._router.partitions)))
        elif at < last[0]:
            self._counts["out_of_order_pings"] += 1
            return None
        elif last[1] != route:
            partitions = _joined(route, last[1])
        # Of two pings with one time a matcher may keep either, so both places stay on the route.
        self._recent[driver_id] = at, partitions if last and at == last[0] else route
        if now_ms - at > self._ttl_ms:
            self._counts["stale_pings"] += 1
        if None in ping.values():
            ping = {name: given for name, given in ping.items() if given is not None}
        return key, orjson.dumps(ping), partitions


def _joined(route: Route, others: Route) -> Route:
    return route + tuple(partition for partition in others if partition not in route)
