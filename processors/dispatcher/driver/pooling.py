"""Mends a plan of shared rides when one of them moves on or ends, and tells each ride its new times."""

from collections.abc import Sequence

from msgspec.structs import replace

from partitioners.cells import Point
from processors import sharing
from processors.dispatcher.machine import Scope
from processors.schema.commands import NewTimes, Progress
from processors.schema.drivers import Booking, Driver, SetOut, Stop


def advance(driver: Driver, booking: Booking, progress: Progress, scope: Scope) -> None:
    is_accepted = booking.state == "offered" and progress.state != "offered"
    driver.revision += 1
    booking.state, booking.awaits_track = progress.state, booking.awaits_track or progress.awaits_track
    if is_accepted:
        _take_accept(driver, booking, progress.stops, scope.now_ms)
    keep_stops(driver, booking, progress.stops, True, scope)
    if progress.has_arrived:
        _wait_at_pickup(driver, booking, scope)
    elif is_accepted:
        tell_times(driver, driver.bookings, scope)


def _take_accept(driver: Driver, booking: Booking, promised: Sequence[Stop], now_ms: int) -> None:
    """The ride makes its promise at the accept, and a car with no other ride sets out only then."""
    latest_at = {(each.ride_id, each.kind): each.latest_at for each in promised}
    driver.stops = [
        replace(each, latest_at=latest_at.get((each.ride_id, each.kind), each.latest_at))
        for each in driver.stops
    ]
    if driver.set_out and driver.bookings == [booking]:
        driver.set_out = SetOut(driver.set_out.place, now_ms)


def keep_stops(
    driver: Driver, booking: Booking, ahead: Sequence[Stop], has_served: bool, scope: Scope
) -> None:
    """Leaves the ride only these stops. With `has_served` the car is at the last of those that go."""
    own = {each.kind: each for each in driver.stops if each.ride_id == booking.ride_id}
    gone = [each for kind, each in own.items() if kind not in (stop.kind for stop in ahead)]
    # Only a repair leaves a booking without its stops.
    missing = [each for each in ahead if each.kind not in own and each.ride_id == booking.ride_id]
    if not (gone or missing):
        return
    stops = [each for each in driver.stops if each not in gone]
    if missing:
        stops = sorted([*stops, *missing], key=lambda each: each.latest_at)
    known = sharing.legs_between(driver.stops)
    if gone and has_served:
        car_at = gone[-1].point
    else:
        car_at = _car_at(driver, scope.now_ms) or stops[0].point
        if driver.set_out and driver.stops:
            due_at = driver.set_out.at + driver.stops[0].leg_ms
            known[car_at, driver.stops[0].point] = max(0, due_at - scope.now_ms)
    _set_out(driver, car_at, stops, known, scope)


def tell_times(driver: Driver, bookings: Sequence[Booking], scope: Scope) -> None:
    """An offer delays the other riders only once it is accepted."""
    if driver.set_out is None:
        return
    times = [*zip(driver.stops, sharing.arrivals(driver.set_out.at, driver.stops), strict=True)]
    if any(each.state == "offered" for each in driver.bookings):
        times += sharing.accepted_times(driver, scope.policy.city_at(driver.set_out.place).rules)
    due = {(stop.ride_id, stop.kind): at for stop, at in times}
    for each in bookings:
        if dropoff_at := due.get((each.ride_id, "dropoff")):
            names = each.ride_id, driver.driver_id, each.token
            scope.commands.append(
                NewTimes(*names, driver.revision, due.get((each.ride_id, "pickup")), dropoff_at)
            )


def _wait_at_pickup(driver: Driver, booking: Booking, scope: Scope) -> None:
    """The pickup comes first and is due at once, so no new rider can be put before it."""
    pickup = next(each for each in driver.stops if each.ride_id == booking.ride_id)
    stops = [replace(pickup, latest_at=scope.now_ms), *(each for each in driver.stops if each is not pickup)]
    _set_out(driver, pickup.point, stops, sharing.legs_between(driver.stops), scope)


def _set_out(driver: Driver, car_at: Point, stops: Sequence[Stop], known: sharing.Legs, scope: Scope) -> None:
    pace = sharing.pace_of(driver, scope.policy.city_at(car_at).rules)
    driver.stops = sharing.with_legs(car_at, sharing.within_seats(driver, stops), known, pace)
    driver.set_out = SetOut(car_at, scope.now_ms) if stops else None
    tell_times(driver, driver.bookings, scope)


def _car_at(driver: Driver, now_ms: int) -> Point | None:
    """As far along the straight line to its first stop as the time suggests."""
    if not driver.stops:
        return None
    first, set_out = driver.stops[0], driver.set_out
    if set_out is None or now_ms >= set_out.at + first.leg_ms:
        return first.point
    fraction = max(0, now_ms - set_out.at) / max(first.leg_ms, 1)
    (latitude, longitude), east = set_out.place, (first.longitude - set_out.place[1] + 180) % 360 - 180
    return latitude + (first.latitude - latitude) * fraction, (longitude + east * fraction + 180) % 360 - 180
