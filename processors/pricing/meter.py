"""The time and the distance of a trip, from its actions, the statuses in its pings and its car's track."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import field

from partitioners.cells import Point, distance_m
from processors.kernel import Course
from processors.pricing.statuses import AT_DROPOFF_M, read_statuses
from processors.pricing.tariffs import DETOUR
from processors.schema.events import Waypoint
from processors.schema.marks import AWAY_M, StatusMark
from processors.schema.wire import Part

_THERE_M = 100
SHORTEST_UNSAID_TRIP_MS = 30_000
_NEXT_PING_MS = 5000
LONG_GAP_MS = 60_000
_RESUMED_MS = 30_000
"""A phone that was dead may ping for so long before its driver ends the trip."""
SLOWEST_S_PER_M = 0.6
"""6 km/h by straight line."""


class Instant(Part, omit_defaults=True):
    """When an action or a ping says that something happened."""

    at: int
    stated: tuple[int, int] | None = None
    """An action's `occurredAt` as it was given, and the time of its record. Pings do not overrule it."""


class Distance(Part, omit_defaults=True):
    metres: int
    source: Literal["pings", "estimate"]
    crawl: tuple[float, float] | None = None
    """The metres and seconds that a taximeter charges by time."""
    dropoff_areas: tuple[str, ...] | None = None
    is_cut_short: bool = False
    """The pings stopped long before the end, and nothing tells how far the car went on."""


class Meter(Part, omit_defaults=True):
    marks: list[StatusMark] = field(default_factory=list)
    """The statuses that the driver has pinged since the match."""
    arrived_at: int | None = None
    waiting_since: int | None = None
    """When the phone says that it arrived, or the booked time if that is later."""
    started_at: int | None = None
    boarded_at: int | None = None
    """When the ping or action that started the trip was sent. A backlog must not change a fare."""
    boarded_by_ping: bool = False
    stated_start: tuple[int, int] | None = None
    """As in `Instant`."""
    end: Instant | None = None
    trip_ms: int | None = None
    distance: Distance | None = None
    route: list[Waypoint] | None = None
    """Only with `keep_routes`."""


class Journey(NamedTuple):
    """What a ride knows of its trip, besides the meter."""

    pickup: Point
    dropoff: Point | None
    course: Course
    matched_at: int
    in_hand_since: int
    seconds_per_m: float
    ttl_ms: int
    stops: Sequence[tuple[Point, int | None]] = ()
    """Each with the time of its `reach_stop`."""

    def visits(self, start_at: int, end_at: int) -> dict[int, tuple[int, Point]]:
        """By its index, when the car was at each stop: as the driver said, or else where the track halts."""
        visits, since = {}, start_at
        for index, (point, at) in enumerate(self.stops):
            if at is None and (visit := self.course.visit(point, since, end_at)):
                _, has_halted, left_at = visit
                at = left_at if has_halted else None
            if at is not None and at <= end_at:
                since = max(since, at)
                visits[index] = since, point
        return visits

    def stayed_away(self, until: int) -> bool:
        """Whether the pings prove that the car never came near the pickup."""
        return self.course.stayed_away(self.pickup, AWAY_M, self.in_hand_since, until, self.ttl_ms)

    def time_of(self, moment: StatusMark | Instant) -> int:
        """On the track's timeline. An `occurredAt` is taken to be by the phone's clock, within bounds."""
        if isinstance(moment, StatusMark):
            return min(moment.sent_at, self.course.time_of(moment.by_phone) or moment.sent_at)
        if moment.stated and (on_track := self.course.time_of(moment.stated[0])):
            occurred_at, received_at = moment.stated
            if occurred_at > received_at or occurred_at < on_track:
                # A buffer may be dated by its arrival, and come as long after a late action as that was late.
                return min(on_track, received_at + max(0, received_at - occurred_at))
        return moment.at


class Reading(NamedTuple):
    trip_ms: int
    start_at: int
    """On the track's timeline, as is the end."""
    end_at: int
    is_from_pickup: bool
    """The pings said `ON_TRIP` before the car was there."""


def read_meter(meter: Meter, journey: Journey) -> Reading | None:
    """None unless the trip has both ends. An end that is not stated is where the pings say that it was."""
    if meter.boarded_at is None or (end := meter.end) is None:
        return None
    boarded, stopped, _ = read_statuses(meter.marks, journey.dropoff)
    boarded = boarded if meter.boarded_by_ping else None
    stopped = stopped if stopped and stopped.sent_at <= end.at and not end.stated else None
    trip_ms = (stopped.sent_at if stopped else end.at) - (boarded.sent_at if boarded else meter.boarded_at)
    if boarded and stopped:
        # The phone's own times, which hold for a batch too. Its clock may have been set ahead meanwhile.
        trip_ms = min(stopped.by_phone - boarded.by_phone, stopped.sent_at - journey.matched_at)
    start_at = journey.time_of(boarded or Instant(meter.boarded_at, meter.stated_start))
    end_at = journey.time_of(stopped or end)
    from_at = _at_pickup(journey, start_at, end_at) if boarded else start_at
    until = end_at if end.stated else _before_silence(journey, from_at, end_at, stopped is not None)
    trip_ms -= from_at - start_at + end_at - until
    return Reading(max(0, trip_ms), from_at, until, from_at > start_at)


def boarding_unsaid(meter: Meter, journey: Journey, ended_at: int) -> int | None:
    """When the car left the pickup, for a trip that was completed without a start."""
    course, since = journey.course, meter.waiting_since or journey.in_hand_since
    # An `arrive` says where the pickup really is.
    arrived = course.last_between(since - journey.ttl_ms, since) if meter.waiting_since else None
    pickup = arrived[1] if arrived and distance_m(arrived[1], journey.pickup) <= AWAY_M else journey.pickup
    visit, last = course.visit(pickup, since - journey.ttl_ms, ended_at), course.last_between(since, ended_at)
    if not (visit and last):
        return None
    (nearest_m, _, left_at), (last_at, last_place) = visit, last
    is_followed = last_at - journey.in_hand_since >= SHORTEST_UNSAID_TRIP_MS
    has_left = is_followed or distance_m(last_place, pickup) > AT_DROPOFF_M
    return max(left_at, since) if nearest_m <= _THERE_M and has_left else None


def _at_pickup(journey: Journey, start_at: int, end_at: int) -> int:
    """Some apps say `ON_TRIP` from the match on. Near the pickup, only a halt there tells that."""
    # One wild fix must not make a car seem far from the pickup.
    so_far = journey.course.visit(journey.pickup, start_at - _RESUMED_MS, start_at + _NEXT_PING_MS)
    out_m = so_far[0] if so_far else 0
    if out_m <= _THERE_M or not (visit := journey.course.visit(journey.pickup, start_at, end_at)):
        return start_at
    nearest_m, has_halted, left_at = visit
    is_round = journey.dropoff and distance_m(journey.dropoff, journey.pickup) <= AT_DROPOFF_M
    is_on_its_way = out_m > AWAY_M >= nearest_m
    return left_at if is_on_its_way or (has_halted and not (is_round and left_at >= end_at)) else start_at


def _before_silence(journey: Journey, start_at: int, end_at: int, is_by_ping: bool) -> int:
    """A phone that dies reports the trip's end only when it is back. By then the car has long arrived."""
    course, pickup, dropoff = journey.course, journey.pickup, journey.dropoff
    heard = course.last_between(start_at + 1, end_at - _RESUMED_MS)
    if not (heard and course.last_between(heard[0] - _RESUMED_MS, heard[0] - 1)):
        return end_at
    heard_at, place = heard
    if journey.stops and len(journey.stops) - 1 not in journey.visits(start_at, heard_at):
        # How near the car was to the drop-off says nothing while it had a stop to make.
        return end_at
    back = course.last_between(heard_at + 1, end_at) or course.last_between(end_at, end_at + LONG_GAP_MS)
    if not (ends := [each for each in (dropoff, back and back[1]) if each]):
        return end_at
    left_m = min(distance_m(place, each) for each in ends)
    midway = course.last_between(start_at, (start_at + heard_at) // 2) or heard
    # A navigation app stops the pings soon after the start. Of a round trip nothing more is then known.
    is_round = all(distance_m(each, pickup) <= AT_DROPOFF_M for each in ends)
    has_returned = distance_m(place, pickup) + _THERE_M < distance_m(midway[1], pickup)
    is_unseen_round = (
        is_round and not has_returned and (dropoff or heard_at - start_at < LONG_GAP_MS or left_m > _THERE_M)
    )
    resumed = course.last_between(heard_at + 1, end_at - _NEXT_PING_MS)
    has_gone_on = (
        resumed and dropoff and distance_m(resumed[1], dropoff) + _THERE_M < distance_m(place, dropoff)
    )
    is_too_late = end_at - heard_at > LONG_GAP_MS + 1000 * SLOWEST_S_PER_M * left_m
    # A driver's `complete` is overruled only if the car was last heard where the trip ends.
    if not is_too_late or is_unseen_round or has_gone_on or not (is_by_ping or left_m <= AT_DROPOFF_M):
        return end_at
    return min(end_at, heard_at + round(1000 * DETOUR * left_m * journey.seconds_per_m))
