"""Tells which cause a command is, and takes the step that `transitions.py` names for it."""

from typing import cast

from processors.dispatcher.machine import Machine, Scope
from processors.dispatcher.ride import claims, opening, trips, unknown
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import (
    AnyStage,
    Broadcast,
    Ended,
    Offered,
    Purged,
    early_actions_of,
)
from processors.dispatcher.ride.state import MAX_REMEMBERED_ACTIONS, RIDE, Ride, Timer, UnknownRide, remember
from processors.dispatcher.ride.transitions import BY_CAUSE_AND_STAGE, CLAIM_LASTS_IN, Act, Cause, Trigger
from processors.kernel import is_track
from processors.schema.commands import (
    Action,
    Grant,
    OfBooking,
    Open,
    Proposal,
    Refusal,
    RideCommand,
    StatusReport,
    Timeout,
    TrackReport,
)
from processors.schema.records import InvalidRecordError, TooOldError
from processors.schema.requests import is_position

_Stored = Ride | UnknownRide
_ACTS = {each.value: each for each in Act}
_TRIGGERS = {each.value: each for each in Trigger}
_OPEN_RIDE = b'{"type":"ride"'


class RideMachine(Machine[_Stored, RideCommand]):
    codec = RIDE

    def step(self, state: _Stored | None, command: RideCommand, scope: Scope) -> _Stored | None:
        """Raises `InvalidRecordError`, before it has changed anything."""
        if isinstance(command, Open) and isinstance(state, Ride):
            return state
        _check(command, scope)
        if _is_too_old(state, command, scope):
            return state
        if isinstance(state, Ride):
            context = Context(state, scope.now_ms, scope.policy.under(state.terms), scope)
        elif isinstance(command, (Open, Proposal)):
            context = _open(command, state, scope)
        else:
            return unknown.step(state, command, scope)
        _take(context, command)
        ride = context.ride
        return unknown.left_of(ride, ride.stage, scope) if isinstance(ride.stage, Purged) else ride

    def ignores(self, command: RideCommand, record: bytes) -> bool:
        """Nearly every `Open` comes after the proposal that has opened its ride."""
        return type(command) is Open and record.startswith(_OPEN_RIDE)

    def due_at(self, state: _Stored) -> int:
        return min(state.timers.values())


def fire(context: Context, cause: Cause, command: RideCommand) -> bool:
    """The one place where a ride's stage changes. Gives whether the cause applies in the present stage."""
    ride, former = context.ride, context.ride.stage
    if (row := BY_CAUSE_AND_STAGE.get((cause, type(former)))) is None:
        return False
    stage = row.step(context, former, row.reason or command)
    context.cause = None
    if stage is None or stage is former:
        return True
    if (kind := type(stage)) not in row.targets:
        raise AssertionError(f"{cause} cannot take a ride from {type(former).__name__} to {kind.__name__}")
    ride.stage = cast(AnyStage, stage)
    ride.timers = {timer: at for timer, at in ride.timers.items() if (timer, kind) in BY_CAUSE_AND_STAGE}
    ride.claims = {purpose: each for purpose, each in ride.claims.items() if kind in CLAIM_LASTS_IN[purpose]}
    # Actions that waited in the former stage are judged now, unless the new stage makes them wait too.
    for action in early_actions_of(former):
        if not fire(context, Trigger.ACTION_TOO_SOON, action):
            _give_verdict(context, action)
    return True


def _open(first: Open | Proposal, early: UnknownRide | None, scope: Scope) -> Context:
    ride = opening.new_ride(first, scope)
    context = Context(ride, scope.now_ms, scope.policy.under(ride.terms), scope)
    fire(context, Trigger.REQUEST, first)
    if early:
        ride.action_ids = early.action_ids
        for action in early.waiting:
            _judge(context, action)
    return context


def _take(context: Context, command: RideCommand) -> None:
    ride = context.ride
    match command:
        case Open():
            pass
        case Action():
            _judge(context, command)
        case Timeout():
            _wake(context, command)
        case Grant() | Refusal() if claims.purpose_of(ride, command) is None:
            if isinstance(command, Grant):
                fire(context, Trigger.STRAY_GRANT, command)
        case OfBooking() if not ride.holds(command.driver_id, command.token):
            pass
        case StatusReport() if ride.assignment and not trips.is_news(context, ride.assignment, command):
            pass
        case _:
            fire(context, _TRIGGERS[type(command).__name__], command)


def _wake(context: Context, timeout: Timeout) -> None:
    """Fires every timer that is due. A timeout for another time is for a timer that has since been moved."""
    ride = context.ride
    if timeout.due_at == min(ride.timers.values()):
        # A timer fires once, so it counts even if the clock has stepped back since.
        context.now_ms = max(context.now_ms, timeout.due_at)
        while due := [each for each in Timer if each in ride.timers and ride.timers[each] <= context.now_ms]:
            del ride.timers[due[0]]
            fire(context, due[0], timeout)


def _judge(context: Context, action: Action) -> None:
    """Every action but a repeat gets a verdict: its step's event, or a rejection."""
    ride, stage = context.ride, context.ride.stage
    if action.is_among(ride.action_ids):
        return
    remember(ride.action_ids, action.identity, MAX_REMEMBERED_ACTIONS)
    if isinstance(stage, Ended):
        stage.late_actions += 1
    elif fire(context, Trigger.ACTION_TOO_SOON, action):
        return
    elif isinstance(stage, (Offered, Broadcast)) and action.received_at > stage.expires_at:
        # It was sent too late, and the timer has yet to say so.
        fire(context, Timer.OFFER_TIMEOUT, action)
    _give_verdict(context, action)


def _give_verdict(context: Context, action: Action) -> None:
    ride, act, context.cause = context.ride, _ACTS.get(f"{action.role}_{action.verb}"), action
    if act is None:
        context.reject("not_allowed")
    elif action.role == "rider" and action.actor_id != ride.request.rider_id:
        context.reject("wrong_rider")
    elif action.role == "driver" and not ride.listens_to(action.actor_id):
        context.reject("offer_expired" if action.actor_id in ride.lapsed else "wrong_driver")
    elif action.if_sequence is not None and action.if_sequence < ride.changed_in:
        context.reject("ride_changed")
    elif not fire(context, act, action):
        context.reject_out_of_turn()
    context.cause = None


def _check(command: RideCommand, scope: Scope) -> None:
    """No gate or matcher writes these. In a ride's state, one would stop its partition or leak a driver."""
    if isinstance(command, (Open, Proposal)):
        if command.request.ride_id != command.ride_id:
            raise InvalidRecordError("rideId is not that of its request")
        if not 0 <= command.partition < scope.partitioner.partitions:
            raise InvalidRecordError(f"partition {command.partition} does not exist")
        command.request.check()
    elif isinstance(command, TrackReport) and not is_track(command.track):
        raise InvalidRecordError("track is not a list of fixes")
    elif isinstance(command, Action):
        if command.verb == "assign" and not command.driver_id:
            raise InvalidRecordError("assign names no driver")
        if command.verb == "reschedule" and not command.pickup_at:
            raise InvalidRecordError("reschedule names no time")
        if (command.stop_index or 0) < 0:
            raise InvalidRecordError("stopIndex is negative")
        if route := command.route:
            points = [route.dropoff or (0, 0), *(each.point for each in route.stops or ())]
            if not all(map(is_position, points)):
                raise InvalidRecordError("the new route has a point that is not a position")


def _is_too_old(state: _Stored | None, command: RideCommand, scope: Scope) -> bool:
    """Whether an earlier ride with this id may have answered it. Raises if that makes it a dead letter."""
    if isinstance(command, Action):
        if isinstance(state, Ride) and command.received_at >= state.request.received_at:
            return False
        received_at = command.received_at
    elif isinstance(command, (Open, Proposal)) and not isinstance(state, Ride):
        received_at = command.request.received_at
    else:
        return False
    try:
        scope.policy.rules.check_age(received_at, scope.now_ms)
    except TooOldError:
        scope.counts["too_old_commands"] += 1
        # A proposal only repeats the request of its `Open`.
        if not isinstance(command, Proposal):
            raise
        return True
    return False
