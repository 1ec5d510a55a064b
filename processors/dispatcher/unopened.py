"""Actions for a ride that the dispatcher has not heard of. A cancel can overtake its request."""

from processors.dispatcher.outputs import unknown_ride_record
from processors.dispatcher.ride import Unopened, remember_action
from processors.dispatcher.turn import Effects
from processors.messages import Action
from processors.rules import Rules, to_ms

MAX_KEPT_CANCELS = 8


def on_action(unopened: Unopened, action: Action, now_ms: int, rules: Rules, effects: Effects) -> None:
    if action.action_id in unopened.action_ids + [kept.action_id for kept in unopened.cancels]:
        return
    if action.verb == "cancel" and action.role != "driver" and len(unopened.cancels) < MAX_KEPT_CANCELS:
        unopened.cancels.append(action)
        unopened.due_at = now_ms + to_ms(rules.search_timeout_s)
    else:
        _reject(unopened, action, now_ms, effects)
        if not unopened.cancels:
            unopened.due_at = now_ms + to_ms(rules.dedupe_window_s)


def on_due(unopened: Unopened, now_ms: int, rules: Rules, effects: Effects) -> Unopened | None:
    """None purges it."""
    if not unopened.cancels:
        return None
    for action in unopened.cancels:
        _reject(unopened, action, now_ms, effects)
    return Unopened(max(now_ms, unopened.due_at) + to_ms(rules.dedupe_window_s), [], unopened.action_ids)


def _reject(unopened: Unopened, action: Action, now_ms: int, effects: Effects) -> None:
    remember_action(unopened.action_ids, action)
    effects.records.append(unknown_ride_record(action, now_ms))
    effects.counts["rides_rejected"] += 1
