"""The times and the seats in a plan of shared rides. Matchers and the driver's machine both go by these."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise, starmap

from msgspec.structs import replace

from partitioners.cells import Point, distance_m
from processors.kernel import late_chance
from processors.pricing.tariffs import DETOUR
from processors.rules import Rules, to_ms
from processors.schema.commands import Placement, Promise
from processors.schema.drivers import Driver, Stop
from processors.schema.requests import Request

Legs = Mapping[tuple[Point, Point], int]
"""The milliseconds from one place to another, where they are known better than by straight line."""

_SHORTEST_PLAN_FOR_PACE_M = 100
"""A shorter plan says little of its pace."""
_FRESH_MS = 2000
"""A placement's times hold for so long. After that the car is taken to have lost the time."""


def ms_per_m(rules: Rules) -> float:
    """Every leg has the pace of a quote. With two paces, a way by a third place could seem the shorter."""
    return 1000 * DETOUR * rules.seconds_per_m


def leg_ms(start: Point, end: Point, known: Legs, pace: float) -> int:
    """`pace` is the milliseconds for a metre of straight line."""
    given = known.get((start, end))
    return int(distance_m(start, end) * pace) if given is None else given


def latest_pickup(request: Request, searching_since: int | None, rules: Rules) -> int:
    """The wait begins anew for a ride that has lost its driver."""
    since = max(searching_since or request.received_at, request.pickup_at or 0)
    return since + to_ms(rules.share_max_wait_s)


def allowed_detour(rules: Rules) -> tuple[float, int]:
    """A ride may take so many times the direct way's time, and so many milliseconds more."""
    return 1 + rules.share_detour_percent / 100, to_ms(rules.share_detour_s)


def promise_of(latest_at: int, pickup_at: int, direct_ms: int, rules: Rules) -> Promise:
    """Only a driver whom an operator or a queue has chosen can be due after `latest_at`."""
    times, more_ms = allowed_detour(rules)
    return Promise(max(latest_at, pickup_at), pickup_at + round(times * direct_ms) + more_ms, pickup_at)


def promised_stops(request: Request, promise: Promise) -> list[Stop]:
    return [
        Stop(request.ride_id, "pickup", *request.pickup, request.pickup_at or 0, promise.pickup_by),
        Stop(request.ride_id, "dropoff", *(request.dropoff or request.pickup), 0, promise.dropoff_by),
    ]


def inserted(stops: Sequence[Stop], new: Sequence[Stop], pickup_index: int, dropoff_index: int) -> list[Stop]:
    pickup, dropoff = new
    return [
        *stops[:pickup_index],
        pickup,
        *stops[pickup_index:dropoff_index],
        dropoff,
        *stops[dropoff_index:],
    ]


def legs_between(stops: Sequence[Stop]) -> dict[tuple[Point, Point], int]:
    return {(former.point, stop.point): stop.leg_ms for former, stop in pairwise(stops)}


def with_legs(car_at: Point, stops: Sequence[Stop], known: Legs, pace: float) -> list[Stop]:
    formers = (car_at, *(each.point for each in stops))
    return [
        replace(stop, leg_ms=leg_ms(former, stop.point, known, pace))
        for former, stop in zip(formers, stops, strict=False)
    ]


def arrivals(since: int, stops: Sequence[Stop]) -> list[int]:
    """A car that is early for a pre-booking waits."""
    return [*accumulate(stops, lambda at, stop: max(at + stop.leg_ms, stop.earliest_at), initial=since)][1:]


def cost_ms(stops: Sequence[Stop], times: Sequence[int], now_ms: int, rules: Rules) -> float:
    """The time that a plan takes, and more for each rider whom traffic may make late."""
    late = sum(
        late_chance(at - now_ms, stop.latest_at - at)
        for stop, at in zip(stops, times, strict=True)
        if stop.kind == "dropoff"
    )
    return max(times, default=now_ms) - now_ms + late * to_ms(rules.share_lateness_cost_s)


def accepted_times(driver: Driver, rules: Rules) -> list[tuple[Stop, int]]:
    """When the car reaches each stop, if it leaves out the rides that are only offered."""
    if driver.set_out is None:
        return []
    (place, since), stops = (driver.set_out.place, driver.set_out.at), driver.accepted_stops
    if len(stops) < len(driver.stops):
        known = legs_between(driver.stops) | {(place, driver.stops[0].point): driver.stops[0].leg_ms}
        stops = with_legs(place, stops, known, pace_of(driver, rules))
    return [*zip(stops, arrivals(since, stops), strict=True)]


def pace_of(driver: Driver, rules: Rules) -> float:
    """The plan's own milliseconds for a metre of straight line. Its promises may rest on quicker roads."""
    places = [driver.set_out.place] if driver.set_out else []
    metres = sum(starmap(distance_m, pairwise([*places, *(each.point for each in driver.stops)])))
    return (
        sum(each.leg_ms for each in driver.stops) / metres
        if metres > _SHORTEST_PLAN_FOR_PACE_M
        else ms_per_m(rules)
    )


def parties_of(driver: Driver) -> dict[str, int]:
    return {each.ride_id: each.share.party for each in driver.bookings if each.share}


def boardings(stops: Sequence[Stop], parties: Mapping[str, int]) -> Iterator[int]:
    """How many get in at each stop. Those who get out count negative."""
    return (parties[each.ride_id] * (1 if each.kind == "pickup" else -1) for each in stops)


def placed(
    driver: Driver, new: Sequence[Stop], party: int, placement: Placement, now_ms: int
) -> list[Stop] | None:
    """The driver's stops with the ride's among them. None if that overfills the car or breaks a promise."""
    first, last = placement.pickup_index, placement.dropoff_index
    is_for_this_plan = 0 <= first <= last <= len(driver.stops) == len(placement.legs_ms) - 2
    if not is_for_this_plan or len(new) != 2:
        return None
    order = inserted(driver.stops, new, first, last)
    stops = [replace(stop, leg_ms=ms) for stop, ms in zip(order, placement.legs_ms, strict=True)]
    aboard = _aboard_after_each(stops, parties_of(driver) | {new[0].ride_id: party})
    if max(aboard[first : last + 1]) > placement.seats:
        return None
    if not driver.stops:
        return stops
    times = arrivals(max(placement.set_out.at, now_ms - _FRESH_MS), stops)
    # The stops before the pickup are not delayed, so they may be late already.
    is_late = any(at > stop.latest_at for at, stop in zip(times[first:], stops[first:], strict=True))
    return None if is_late else stops


def _aboard_after_each(stops: Sequence[Stop], parties: Mapping[str, int]) -> list[int]:
    """Those who are aboard already have a drop-off and no pickup."""
    changes = [*boardings(stops, parties)]
    return [*accumulate(changes, initial=-sum(changes))][1:]


def within_seats(driver: Driver, stops: Sequence[Stop]) -> list[Stop]:
    """Keeps the order, but a party for which there is no room waits until others have got out."""
    parties, left, ordered = parties_of(driver), [*stops], []
    seats = next((each.share.seats for each in reversed(driver.bookings) if each.share), 0)
    while left:
        waiting = {each.ride_id for each in left if each.kind == "pickup"}
        aboard = -sum(boardings(left, parties))
        may_board = {each for each in waiting if not aboard or aboard + parties[each] <= seats}
        stop = next(
            each
            for each in left
            if (each.ride_id in may_board if each.kind == "pickup" else each.ride_id not in waiting)
        )
        left.remove(stop)
        ordered.append(stop)
    return ordered
