"""Keeps a ride's track, and reads its meter."""

from itertools import zip_longest

from partitioners.cells import Point, distance_m
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Assignment, Held, Started
from processors.kernel import Course, merge_tracks
from processors.pricing.fares import crawl_mps
from processors.pricing.legs import End, measure_way
from processors.pricing.meter import LONG_GAP_MS, Distance, Instant, Journey, Meter, read_meter
from processors.pricing.statuses import AT_DROPOFF_M
from processors.pricing.tariffs import straight_trip
from processors.rules import to_ms
from processors.schema.commands import Action, TrackReport
from processors.schema.events import Waypoint
from processors.schema.tariffs import Leg

MAX_ROUTE_POINTS = 100
_KEPT_BEFORE_MS = 60_000


def journey_of(context: Context, assignment: Assignment) -> Journey:
    request, rules, times = (
        context.ride.request,
        context.rules,
        (assignment.matched_at or 0, assignment.in_hand_since),
    )
    course, ttl_ms = Course(assignment.track), to_ms(rules.driver_ttl_s)
    stops = [*zip_longest(request.via, context.ride.stop_times)] if request.stops else ()
    return Journey(request.pickup, request.dropoff, course, *times, rules.seconds_per_m, ttl_ms, stops)


def instant_of(assignment: Assignment | None, action: Action) -> Instant:
    """By the phone, but no earlier than the driver could serve the ride, and no later than the record."""
    if (stated := action.occurred_at) is None:
        return Instant(action.received_at)
    at = min(max(stated, assignment.in_hand_since if assignment else 0), action.received_at)
    return Instant(at, (stated, action.received_at))


def keep_track(_: Context, stage: Held, report: TrackReport) -> None:
    stage.assignment.track = merge_tracks(stage.assignment.track, report.track)


def forget_approach(assignment: Assignment, meter: Meter) -> None:
    """The way to the pickup is no part of the trip."""
    first_at = min([meter.boarded_at or 0, *(mark.sent_at for mark in meter.marks)])
    assignment.track = merge_tracks(assignment.track, b"", first_at - _KEPT_BEFORE_MS)


def driven_so_far(context: Context, stage: Started) -> tuple[Leg, Point]:
    """The trip up to the last place where its car is known to have been, and that place."""
    journey, since = journey_of(context, stage.assignment), stage.meter.boarded_at or context.now_ms
    known = [(since, journey.pickup), *journey.visits(since, context.now_ms).values()]
    known += filter(None, [journey.course.last_between(known[-1][0] + 1, context.now_ms + _KEPT_BEFORE_MS)])
    seconds = max(0, context.now_ms - since) // 1000
    if len(known) == 1:
        return (0, seconds), journey.pickup
    first, *between, last = (point for _, point in known)
    if way := measure_way(journey.course, known, 0):
        return (round(way.metres), seconds), last
    metres, _ = straight_trip(first, last, context.rules.pickup_speed_kmh, between) or (0, 0)
    return (metres, seconds), last


def measure(context: Context, assignment: Assignment, meter: Meter) -> bool:
    """Sets the trip's time and distance. Gives whether the track is whole, with no ping missing."""
    journey = journey_of(context, assignment)
    if (reading := read_meter(meter, journey)) is None:
        return True
    meter.trip_ms = reading.trip_ms
    if reading.is_from_pickup:
        meter.boarded_at, meter.boarded_by_ping = reading.start_at, False
    # A correction of the trip's end may come after the track was dropped. The route then stays as it is.
    if context.rules.keep_routes and assignment.track:
        corners = journey.course.outline(reading.start_at, reading.end_at, MAX_ROUTE_POINTS)
        meter.route = [Waypoint(round(north, 5), round(east, 5)) for north, east in corners] or None
    slowest_mps = crawl_mps(context.ride.price.quote, reading.start_at)
    visits = journey.visits(reading.start_at, reading.end_at)
    ends: list[End] = [
        (reading.start_at, journey.pickup),
        *visits.values(),
        (reading.end_at, journey.dropoff),
    ]
    if (driven := measure_way(journey.course, ends, slowest_mps)) is None:
        has_no_quote = context.ride.request.hailed_driver_id and not journey.dropoff
        # A distance that was measured before the track was dropped still stands.
        if has_no_quote and meter.distance is None and reading.trip_ms > LONG_GAP_MS:
            # Nothing can stand in for this way, so an operator must look at the fare.
            meter.distance = Distance(0, "estimate", is_cut_short=True)
        return False
    is_measured = driven.ended_at and driven.bridged_m <= driven.metres / 2
    meter.distance = Distance(round(driven.metres), "pings" if is_measured else "estimate")
    meter.distance.is_cut_short = (ended_at := driven.ended_at) is None
    # Near the stated drop-off, a fix across an area's edge must not cost a flat fare.
    is_elsewhere = ended_at and (not journey.dropoff or distance_m(ended_at, journey.dropoff) > AT_DROPOFF_M)
    unseen_stops = set(range(len(context.ride.stop_times), len(journey.stops))) - visits.keys()
    quoted_m, _ = context.ride.price.quote.trip or (0, 0)
    if unseen_stops and driven.bridged_m and not is_elsewhere and quoted_m > driven.metres:
        # The car may have made those stops while its phone was silent.
        meter.distance.metres, meter.distance.source = quoted_m, "estimate"
    if ended_at and is_elsewhere and (tariff := context.ride.price.quote.tariff) and tariff.areas:
        meter.distance.dropoff_areas = context.scope.policy.fare_areas_at(ended_at, tariff.areas)
    if slowest_mps:
        crawl = driven.metres - driven.brisk_m, reading.trip_ms / 1000 - driven.brisk_s
        meter.distance.crawl = round(max(0, crawl[0]), 1), round(max(0, crawl[1]), 1)
    return not driven.has_hole
