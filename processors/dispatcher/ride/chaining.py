"""The steps of a ride that stands behind another in its driver's plan."""

from math import inf

from partitioners.cells import distance_m
from processors.dispatcher.ride import asking, bookings, endings, pickups
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Held, Matched, Next, Searching, Unsettled
from processors.dispatcher.ride.state import MAX_WAITING_ACTIONS, Purpose, Timer
from processors.rules import to_ms
from processors.schema.commands import Action, Alternative, BookingLost, NowInHand, Timeout, TripAheadChanged
from processors.schema.events import METER_WAIT_S

_EARLY_ACTION_WAIT_S = 2 + METER_WAIT_S


def take_in_hand(context: Context, stage: Held, news: NowInHand) -> Matched | None:
    if (chain := stage.assignment.chain) is None or stage.assignment.is_in_hand:
        return None
    chain.previous_trip_ended_at = min(news.previous_trip_ended_at, context.now_ms)
    chain.delay = "previous_trip_cancelled" if news.was_cancelled else None
    context.ride.claims.pop(Purpose.SOONER, None)
    if not isinstance(stage, Next):
        return None
    if chain.delay:
        asking.ask_for_sooner_driver(context, stage.assignment)
    return pickups.begin_pickup(context, stage.assignment)


def lose_booking(context: Context, stage: Held, _: BookingLost) -> Searching | None:
    return None if stage.assignment.is_in_hand else asking.search_anew(context, stage, "driver_suspended")


def take_trip_ahead_change(context: Context, stage: Held, news: TripAheadChanged) -> None:
    """Like the first `etaS`, the new one counts from the match."""
    own, chain = stage.assignment, stage.assignment.chain
    if chain is None or own.is_in_hand:
        return
    is_later = context.now_ms + to_ms(news.left_s) > chain.expected_free_at
    chain.expected_free_at = context.now_ms + to_ms(news.left_s)
    way_s = distance_m(news.dropoff, context.ride.request.pickup) * context.rules.seconds_per_m
    since_s = (chain.expected_free_at - (own.matched_at or context.now_ms)) / 1000
    own.driver.eta_s, own.driver.eta_source = round(since_s + way_s), "straight_line"
    context.emit(stage, "eta_changed", "previous_trip_rerouted")
    chain.delay = "previous_trip_rerouted"
    if isinstance(stage, Next):
        # A later end is looked into at once, and again at each slack until then.
        context.ride.timers[Timer.OVERRUN] = (
            context.now_ms if is_later else chain.expected_free_at + pickups.slack_ms(context.rules)
        )


def keep_early_action(context: Context, stage: Next, action: Action) -> None:
    """It is judged once the ride is in hand. The end of the trip before travels by another partition."""
    if len(stage.early_actions) == MAX_WAITING_ACTIONS:
        context.reject("previous_trip_not_ended")
        return
    if not stage.early_actions:
        context.set_timer(Timer.EARLY_ACTIONS, _EARLY_ACTION_WAIT_S)
        bookings.tell_progress(context, stage)
    stage.early_actions.append(action)


def reject_early_actions(context: Context, stage: Next, *_: object) -> None:
    for context.cause in stage.early_actions:
        context.reject("previous_trip_not_ended")
    context.cause, stage.early_actions = None, []


def time_out(context: Context, stage: Next, reason: str) -> Unsettled:
    """An early `complete` must not bill a ride that was never in hand."""
    reject_early_actions(context, stage)
    return endings.time_out(context, stage, reason)


def look_for_sooner_driver(context: Context, stage: Next, _: Timeout) -> None:
    chain = stage.assignment.chain
    assert chain is not None
    if context.now_ms > chain.expected_free_at or chain.delay is None:
        chain.delay = "previous_trip_overran"
    context.ride.timers[Timer.OVERRUN] = context.now_ms + pickups.slack_ms(context.rules)
    bookings.tell_progress(context, stage)
    asking.ask_for_sooner_driver(context, stage.assignment)


def weigh_alternative(context: Context, stage: Held, alternative: Alternative) -> Searching | None:
    ride, chain, other = context.ride, stage.assignment.chain, alternative.candidate
    if not (chain and chain.delay) or Purpose.OPERATOR in ride.claims:
        return None
    # A trip that is late, wherever its car stands, is likely to take as long again.
    late_s = 0 if stage.assignment.is_in_hand else max(0, context.now_ms - chain.expected_free_at) / 1000
    own_s = inf if alternative.current_eta_s is None else alternative.current_eta_s + late_s
    if chain.delay == "previous_trip_rerouted":
        # The matcher's measure leaves out that trip's stops.
        own = stage.assignment
        own_s = max(own_s, (own.driver.eta_s or 0) - (context.now_ms - (own.matched_at or 0)) / 1000)
    is_sooner = (other.eta_s or 0) < own_s
    if not is_sooner or alternative.current_driver_id != ride.driver_id or other.driver_id in ride.tried:
        return None
    if context.scope.policy.at(ride.request.pickup).zone_policy == "fifo":
        # The nearest may not be the one whose turn it is.
        return asking.search_anew(context, stage, chain.delay)
    bookings.claim(context, Purpose.SOONER, other)
    return None
