"""Everything that can happen to a ride: the trigger, the states it applies in, the step, and where it leads.

A step may also leave the ride in its state. An action with no row for the state is rejected, and any other
trigger is ignored. `machine.py` tells which trigger a command is.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from processors.dispatcher import (
    actions,
    assigning,
    calling,
    chaining,
    deadlines,
    offers,
    opening,
    pickups,
    searching,
    trips,
)
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import LOOKING, State

Step = Callable[[RideContext, Any], None]
"""Takes the command too."""


class Transition(NamedTuple):
    trigger: str
    sources: Sequence[State]
    step: Step
    targets: Sequence[State]


SEARCHING, CLAIMING, OFFERED = State.SEARCHING, State.CLAIMING, State.OFFERED
SCHEDULED, ADMITTING, CALLING = State.SCHEDULED, State.ADMITTING, State.CALLING
NEXT = State.NEXT
MATCHED, ENROUTE, ARRIVED, STARTED = State.MATCHED, State.ENROUTE, State.ARRIVED, State.STARTED
UNSETTLED, SETTLED, CLOSED, PURGED = State.UNSETTLED, State.SETTLED, State.CLOSED, State.PURGED
_REQUESTED = [*LOOKING, OFFERED]
_PICKING_UP = [MATCHED, ENROUTE, ARRIVED]
_BEFORE_START = [*_REQUESTED, NEXT, *_PICKING_UP]
_LIVE = [*_BEFORE_START, STARTED]
_ENDED = [UNSETTLED, SETTLED, CLOSED]
_PINGS = ["ping ON_TRIP", "ping AVAILABLE", "ping OFFLINE"]

TRANSITIONS = [
    # From the gate and the matcher.
    Transition("request", [SEARCHING], opening.begin, [SCHEDULED, ADMITTING, CLOSED]),
    Transition("proposal", [SEARCHING], searching.take_proposal, [CALLING, CLAIMING, CLOSED]),
    Transition("proposal", [ADMITTING, CALLING], searching.take_proposal, [CLOSED]),
    Transition("proposal", [CLAIMING], searching.note_standing_search, []),
    Transition(
        "proposal",
        [SCHEDULED, OFFERED, NEXT, *_PICKING_UP, STARTED, *_ENDED],
        searching.withdraw_standing_search,
        [],
    ),
    # Its rider's machine and its zone's queue answer.
    Transition(
        "rider's answer", [ADMITTING], opening.take_riders_answer, [SEARCHING, CALLING, CLAIMING, CLOSED]
    ),
    Transition("rider's answer", _ENDED, opening.take_late_answer, []),
    Transition("queue grant", [SEARCHING, CALLING], calling.take_driver, [OFFERED, MATCHED, CLOSED]),
    Transition("queue refusal", [CALLING], calling.call_again, []),
    Transition("queue empty", [CALLING], calling.fall_back_on_nearest, [SEARCHING, CLAIMING]),
    # A driver's machine answers the search's claim, or an operator's.
    Transition("grant", [CLAIMING], searching.take_grant, [OFFERED, NEXT, MATCHED, CLOSED]),
    Transition("refusal", [CLAIMING], searching.claim_another, [SEARCHING]),
    Transition("stray grant", [SCHEDULED, *_LIVE, *_ENDED], searching.release_stray_grant, []),
    Transition("assign granted", _BEFORE_START, assigning.take_driver, [MATCHED]),
    Transition("assign refused", _BEFORE_START, assigning.take_refusal, [NEXT, MATCHED]),
    Transition("assign granted", [STARTED, *_ENDED], assigning.reject_late_answer, []),
    Transition("assign refused", [STARTED, *_ENDED], assigning.reject_late_answer, []),
    # The driver was granted while on another trip.
    Transition("turn", [OFFERED, NEXT], chaining.take_turn, [MATCHED]),
    Transition("turn lost", [OFFERED, NEXT], chaining.lose_turn, [SEARCHING]),
    Transition("ping in a handover", [*_PICKING_UP, STARTED, UNSETTLED], chaining.follow_handover, []),
    Transition("alternative", chaining.MAY_CHANGE_DRIVER, chaining.weigh_alternative, [SEARCHING]),
    Transition("rival granted", chaining.MAY_CHANGE_DRIVER, chaining.take_rival, [OFFERED, MATCHED]),
    Transition("rival refused", chaining.MAY_CHANGE_DRIVER, chaining.keep_driver, []),
    *(
        Transition(f"driver {verb}", [NEXT], chaining.keep_early_action, [])
        for verb in ("enroute", "arrive", "no_show", "start", "complete")
    ),
    # Time passes.
    Transition("timer", [NEXT], chaining.wait_on, [UNSETTLED]),
    Transition("timer", [SCHEDULED], opening.remind_or_begin, [SEARCHING, ADMITTING, CLOSED]),
    Transition("timer", LOOKING, deadlines.ask_again_or_give_up, [CLOSED]),
    Transition("timer", [OFFERED], offers.lapse, [SEARCHING, CLOSED]),
    Transition("timer", _PICKING_UP, pickups.call_roll_or_time_out, [UNSETTLED]),
    Transition("timer", [STARTED], deadlines.time_out_trip, [UNSETTLED]),
    Transition("timer", _ENDED, deadlines.purge, [PURGED]),
    # The matched driver's pings, where they carry trips.
    Transition("ping ON_TRIP", _PICKING_UP, trips.start_or_lose_driver, [STARTED, SEARCHING, UNSETTLED]),
    Transition("ping AVAILABLE", _PICKING_UP, trips.note, []),
    Transition("ping OFFLINE", _PICKING_UP, trips.lose_driver, [SEARCHING]),
    *(Transition(ping, [STARTED], trips.follow, [UNSETTLED]) for ping in _PINGS),
    *(Transition(ping, [UNSETTLED], trips.correct, []) for ping in _PINGS),
    # The matched driver's pings, where silence loses the ride.
    Transition("driver heard", [MATCHED, ENROUTE], pickups.hear_driver, [SEARCHING]),
    # Users' actions.
    Transition("driver accept", [OFFERED], offers.accept, [NEXT, MATCHED]),
    Transition("driver decline", [OFFERED], offers.decline, [SEARCHING, CLOSED]),
    Transition("driver cancel", [OFFERED], offers.decline, [SEARCHING, CLOSED]),
    Transition("driver cancel", [NEXT, *_PICKING_UP], actions.leave, [SEARCHING]),
    Transition("driver enroute", [MATCHED], pickups.set_off, [ENROUTE]),
    Transition("driver arrive", [MATCHED, ENROUTE], pickups.arrive, [ARRIVED]),
    Transition("driver no_show", _PICKING_UP, pickups.report_no_show, [CLOSED]),
    Transition("driver start", _PICKING_UP, actions.start, [STARTED]),
    Transition("driver complete", [*_PICKING_UP, STARTED], actions.complete, [SETTLED]),
    Transition("driver complete", [UNSETTLED], actions.adjust, [SETTLED]),
    Transition("rider cancel", [SCHEDULED, *_BEFORE_START], actions.cancel, [CLOSED]),
    Transition("operator cancel", [SCHEDULED, *_LIVE], actions.cancel, [CLOSED]),
    Transition("operator complete", _LIVE, actions.complete, [SETTLED]),
    Transition("operator complete", [UNSETTLED, SETTLED], actions.adjust, [SETTLED]),
    Transition("operator complete", [CLOSED], actions.adjust_fee, []),
    Transition("operator no_show", _PICKING_UP, pickups.report_no_show, [CLOSED]),
    Transition("operator redispatch", [OFFERED, NEXT, *_PICKING_UP], actions.redispatch, [SEARCHING]),
    *(
        Transition(f"{role} reschedule", [SCHEDULED], opening.reschedule, [])
        for role in ("rider", "operator")
    ),
    *(
        Transition(f"{role} reschedule", _LIVE, opening.reject_reschedule, [])
        for role in ("rider", "operator")
    ),
    Transition("operator assign", _BEFORE_START, assigning.claim_driver, [NEXT, MATCHED]),
]

BY_TRIGGER_AND_STATE = {(each.trigger, state): each for each in TRANSITIONS for state in each.sources}
TRIGGERS = frozenset(each.trigger for each in TRANSITIONS)
