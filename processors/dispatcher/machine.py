"""The ride's machine: tells which trigger a command is, and takes the step that `transitions.py` names."""

from processors.dispatcher import assigning, calling, chaining, searching, trips
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import State, remember_action
from processors.dispatcher.transitions import BY_TRIGGER_AND_STATE, TRIGGERS
from processors.schema.commands import (
    Action,
    Alternative,
    DriverHeard,
    DriverStatusChanged,
    Grant,
    Proposal,
    QueueEmpty,
    Refusal,
    RideCommand,
    RiderAnswer,
    Timeout,
    TurnCame,
    TurnLost,
)
from processors.schema.events import FINAL

_OF_THE_QUEUE = {Grant: "queue grant", Refusal: "queue refusal", QueueEmpty: "queue empty"}


def step_ride(context: RideContext, command: RideCommand) -> None:
    ride = context.ride
    match command:
        case Proposal():
            fire(context, "proposal", command)
        case Action():
            _judge(context, command)
        case Grant() | Refusal() if assigning.awaits(ride, command):
            context.cause, ride.assigning = ride.assigning, None
            fire(context, "assign granted" if isinstance(command, Grant) else "assign refused", command)
        case Grant() | Refusal() | QueueEmpty() if ride.has_queue and calling.awaits(ride, command):
            fire(context, _OF_THE_QUEUE[type(command)], command)
        case Grant() | Refusal() if chaining.awaits_rival(ride, command):
            fire(context, "rival granted" if isinstance(command, Grant) else "rival refused", command)
        case TurnCame() | TurnLost() if chaining.awaits_turn(ride, command):
            fire(context, "turn" if isinstance(command, TurnCame) else "turn lost", command)
        case Alternative():
            fire(context, "alternative", command)
        case Grant():
            fire(context, "grant" if searching.awaits(ride, command) else "stray grant", command)
        case RiderAnswer():
            fire(context, "rider's answer", command)
        case DriverHeard():
            fire(context, "driver heard", command)
        case Refusal() if searching.awaits(ride, command):
            fire(context, "refusal", command)
        case DriverStatusChanged() if trips.concerns(context, command):
            is_early = chaining.is_of_the_handover(ride, command)
            fire(context, "ping in a handover" if is_early else f"ping {command.status}", command)
        case Timeout() if command.due_at == ride.due_at:
            # A timer fires once, so it counts even if the clock has stepped back since.
            context.now_ms = max(context.now_ms, command.due_at)
            fire(context, "timer", command)
    while ride.early_actions and ride.state is not State.NEXT:
        _give_verdict(context, ride.early_actions.pop(0))


def fire(context: RideContext, trigger: str, command: RideCommand) -> bool:
    """Whether the trigger applies in the ride's state."""
    if transition := BY_TRIGGER_AND_STATE.get((trigger, context.ride.state)):
        transition.step(context, command)
    return transition is not None


def _judge(context: RideContext, action: Action) -> None:
    """Every action but a repeat gets a verdict: its step's event, or a rejection."""
    ride = context.ride
    if not remember_action(ride.action_ids, action):
        return
    ride.late_actions += ride.status in FINAL
    if ride.state is State.OFFERED and action.received_at > ride.due_at:
        # Sent too late, and the timer has yet to say so.
        fire(context, "timer", action)
    _give_verdict(context, action)


def _give_verdict(context: RideContext, action: Action) -> None:
    ride, trigger = context.ride, f"{action.role} {action.verb}"
    context.cause = action
    if trigger not in TRIGGERS:
        context.reject("not_allowed")
    elif action.role == "rider" and action.actor_id != ride.request.rider_id:
        context.reject("wrong_rider")
    elif action.role == "driver" and action.actor_id != ride.driver_id:
        context.reject("offer_expired" if action.actor_id in ride.lapsed else "wrong_driver")
    elif not fire(context, trigger, action):
        context.reject_out_of_turn()
    context.cause = None
