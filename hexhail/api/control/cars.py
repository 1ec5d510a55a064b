"""The cars around a pickup: which products they serve, and whether one fits a ride."""

from collections import Counter
from heapq import nsmallest

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import licence_trouble, named
from hexhail.api.control.events import events_of, former_drivers
from hexhail.api.drivers import find_driver
from hexhail.readmodels.positions import is_on_the_road
from hexhail.readmodels.rides import Record
from partitioners.cells import Point, distance_m
from processors import plans
from processors.rules import Rules
from processors.schema.drivers import Driver, Stop
from processors.schema.inputs import DEFAULT_PRODUCT
from processors.schema.pings import Ping

_LISTED = 12
_MOST_PRODUCTS = 30
_BEYOND_RANGE = 5
"""An operator is shown cars up to so many times a search's radius away."""
_M_PER_DEGREE = 111_000


async def cars_around(backend: Backend, point: Point, radius_m: float) -> list[tuple[float, Ping]]:
    await backend.positions.catch_up()
    found, since_ms = [], backend.positions.fresh_since_ms
    async for pings in backend.pacer.slices(backend.positions.all()):
        found += [
            (metres, ping)
            for ping in pings
            if abs((ping.latitude or 0) - point[0]) * _M_PER_DEGREE <= radius_m
            and is_on_the_road(ping, since_ms)
            and (metres := _metres(ping, point)) <= radius_m
        ]
    return found


def _metres(ping: Ping, point: Point) -> float:
    return distance_m(point, (ping.latitude or 0, ping.longitude or 0))


def is_busy(backend: Backend, ping: Ping) -> bool:
    return ping.status == "ON_TRIP" or backend.free_drivers.nearby.is_held(ping.driver_id)


async def pickup_at(backend: Backend, point: Point) -> Record:
    """Its city and zone, and each product's cars in range or in its queue, most first."""
    locality, nearby = backend.follower.policy().at(point), backend.free_drivers.nearby
    pings = {
        ping.driver_id: ping for _, ping in await cars_around(backend, point, locality.rules.max_pickup_m)
    }
    queued = backend.queues.of(locality.zone or "")
    pings |= {driver_id: ping for driver_id, _ in queued if (ping := backend.positions.of(driver_id))}
    cars = Counter(dict.fromkeys([DEFAULT_PRODUCT, *sorted(locality.rules.tariffs.keys() - {"default"})], 0))
    async for some in backend.pacer.slices([*pings.values()]):
        cars.update(
            product
            for ping in some
            if not nearby.is_suspended(ping.driver_id)
            for product in ping.products or ()
        )
    return {
        "city": locality.city,
        "zone": locality.zone,
        "allowsPickups": locality.zone_policy != "no_pickup",
        "isInShadow": locality.rules.mode == "shadow",
        "leadS": locality.rules.schedule_lead_s,
        "products": cars.most_common(_MOST_PRODUCTS),
    }


async def cars_for(backend: Backend, ride: Record, driver_id: str | None, now_ms: int) -> list[Record]:
    """The driver named; or those nearby, the free first, then those that fit, then the nearest."""
    pickup, choice = (ride["latitude"], ride["longitude"]), _Choice(backend, ride, now_ms)
    if driver_id is not None:
        is_known = await find_driver(backend, driver_id) is not None
        car = choice.describe(driver_id, backend.positions.of(driver_id))
        return [car if is_known else car | {"warnings": ["unknown", *car["warnings"]]}]
    ranked: list[tuple[bool, bool, float, str, Ping]] = []
    around = await cars_around(backend, pickup, _BEYOND_RANGE * choice.locality.rules.max_pickup_m)
    async for some in backend.pacer.slices(around):
        more = (
            (choice.is_taken(ping), not fits(ping, ride), metres, ping.driver_id, ping)
            for metres, ping in some
            if ping.driver_id != ride["driverId"]
        )
        ranked = nsmallest(_LISTED, [*ranked, *more])
    return [choice.describe(ping.driver_id, ping) for *_, ping in ranked]


class _Choice:
    """Judges cars for one ride. For a pre-booking, what a car is doing now does not count."""

    def __init__(self, backend: Backend, ride: Record, now_ms: int) -> None:
        self._backend, self._ride, self._now_ms = backend, ride, now_ms
        self._pickup = ride["latitude"], ride["longitude"]
        self.locality = backend.follower.policy().city_at(self._pickup)
        self._former = former_drivers(ride, events_of(backend, ride))
        self._is_for_now = ride["status"] != "scheduled"
        self._driven_at = now_ms if self._is_for_now else ride["pickupAt"]

    def is_taken(self, ping: Ping) -> bool:
        driver = self._backend.drivers.of(ping.driver_id)
        return (
            (self._is_for_now and is_busy(self._backend, ping))
            or self._is_suspended(driver)
            or not plans.is_licensed(driver.profile, self.locality, self._driven_at)
        )

    def describe(self, driver_id: str, ping: Ping | None) -> Record:
        backend, ride, rules = self._backend, self._ride, self.locality.rules
        driver, metres = backend.drivers.of(driver_id), ping and _metres(ping, self._pickup)
        lacks = [each for each in ride.get("requires") or () if ping and each not in ping.attributes]
        licence, is_for_now = (
            licence_trouble(driver.profile, self.locality, self._driven_at),
            self._is_for_now,
        )
        has_ride = is_busy(backend, ping) if ping else backend.free_drivers.nearby.is_held(driver_id)
        warnings = {
            "suspended": self._is_suspended(driver),
            "lapsed": licence == "lapsed",
            "missing": licence == "missing",
            "busy": is_for_now and has_ride,
            "reserved": is_for_now and endangers_reservation(driver, ride, metres or 0, rules, self._now_ms),
            "excluded": driver_id in (ride.get("excludedDriverIds") or ()),
            "silent": is_for_now and ping is None,
            "product": ping and ride["product"] not in (ping.products or ()),
            "seats": ping and ping.seats < seats_needed(ride),
            "attributes": lacks,
            "former": driver_id in self._former,
            "far": is_for_now and (metres or 0) > rules.widest_m,
        }
        car = named(backend, driver_id) | {"distanceM": metres, "seats": ping and ping.seats, "lacks": lacks}
        return car | {"warnings": [name for name, applies in warnings.items() if applies]}

    def _is_suspended(self, driver: Driver) -> bool:
        until = driver.suspension and driver.suspension.until
        return driver.is_suspended and (self._is_for_now or not until or until > self._ride["searchAt"])


def endangers_reservation(driver: Driver, ride: Record, metres: float, rules: Rules, now_ms: int) -> bool:
    """Whether the ride, with its pickup so far away, may make the driver late for one."""
    if not driver.reservations:
        return False
    ride_id = ride["rideId"]
    stops = [Stop(ride_id, "pickup", ride["latitude"], ride["longitude"])]
    stops += (Stop(ride_id, "via", each["latitude"], each["longitude"]) for each in ride.get("stops") or ())
    if ride["dropoffLatitude"] is not None:
        stops.append(Stop(ride_id, "dropoff", ride["dropoffLatitude"], ride["dropoffLongitude"]))
    job = plans.Job(stops, ride["pickupAt"] or 0)
    return plans.endangered_by(driver, job, metres * rules.seconds_per_m, rules, now_ms) is not None


def fits(ping: Ping, ride: Record) -> bool:
    has_all = all(each in ping.attributes for each in ride.get("requires") or ())
    return has_all and ride["product"] in (ping.products or ()) and ping.seats >= seats_needed(ride)


def seats_needed(ride: Record) -> int:
    return max(ride.get("minSeats") or 0, ride.get("passengers") or 0)
