"""The times in a driver's plan, and whether a driver may have a ride.

Matchers, the driver's machine and the API all go by these. The driver's machine has the last word.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from partitioners.cells import Point, distance_m
from processors.policy.policy import Locality
from processors.pricing.tariffs import DETOUR
from processors.rules import Rules, to_ms
from processors.schema.drivers import Driver, Profile, Reservation, Slot, Stop
from processors.schema.events import PlannedStop
from processors.schema.requests import Request

_MARGIN = 1.25
"""A ride before a reservation must end in time even if it takes this many times its estimate."""
_UNKNOWN_TRIP_S = 1800
"""A reserved ride with no drop-off is taken to last this long, and to end at its pickup."""


class Job(NamedTuple):
    """A ride, as it would stand in a plan."""

    stops: Sequence[Stop]
    """From the pickup on."""
    pickup_at: int


def stops_of(request: Request) -> list[Stop]:
    stops = [Stop(request.ride_id, "pickup", *request.pickup)]
    stops += (Stop(request.ride_id, "via", *point) for point in request.via)
    return [*stops, Stop(request.ride_id, "dropoff", *request.dropoff)] if request.dropoff else stops


def timed(
    stops: Sequence[Stop], car_at: Point | None, rules_of: Callable[[Stop], Rules]
) -> list[PlannedStop]:
    """The way to an unshared pickup is a straight line, as in a match. Others are longer, as in a quote."""
    planned, total_s = [], 0.0
    for stop in stops:
        if car_at:
            detour = 1 if stop.kind == "pickup" and not stop.is_shared else DETOUR
            total_s += detour * distance_m(car_at, stop.point) * rules_of(stop).seconds_per_m
            car_at = stop.point
        planned.append(PlannedStop(stop.ride_id, stop.kind, *stop.point, car_at and round(total_s)))
    return planned


def needs_licence(product: str | None, rules: Rules) -> bool:
    return rules.require_profile and product not in rules.test_products


def is_suspended_for(driver: Driver, search_at: int | None) -> bool:
    """A pre-booking, which has a `search_at`, is barred only if the suspension lasts until then."""
    until = driver.suspension.until if driver.suspension else None
    return driver.is_suspended and (search_at is None or until is None or until > search_at)


def is_licensed(profile: Profile | None, locality: Locality, at_ms: int) -> bool:
    """A licence holds through its last day, by the clock of the pickup's city."""
    if not locality.rules.require_profile:
        return True
    clock = ZoneInfo(locality.timezone) if locality.timezone else UTC
    today = datetime.fromtimestamp(at_ms // 1000, clock).date().isoformat()
    return profile is not None and profile.licensed_until is not None and today <= profile.licensed_until


def slot_of(request: Request, search_at: int, trip_s: int | None, rules: Rules) -> Slot:
    pickup_at = request.pickup_at or search_at
    guarded_from = min(pickup_at - to_ms(rules.reserve_before_s), search_at)
    ends_at = pickup_at + to_ms(_UNKNOWN_TRIP_S if trip_s is None else trip_s)
    return Slot(
        request.pickup, request.dropoff or request.pickup, guarded_from, search_at, pickup_at, ends_at
    )


def conflict_with(driver: Driver, ride_id: str, slot: Slot, rules: Rules) -> Reservation | None:
    """Another reservation that the driver could not keep beside this one."""
    for other in driver.reservations:
        first, second = sorted((slot, other.slot), key=lambda each: each.pickup_at)
        if other.ride_id != ride_id and not _can_keep(second, first.ends_at, first.end, rules):
            return other
    return None


def endangered_by(driver: Driver, job: Job, eta_s: float, rules: Rules, now_ms: int) -> Reservation | None:
    """A reservation that is near, and for which this ride may make the driver late."""
    near = [each for each in driver.reservations if each.slot.guarded_from <= now_ms < each.slot.ends_at]
    if not near or any(each.ride_id == job.stops[0].ride_id for each in near):
        # The driver's reservations fit together.
        return None
    if (last := job.stops[-1]).kind != "dropoff" or driver.is_pooled:
        return near[0]
    trip_s = timed(job.stops[1:], job.stops[0].point, lambda _: rules)[-1].eta_s or 0
    free_at = max(now_ms + to_ms(_MARGIN * eta_s), job.pickup_at) + to_ms(_MARGIN * trip_s)
    return next((each for each in near if not _can_keep(each.slot, free_at, last.point, rules)), None)


def _can_keep(slot: Slot, free_at: int, place: Point, rules: Rules) -> bool:
    way_ms = to_ms(distance_m(place, slot.pickup) * rules.seconds_per_m)
    return free_at <= slot.search_at and free_at + way_ms <= slot.pickup_at
