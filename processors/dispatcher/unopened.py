"""Actions for a ride that the dispatcher has not heard of. A cancel can overtake its request."""

from processors.dispatcher.outputs import unknown_ride_record
from processors.dispatcher.ride import Unopened, remember_action
from processors.dispatcher.turn import Effects
from processors.messages import Action

MAX_KEPT_CANCELS = 8


def on_action(unopened: Unopened, action: Action, now_ms: int, keep_ms: int, effects: Effects) -> None:
    if action.action_id in (kept.action_id for kept in unopened.cancels):
        return
    if action.verb == "cancel" and action.role != "driver" and len(unopened.cancels) < MAX_KEPT_CANCELS:
        if action.action_id not in unopened.action_ids:
            unopened.cancels.append(action)
            unopened.due_at = now_ms + keep_ms
    elif remember_action(unopened.action_ids, action):
        _reject(action, now_ms, effects)


def on_due(unopened: Unopened, now_ms: int, effects: Effects) -> None:
    for action in unopened.cancels:
        _reject(action, now_ms, effects)


def _reject(action: Action, now_ms: int, effects: Effects) -> None:
    effects.records.append(unknown_ride_record(action, now_ms))
    effects.counts["rides_rejected"] += 1
