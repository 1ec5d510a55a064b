"""Commands for a ride that the dispatcher has not heard of. An action can overtake its request."""

from processors.dispatcher.machine import Scope
from processors.dispatcher.ride.outputs import unknown_ride_record
from processors.dispatcher.ride.stages import Purged
from processors.dispatcher.ride.state import MAX_REMEMBERED_ACTIONS, Ride, Timer, UnknownRide, remember
from processors.rules import to_ms
from processors.schema.commands import Action, Grant, RideCommand, Timeout, undoing

MAX_KEPT_ACTIONS = 8


def step(state: UnknownRide | None, command: RideCommand, scope: Scope) -> UnknownRide | None:
    if isinstance(command, Grant):
        scope.commands.append(undoing(command))
    elif isinstance(command, Action):
        _take_action(state := state or UnknownRide(), command, scope)
    elif isinstance(command, Timeout) and state and command.due_at in state.timers.values():
        if not state.waiting:
            return None
        for action in state.waiting:
            _reject(state, action, scope)
        return UnknownRide(_purge_timer(max(scope.now_ms, command.due_at), scope), [], state.action_ids)
    return state


def left_of(ride: Ride, purged: Purged, scope: Scope) -> UnknownRide | None:
    """The ids of actions that came after the ride's end, which may yet be repeated within their window."""
    if not purged.late_actions:
        return None
    return UnknownRide(_purge_timer(scope.now_ms, scope), [], ride.action_ids[-purged.late_actions :])


def _take_action(state: UnknownRide, action: Action, scope: Scope) -> None:
    if state.has_seen(action):
        return
    if _may_precede_a_match(action) and len(state.waiting) < MAX_KEPT_ACTIONS:
        state.waiting.append(action)
        state.timers = {Timer.SEARCH_TIMEOUT: scope.now_ms + to_ms(scope.policy.rules.search_timeout_s)}
    else:
        _reject(state, action, scope)
        if not state.waiting:
            state.timers = _purge_timer(scope.now_ms, scope)


def _may_precede_a_match(action: Action) -> bool:
    """Whether it can be sent with no word from the dispatcher, as a street hail's `complete` can."""
    return action.verb == "complete" or (action.verb == "cancel" and action.role != "driver")


def _purge_timer(from_ms: int, scope: Scope) -> dict[Timer, int]:
    return {Timer.PURGE: from_ms + to_ms(scope.policy.rules.dedupe_window_s)}


def _reject(state: UnknownRide, action: Action, scope: Scope) -> None:
    remember(state.action_ids, action.identity, MAX_REMEMBERED_ACTIONS)
    scope.records.append(unknown_ride_record(action, scope.now_ms))
    scope.counts["rides_rejected"] += 1
