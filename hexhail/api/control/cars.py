"""The cars around a pickup, and whether one fits a ride."""

from heapq import nsmallest
from math import inf

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import licence_trouble, named
from hexhail.api.control.events import events_of, former_drivers
from hexhail.api.drivers import find_driver
from hexhail.api.queue_places import places_in
from hexhail.readmodels.positions import is_on_the_road
from hexhail.readmodels.rides import Record
from partitioners.cells import Point, distance_m
from processors import plans
from processors.policy.policy import Locality
from processors.rules import Rules
from processors.schema.drivers import Driver, Stop
from processors.schema.pings import Ping

_LISTED = 12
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


async def cars_for(backend: Backend, ride: Record, driver_id: str | None, now_ms: int) -> list[Record]:
    """The driver named; or those nearby, the free first, then those that fit, by their turn and distance."""
    pickup, choice = (ride["latitude"], ride["longitude"]), _Choice(backend, ride, now_ms)
    if driver_id is not None:
        is_known = await find_driver(backend, driver_id) is not None
        car = choice.describe(driver_id, backend.positions.of(driver_id))
        return [car if is_known else car | {"warnings": ["unknown", *car["warnings"]]}]
    ranked: list[tuple[bool, bool, float, float, str, Ping]] = []
    around = await cars_around(backend, pickup, _BEYOND_RANGE * choice.locality.rules.max_pickup_m)
    async for some in backend.pacer.slices(around):
        more = (
            (choice.is_taken(ping), not fits(ping, ride), choice.turn_of(ping), metres, ping.driver_id, ping)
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
        self._queue_places = _queue_places(backend) if self._is_for_now else {}

    def turn_of(self, ping: Ping) -> float:
        """The car's place in the queue of the pickup's own zone."""
        place = self._queue_places.get(ping.driver_id)
        return place["position"] if place and place["zone"] == self._ride["zone"] else inf

    def is_taken(self, ping: Ping) -> bool:
        driver = self._backend.drivers.of(ping.driver_id)
        return (
            (self._is_for_now and is_busy(self._backend, ping))
            or _is_suspended_for(driver, self._ride)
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
        is_held = backend.free_drivers.nearby.is_held(driver_id)
        has_ride = is_busy(backend, ping) if ping else is_held
        warnings = {
            "suspended": _is_suspended_for(driver, ride),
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
        return car | {
            "queue": self._queue_places.get(driver_id),
            "warnings": [name for name, applies in warnings.items() if applies],
            "refusal": sure_refusal(driver, is_held, ride, self.locality, self._now_ms),
        }


def sure_refusal(driver: Driver, is_held: bool, ride: Record, locality: Locality, now_ms: int) -> str | None:
    """The reason for which the dispatcher is sure to refuse this driver. It takes away the operator's button.

    This follows `processors/dispatcher/driver/claims.py`, and a test compares the two.
    """
    rules, is_for_now = locality.rules, ride["status"] != "scheduled"
    if driver.driver_id in (ride.get("excludedDriverIds") or ()):
        return "driver_excluded"
    if driver.driver_id == ride["driverId"]:
        if not is_for_now:
            return "already_reserved"
        # To name the driver who has the offer is to accept it.
        return None if ride["status"] == "requested" else "already_matched"
    if _is_suspended_for(driver, ride):
        return "driver_suspended"
    is_licensed = plans.is_licensed(driver.profile, locality, now_ms if is_for_now else ride["pickupAt"])
    if plans.needs_licence(ride["product"], rules) and not is_licensed:
        return "driver_unlicensed"
    if not is_for_now:
        return None
    if is_held:
        return "driver_busy"
    # The dispatcher counts no way to the pickup for a driver whom an operator names.
    return "driver_reserved" if endangers_reservation(driver, ride, 0, rules, now_ms) else None


def _is_suspended_for(driver: Driver, ride: Record) -> bool:
    return plans.is_suspended_for(driver, ride["searchAt"] if ride["status"] == "scheduled" else None)


def _queue_places(backend: Backend) -> dict[str, Record]:
    """The zone and the position of each free driver who waits in a queue."""
    return {
        place.driver_id: {"zone": zone, "position": place.position}
        for zone in backend.follower.policy().plan.zones
        for place in places_in(backend, zone)
    }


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
