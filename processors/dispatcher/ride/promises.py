"""What a shared ride promises its rider, and the steps that keep its ETAs up to date."""

from processors import sharing
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Assignment, Held, Offered, Pooled
from processors.rules import to_ms
from processors.schema.commands import Candidate, Grant, NewTimes, Promise

_ROUNDING_MS = 1000
_NOTABLE_S = 15
"""A smaller change of an ETA makes no event."""


def take_grant(context: Context, assignment: Assignment, grant: Grant) -> None:
    """Notes the shared car. A driver from a queue or an operator comes with no promise, so it makes one."""
    ride, driver = context.ride, assignment.driver
    if grant.share:
        assignment.pooled, driver.placement = Pooled(grant.share.seats, grant.stop_order), None
    if driver.promise is None and (dropoff := ride.request.dropoff):
        trip, rules = ride.price.quote.trip, context.rules
        pace = sharing.ms_per_m(rules)
        direct_ms = to_ms(trip[1]) if trip else sharing.leg_ms(ride.request.pickup, dropoff, {}, pace)
        latest_at = sharing.latest_pickup(ride.request, ride.searching_since, rules)
        # A driver whom an operator has named may be anywhere.
        due_at = latest_at if driver.eta_s is None else context.now_ms + to_ms(driver.eta_s)
        driver.promise = sharing.promise_of(
            latest_at, max(due_at, ride.request.pickup_at or 0), direct_ms, rules
        )


def confirm(context: Context, driver: Candidate) -> None:
    """At the match. The time that the driver took to accept must not come out of the rider's detour."""
    if (promise := driver.promise) and driver.eta_s is not None:
        pickup_at = context.now_ms + to_ms(driver.eta_s)
        if (later_ms := pickup_at - promise.pickup_at) > _ROUNDING_MS:
            driver.promise = Promise(
                max(promise.pickup_by, pickup_at), promise.dropoff_by + later_ms, pickup_at
            )


def take_new_times(context: Context, stage: Held, news: NewTimes) -> None:
    """Like the first `etaS`, the new ones count from the match."""
    own, driver = stage.assignment, stage.assignment.driver
    if own.pooled is None or news.revision <= own.pooled.revision:
        return
    own.pooled.revision, since = news.revision, own.matched_at or context.now_ms
    told = driver.eta_s or 0, driver.dropoff_eta_s or 0
    eta_s = told[0] if news.pickup_at is None else round((news.pickup_at - since) / 1000)
    dropoff_eta_s = round((news.dropoff_at - since) / 1000)
    if max(abs(eta_s - told[0]), abs(dropoff_eta_s - told[1])) >= _NOTABLE_S:
        driver.eta_s, driver.dropoff_eta_s = eta_s, dropoff_eta_s
        if not isinstance(stage, Offered):
            context.emit(stage, "eta_changed", "plan_changed")
