"""Everything that can happen to a ride: the trigger, the stages it applies in, the step, and where it leads.

A step gives the next stage, or None to stay. An action with no row for the stage is rejected, and any other
trigger is ignored. A timer lasts only while the ride is in a stage that has a row for it.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum, auto
from typing import Any, NamedTuple

from processors.dispatcher.ride import (
    asking,
    bookings,
    broadcasts,
    chaining,
    claims,
    endings,
    hails,
    metering,
    offers,
    opening,
    pickups,
    promises,
    reservations,
    routes,
    searching,
    settling,
    trips,
)
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import (
    Admitting,
    Arrived,
    Broadcast,
    Closed,
    Enroute,
    Hailing,
    Matched,
    Metering,
    New,
    Next,
    Offered,
    Purged,
    Scheduled,
    Searching,
    Settled,
    Stage,
    Started,
    Unsettled,
)
from processors.dispatcher.ride.state import Purpose, Timer


class Trigger(StrEnum):
    """What other stages and machines tell a ride. Most are the name of a command."""

    REQUEST = "the Open or Proposal that comes first"
    PROPOSAL = "Proposal"
    WIDE_FIND = "WideFind"
    WAY_AHEAD = "WayAhead"
    TRIP_AHEAD_CHANGED = "TripAheadChanged"
    NEW_TIMES = "NewTimes"
    RIDERS_ANSWER = "RiderAnswer"
    QUEUE_EMPTY = "QueueEmpty"
    GRANT = "Grant"
    STRAY_GRANT = "a Grant for no pending claim"
    REFUSAL = "Refusal"
    NOW_IN_HAND = "NowInHand"
    BOOKING_LOST = "BookingLost"
    ALTERNATIVE = "Alternative"
    DRIVER_HEARD = "DriverHeard"
    DRIVER_NEAR = "DriverNear"
    STATUS = "StatusReport"
    TRACK = "TrackReport"
    ACTION_TOO_SOON = "any Action, while a hail's driver is claimed or the meter is read"
    RETELL = "Retell"


class Act(StrEnum):
    """What users may ask of a ride: who, and which action. Any other pair is `not_allowed`."""

    DRIVER_ACCEPT = auto()
    DRIVER_DECLINE = auto()
    DRIVER_CANCEL = auto()
    DRIVER_ENROUTE = auto()
    DRIVER_ARRIVE = auto()
    DRIVER_NO_SHOW = auto()
    DRIVER_START = auto()
    DRIVER_REACH_STOP = auto()
    DRIVER_COMPLETE = auto()
    RIDER_CANCEL = auto()
    RIDER_RESCHEDULE = auto()
    RIDER_REROUTE = auto()
    RIDER_TIP = auto()
    OPERATOR_CANCEL = auto()
    OPERATOR_RESCHEDULE = auto()
    OPERATOR_REROUTE = auto()
    OPERATOR_COMPLETE = auto()
    OPERATOR_ASSIGN = auto()
    OPERATOR_REDISPATCH = auto()
    OPERATOR_NO_SHOW = auto()


Cause = Trigger | Act | Timer
Stages = Sequence[type[Stage]]


class Transition(NamedTuple):
    causes: Sequence[Cause]
    sources: Stages
    step: Callable[[Context, Any, Any], Stage | None]
    """Called as `step(context, stage, reason or command)`."""
    targets: Stages = ()
    reason: str | None = None


_LOOKING: Stages = [Admitting, Searching]
_PICKING_UP: Stages = [Matched, Enroute, Arrived]
_MATCHED: Stages = [Next, *_PICKING_UP]
_AWAITING: Stages = [Offered, *_MATCHED]
_HELD: Stages = [*_AWAITING, Started]
_BEFORE_START: Stages = [*_LOOKING, Broadcast, *_AWAITING]
_LIVE: Stages = [*_BEFORE_START, Started]
_ENDED: Stages = [Unsettled, Settled, Closed]
_OVER: Stages = [Metering, *_ENDED]
_MAY_CHANGE_DRIVER: Stages = [Next, Matched, Enroute]
_FREED: Stages = [Metering, Unsettled]
_DRIVING = [Act.DRIVER_ENROUTE, Act.DRIVER_ARRIVE, Act.DRIVER_NO_SHOW, Act.DRIVER_START, Act.DRIVER_COMPLETE]
_DECLINE = [Act.DRIVER_DECLINE, Act.DRIVER_CANCEL]
_REROUTE = [Act.RIDER_REROUTE, Act.OPERATOR_REROUTE]
_ROUTE_MEASURED: Sequence[Cause] = [Trigger.WAY_AHEAD, Timer.ROUTE_TIMEOUT]
_RESCHEDULE = [Act.RIDER_RESCHEDULE, Act.OPERATOR_RESCHEDULE]

TRANSITIONS = [
    # From the request to the search.
    Transition([Trigger.REQUEST], [New], opening.begin, [Scheduled, Hailing, *_LOOKING, Closed]),
    Transition(_RESCHEDULE, [Scheduled], opening.reschedule),
    Transition(_RESCHEDULE, _LIVE, opening.refuse, reason="not_scheduled"),
    Transition([Timer.REMINDER], [Scheduled], opening.remind),
    Transition([Timer.LEAD_BEGINS], [Scheduled], opening.begin_booked_search, [*_LOOKING, Closed]),
    Transition(
        [Trigger.RIDERS_ANSWER], [Admitting], opening.take_riders_answer, [Searching, Broadcast, Closed]
    ),
    Transition([Trigger.RIDERS_ANSWER], _ENDED, opening.take_late_answer),
    # A driver is promised to a pre-booking.
    Transition([Act.OPERATOR_ASSIGN], [Scheduled], reservations.reserve),
    Transition([Trigger.GRANT], [Scheduled], reservations.take_grant),
    Transition([Trigger.REFUSAL], [Scheduled], reservations.take_refusal),
    Transition([Trigger.RETELL], [Scheduled], reservations.keep_up),
    Transition([Act.DRIVER_CANCEL], [Scheduled], reservations.cancel, reason="driver_cancelled"),
    Transition([Act.OPERATOR_REDISPATCH], [Scheduled], reservations.cancel, reason="redispatched"),
    Transition([Act.DRIVER_CANCEL], _LOOKING, searching.search_without_reserved, reason="driver_cancelled"),
    Transition([Act.OPERATOR_REDISPATCH], _LOOKING, searching.search_without_reserved, reason="redispatched"),
    # A street hail.
    Transition([Trigger.GRANT], [Hailing], claims.take_grant, [Started, Closed]),
    Transition([Trigger.REFUSAL], [Hailing], claims.take_refusal, [Closed]),
    Transition([Trigger.ACTION_TOO_SOON], [Hailing], hails.keep_action),
    Transition([Timer.ASK_AGAIN], [Hailing], hails.claim),
    Transition([Timer.SEARCH_TIMEOUT], [Hailing], hails.fail, [Closed], "expired"),
    # The search.
    Transition([Trigger.PROPOSAL], [Admitting], searching.take_proposal, [Closed]),
    Transition([Trigger.PROPOSAL], [Searching], searching.take_proposal, [Broadcast, Closed]),
    Transition(
        [Trigger.PROPOSAL], [Scheduled, Broadcast, *_HELD, *_OVER], searching.withdraw_standing_search
    ),
    Transition([Trigger.QUEUE_EMPTY], [Searching], searching.fall_back_on_nearest, [Broadcast]),
    Transition([Trigger.WIDE_FIND], [Searching], searching.take_wide_find, [Broadcast, Closed]),
    Transition([Timer.ROUND_TIMEOUT], [Searching], searching.time_round_out, [Broadcast, Closed]),
    Transition([Timer.ASK_AGAIN], _LOOKING, asking.ask_matcher),
    Transition([Timer.SEARCH_TIMEOUT], _LOOKING, searching.give_up, [Closed]),
    # Claims on drivers, and their answers.
    Transition([Act.OPERATOR_ASSIGN], _BEFORE_START, claims.assign, [Next, Matched]),
    Transition([Trigger.GRANT], [*_LOOKING, *_AWAITING], claims.take_grant, [Offered, Next, Matched, Closed]),
    Transition([Trigger.GRANT], [Broadcast], claims.take_grant, [Matched]),
    Transition([Trigger.REFUSAL], [Searching], claims.take_refusal, [Broadcast]),
    Transition([Trigger.REFUSAL], [Broadcast], claims.take_refusal, [Searching, Closed]),
    Transition([Trigger.REFUSAL], [Admitting, *_AWAITING], claims.take_refusal, [Next, Matched]),
    Transition([Trigger.GRANT, Trigger.REFUSAL], [Started, *_OVER], claims.reject_late_answer),
    Transition([Trigger.STRAY_GRANT], [Scheduled, Hailing, *_LIVE, *_OVER], claims.release_stray),
    Transition([Trigger.RETELL], [*_HELD, Metering], bookings.tell_progress),
    # An offer.
    Transition([Act.DRIVER_ACCEPT], [Offered], offers.accept, [Next, Matched]),
    Transition(_DECLINE, [Offered], offers.move_on, [Searching, Closed], "declined"),
    Transition([Timer.OFFER_TIMEOUT], [Offered], offers.move_on, [Searching, Closed], "offer_expired"),
    # A broadcast.
    Transition([Act.DRIVER_ACCEPT], [Broadcast], broadcasts.accept),
    Transition(_DECLINE, [Broadcast], broadcasts.decline, [Searching, Closed]),
    Transition([Timer.OFFER_TIMEOUT], [Broadcast], broadcasts.lapse, [Searching, Closed]),
    # The ride stands behind another in its driver's plan.
    Transition([Trigger.NOW_IN_HAND], [Offered, Next], chaining.take_in_hand, [Matched]),
    Transition([Trigger.BOOKING_LOST], [Offered, Next], chaining.lose_booking, [Searching]),
    Transition([Trigger.TRIP_AHEAD_CHANGED], [Offered, Next], chaining.take_trip_ahead_change),
    Transition(_DRIVING, [Next], chaining.keep_early_action),
    Transition([Timer.EARLY_ACTIONS], [Next], chaining.reject_early_actions),
    Transition([Timer.PICKUP_TIMEOUT], [Next], chaining.time_out, [Unsettled], "pickup_timeout"),
    Transition([Timer.OVERRUN], [Next], chaining.look_for_sooner_driver),
    Transition([Trigger.ALTERNATIVE], _MAY_CHANGE_DRIVER, chaining.weigh_alternative, [Searching]),
    # The ride shares its car.
    Transition([Trigger.NEW_TIMES], [Offered, *_PICKING_UP, Started], promises.take_new_times),
    # The pickup.
    Transition([Act.DRIVER_ENROUTE], [Matched], pickups.set_off, [Enroute]),
    Transition([Trigger.DRIVER_NEAR], [Next, Matched, Enroute], pickups.approach),
    Transition([Act.DRIVER_ARRIVE], [Matched, Enroute], pickups.arrive, [Arrived]),
    Transition([Act.DRIVER_NO_SHOW, Act.OPERATOR_NO_SHOW], _PICKING_UP, pickups.report_no_show, [Closed]),
    Transition([Act.DRIVER_CANCEL], _MATCHED, asking.search_anew, [Searching], "driver_cancelled"),
    Transition([Act.OPERATOR_REDISPATCH], _AWAITING, asking.search_anew, [Searching], "redispatched"),
    Transition([Timer.ROLL_CALL], [Matched, Enroute], pickups.call_roll),
    Transition([Trigger.DRIVER_HEARD], [Matched, Enroute], pickups.hear_driver, [Searching]),
    # The trip.
    Transition([Act.DRIVER_START], _PICKING_UP, trips.start, [Started]),
    Transition([Trigger.STATUS], _PICKING_UP, trips.start_by_ping, [Started, Searching, *_FREED]),
    Transition([Trigger.STATUS], [Started], trips.follow, _FREED),
    Transition([Timer.FLICKER], [Started], trips.believe_available, _FREED),
    Transition([Trigger.STATUS], [Metering], trips.note_status),
    Transition([Trigger.STATUS], [Unsettled], trips.correct),
    # The route.
    Transition([Act.DRIVER_REACH_STOP], [Started], routes.reach_stop),
    Transition([Act.DRIVER_REACH_STOP], _MATCHED, opening.refuse, reason="not_started"),
    Transition(_REROUTE, [Scheduled, *_LIVE], routes.reroute),
    Transition(_ROUTE_MEASURED, [Scheduled, *_LIVE], routes.apply_new_route),
    Transition(_ROUTE_MEASURED, _OVER, routes.reject_late),
    # The meter.
    Transition([Trigger.TRACK], _HELD, metering.keep_track),
    Transition([Act.DRIVER_COMPLETE], [*_PICKING_UP, Started], settling.complete, [Metering, Settled]),
    Transition([Act.OPERATOR_COMPLETE], _LIVE, settling.complete, [Metering, Settled]),
    Transition([Trigger.TRACK], [Metering], settling.take_track, [Unsettled, Settled]),
    Transition([Trigger.ACTION_TOO_SOON], [Metering], settling.keep_action, [Unsettled, Settled]),
    Transition([Timer.METER_TIMEOUT], [Metering], settling.finish, [Unsettled, Settled]),
    # Other ends, and what may follow an end.
    Transition([Act.RIDER_CANCEL], [Scheduled, *_BEFORE_START], endings.cancel, [Closed]),
    Transition([Act.OPERATOR_CANCEL], [Scheduled, *_LIVE], endings.cancel, [Closed]),
    Transition([Timer.PICKUP_TIMEOUT], _PICKING_UP, endings.time_out, [Unsettled], "pickup_timeout"),
    Transition([Timer.TRIP_TIMEOUT], [Started], endings.time_out, [Unsettled], "trip_timeout"),
    Transition([Act.DRIVER_COMPLETE], [Unsettled], settling.adjust, [Settled]),
    Transition([Act.OPERATOR_COMPLETE], [Unsettled, Settled], settling.adjust, [Settled]),
    Transition([Act.OPERATOR_COMPLETE], [Closed], settling.adjust_fee),
    Transition([Act.RIDER_TIP], [Unsettled, Settled], settling.tip),
    Transition([Act.RIDER_TIP], _LIVE, opening.refuse, reason="too_early"),
    Transition([Trigger.TRACK], [Unsettled, Settled], settling.take_late_track),
    Transition([Timer.PURGE], _ENDED, endings.purge, [Purged]),
]
BY_CAUSE_AND_STAGE = {
    (cause, stage): row for row in TRANSITIONS for cause in row.causes for stage in row.sources
}

CLAIM_LASTS_IN: dict[Purpose, Stages] = {
    Purpose.SEARCH: [Searching],
    Purpose.QUEUE: [Searching],
    Purpose.SOONER: _MAY_CHANGE_DRIVER,
    Purpose.OPERATOR: [*_LIVE, *_OVER],
    Purpose.BROADCAST: [Broadcast],
    Purpose.RESERVATION: [Scheduled, *_LIVE, *_OVER],
    Purpose.RESERVED: [Searching],
    Purpose.HAIL: [Hailing],
}
"""In any other stage the ride drops the claim, and releases the driver if it is granted."""
