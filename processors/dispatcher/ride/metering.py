"""Keeps a ride's track, and reads its meter."""

from partitioners.cells import distance_m
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Assignment, Held
from processors.kernel import Course, merge_tracks
from processors.pricing.fares import crawl_mps
from processors.pricing.meter import Distance, Instant, Journey, Meter, read_meter
from processors.pricing.statuses import AT_DROPOFF_M
from processors.pricing.tariffs import DETOUR
from processors.rules import to_ms
from processors.schema.commands import Action, TrackReport

_KEPT_BEFORE_MS = 60_000


def journey_of(context: Context, assignment: Assignment) -> Journey:
    request, rules, times = (
        context.ride.request,
        context.rules,
        (assignment.matched_at or 0, assignment.in_hand_since),
    )
    course, ttl_ms = Course(assignment.track), to_ms(rules.driver_ttl_s)
    return Journey(request.pickup, request.dropoff, course, *times, rules.seconds_per_m, ttl_ms)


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


def measure(context: Context, assignment: Assignment, meter: Meter) -> bool:
    """Sets the trip's time and distance. Gives whether the track is whole, with no ping missing."""
    journey = journey_of(context, assignment)
    if (reading := read_meter(meter, journey)) is None:
        return True
    meter.trip_ms = reading.trip_ms
    if reading.is_from_pickup:
        meter.boarded_at, meter.boarded_by_ping = reading.start_at, False
    slowest_mps = crawl_mps(context.ride.price.quote, reading.start_at)
    ends = (reading.start_at, journey.pickup), (reading.end_at, journey.dropoff)
    if (driven := journey.course.measure(*ends, DETOUR, slowest_mps)) is None:
        return False
    is_measured = driven.ended_at and driven.bridged_m <= driven.metres / 2
    meter.distance = Distance(round(driven.metres), "pings" if is_measured else "estimate")
    meter.distance.is_cut_short = (ended_at := driven.ended_at) is None
    # Near the stated drop-off, a fix across an area's edge must not cost a flat fare.
    is_elsewhere = ended_at and (not journey.dropoff or distance_m(ended_at, journey.dropoff) > AT_DROPOFF_M)
    if ended_at and is_elsewhere and (tariff := context.ride.price.quote.tariff) and tariff.areas:
        meter.distance.dropoff_areas = context.scope.policy.fare_areas_at(ended_at, tariff.areas)
    if slowest_mps:
        crawl = driven.metres - driven.brisk_m, reading.trip_ms / 1000 - driven.brisk_s
        meter.distance.crawl = round(max(0, crawl[0]), 1), round(max(0, crawl[1]), 1)
    return not driven.has_hole
