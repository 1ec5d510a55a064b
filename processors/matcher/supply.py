"""The free drivers who could serve a pickup, and whether the pings are complete enough to tell."""

from partitioners.cells import Point
from processors.kernel import DriverIndex, HoldingArea
from processors.policy.discs import disc_around
from processors.policy.policy import Locality, rings_of
from processors.published import Published
from processors.rules import is_ahead, to_ms


class Supply:
    def __init__(self, published: Published, index: DriverIndex) -> None:
        self._published, self._index = published, index
        self._policy = published.policy
        self._holding_areas: dict[str, HoldingArea] = {}
        self._half_ttl_ms = to_ms(published.policy.rules.driver_ttl_s) // 2
        self._has_had_pings = False
        self._in_doubt_until = 0

    def at(self, pickup: Point, locality: Locality, now_ms: int, enough: int | None = None) -> int:
        """Counts the free drivers in range, and stops at `enough`. The result is at least 1."""
        rules = locality.rules
        queue = (
            self._holding_area(locality.zone) if locality.zone and locality.zone_policy == "fifo" else None
        )
        fresh_since_ms = now_ms - to_ms(rules.driver_ttl_s)
        return max(1, self._index.supply(pickup, rules.max_pickup_m, queue, fresh_since_ms, enough))

    def note_resumed(self, first_ping_at: int) -> None:
        """The matcher has read its partitions from this time, and they hold older pings too.

        If the time is recent, pings were held up until then, as when the whole system was down.
        """
        self._has_had_pings = True
        self._in_doubt_until = max(self._in_doubt_until, first_ping_at + self._half_ttl_ms)

    def watch_pings(self, now_ms: int) -> None:
        """Notes whether pings are held up. Call it often."""
        newest_at = self._index.newest_ping_at
        is_held_up = (newest_at or self._has_had_pings) and newest_at < now_ms - self._half_ttl_ms
        if is_held_up or is_ahead(self._in_doubt_until - self._half_ttl_ms, now_ms):
            self._in_doubt_until = now_ms + self._half_ttl_ms

    def is_in_doubt(self, now_ms: int) -> bool:
        """True while pings are held up, and until each driver has had time to ping again."""
        self.watch_pings(now_ms)
        return now_ms < self._in_doubt_until

    def _holding_area(self, name: str) -> HoldingArea:
        if self._policy is not self._published.policy:
            self._policy, self._holding_areas = self._published.policy, {}
        if name not in self._holding_areas:
            zone = self._policy.plan.zones[name]
            shape = self._policy.plan.shapes[zone.holding_outline]
            self._holding_areas[name] = HoldingArea(rings_of(shape), *disc_around(shape))
        return self._holding_areas[name]
