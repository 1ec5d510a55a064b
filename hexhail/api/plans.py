"""A driver's plan as their app reads it: the stops ahead, and how long it takes to reach each."""

from msgspec import to_builtins

from hexhail.api.backend import Backend
from hexhail.api.refusals import unavailable
from hexhail.api.rides import find_ride
from hexhail.readmodels.rides import Record
from partitioners.cells import Point
from processors.plans import timed
from processors.rules import Rules
from processors.schema.drivers import Driver, Stop, is_before
from processors.schema.events import FINAL
from processors.schema.pings import Ping
from processors.schema.topics import DRIVER_HOLDS


async def plan_of(backend: Backend, driver_id: str) -> Record:
    if not backend.drivers.is_readable:
        raise unavailable(f"to show plans, let the API read {DRIVER_HOLDS}, and start it again")
    driver = await _current_record(backend, driver_id)
    stops = driver.accepted_stops
    position = await last_position(backend, driver_id) if stops else None
    return {
        "revision": driver.revision,
        "stops": to_builtins(timed(stops, position, lambda stop: _rules_of(backend, stop))),
        "reservations": [
            {
                "rideId": each.ride_id,
                "pickupAt": each.slot.pickup_at,
                "latitude": each.slot.pickup[0],
                "longitude": each.slot.pickup[1],
            }
            for each in driver.reservations
        ],
    }


def car_of(backend: Backend, ride_id: str, has_started: bool, ping: Ping) -> Record:
    """Where a ride's car is, and how long it still needs."""
    place = {"latitude": ping.latitude, "longitude": ping.longitude, "heading": ping.heading}
    eta_s = None
    if ping.latitude is not None and ping.longitude is not None:
        eta_s = _eta_s(backend, ping.driver_id, ride_id, has_started, (ping.latitude, ping.longitude))
    return {**place, "at": ping.timestamp, "etaS": eta_s}


def _eta_s(backend: Backend, driver_id: str, ride_id: str, has_started: bool, car_at: Point) -> int | None:
    """To the pickup, or else the drop-off, by way of the stops before it. None if the plan lacks it."""
    stops = backend.drivers.of(driver_id).accepted_stops if backend.drivers.is_readable else []
    goal = ride_id, "dropoff" if has_started else "pickup"
    # The plan can lag the ride's start by a moment.
    ahead = [each for each in stops if not has_started or (each.ride_id, each.kind) != (ride_id, "pickup")]
    planned = timed(ahead, car_at, lambda stop: _rules_of(backend, stop))
    return next((each.eta_s for each in planned if (each.ride_id, each.kind) == goal), None)


async def _current_record(backend: Backend, driver_id: str) -> Driver:
    """Waits until the driver's record shows every change that this replica has shown of their rides.

    A ride changes first, and then tells its driver's machine. So the record can follow a verdict by a moment.
    """

    def look() -> Driver | None:
        driver = backend.drivers.of(driver_id)
        planned = [booking.ride_id for booking in driver.bookings]
        ride_ids = {*planned, *backend.free_drivers.nearby.rides_of(driver_id)}
        return None if any(_is_behind(backend, driver, ride_id) for ride_id in ride_ids) else driver

    if driver := await backend.signals.until(("driver", driver_id), look, backend.settings.api_timeout_s):
        return driver
    raise unavailable("the dispatcher has not yet brought this driver's plan up to date")


def _is_behind(backend: Backend, driver: Driver, ride_id: str) -> bool:
    """Whether the ride's events tell of a change that the driver's record lacks."""
    if (ride := find_ride(backend.rides, ride_id)) is None:
        return False
    if ride["status"] in FINAL or ride["driverId"] != driver.driver_id:
        # The ride has let the driver go, unless no event has named the driver yet.
        return backend.rides.has_involved(ride, driver.driver_id)
    if ride["status"] == "scheduled":
        return False
    if (booking := driver.booking_with(ride["driverVersion"])) is None:
        # Tokens only rise, so a booking with a token that the record has passed is over.
        return bool(driver.last_token < ride["driverVersion"])
    if booking.route_sequence < ride["sequence"] and backend.rides.has_new_stops(
        ride, booking.route_sequence
    ):
        return bool(ride["matchedAt"])
    if ride["status"] == "started":
        return is_before(booking.state, "aboard")
    return is_before(booking.state, "committed" if ride["matchedAt"] else "offered")


async def last_position(backend: Backend, driver_id: str) -> Point | None:
    await backend.positions.catch_up()
    ping = await backend.positions.last_of(driver_id)
    if ping is None or ping.latitude is None or ping.longitude is None:
        return None
    return ping.latitude, ping.longitude


def _rules_of(backend: Backend, stop: Stop) -> Rules:
    """A ride follows the rules of its pickup's city, also where it ends outside that city."""
    ride = backend.rides.ride(stop.ride_id)
    # The ride's events may not have reached this replica, and an erased rider's ride has no pickup.
    is_known = ride and ride["latitude"] is not None
    pickup = (ride["latitude"], ride["longitude"]) if ride and is_known else (stop.latitude, stop.longitude)
    return backend.follower.policy().city_at(pickup).rules
