"""Free drivers by place, from the pings, the public ride events and the suspensions."""

from partitioners.cells import Point
from processors.kernel import DriverIndex, Found, RecordBlock
from processors.rules import Rules, to_ms
from processors.sifting import Fitness, sift
from processors.sweeping import Sweeper


class NearbyDrivers:
    def __init__(self, rules: Rules) -> None:
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        self._index = DriverIndex(None, rules.test_products)
        self._sweeper = Sweeper(self._index, self._ttl_ms)
        self._driver_of: dict[str, str] = {}
        # A driver can have several: a chained ride, or a new one that was read before the last one's end.
        self._rides_of: dict[str, list[str]] = {}
        self._suspended: set[str] = set()

    def take_pings(self, pings: RecordBlock, now_ms: int) -> None:
        """Takes records of `driver-locations`. It ignores an invalid one, since the matcher reports those."""
        self._index.set_time(now_ms)
        self._index.update(pings)
        self._sweeper.step(now_ms)

    def set_driver(self, ride_id: str, driver_id: str | None, is_next: bool = False) -> None:
        """Notes which driver the ride now holds, by an offer or a match. None means that it holds nobody."""
        if (former := self._driver_of.pop(ride_id, None)) is not None:
            self._rides_of[former].remove(ride_id)
            if not self._rides_of[former]:
                del self._rides_of[former]
                self._mark(former)
        if driver_id is not None:
            self._driver_of[ride_id] = driver_id
            rides = self._rides_of.setdefault(driver_id, [])
            rides.insert(0 if is_next else len(rides), ride_id)
            self._mark(driver_id)

    def set_suspended(self, driver_id: str, is_suspended: bool) -> None:
        (self._suspended.add if is_suspended else self._suspended.discard)(driver_id)
        self._mark(driver_id)

    def is_held(self, driver_id: str) -> bool:
        return driver_id in self._rides_of

    def rides_of(self, driver_id: str) -> list[str]:
        """Every ride that holds the driver."""
        return self._rides_of.get(driver_id, [])

    def ride_of(self, driver_id: str) -> str | None:
        """The ride that the driver has in hand."""
        return self._rides_of.get(driver_id, [None])[-1]

    def is_suspended(self, driver_id: str) -> bool:
        return driver_id in self._suspended

    def _mark(self, driver_id: str) -> None:
        if self.is_held(driver_id) or self.is_suspended(driver_id):
            self._index.hold(driver_id, [])
        else:
            self._index.release(driver_id)

    def find(
        self,
        point: Point,
        product: str | None,
        radius_m: float,
        most: int,
        now_ms: int,
        fits: Fitness | None = None,
    ) -> list[Found]:
        """Nearest first. With no product named, any will do but a test product."""
        fresh_since_ms = now_ms - self._ttl_ms
        return sift(
            lambda n: self._index.nearest(point, product, radius_m, n, fresh_since_ms), most, fits
        ).found
