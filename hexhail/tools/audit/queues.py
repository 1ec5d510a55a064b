"""Judges the order of zones' queues. It rebuilds each from `zone-events`, as it stood at each ride's turn."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from processors.schema.events import MAX_PASSED_OVER

_Record = dict[str, Any]


class QueueJudge:
    def __init__(self) -> None:
        self._steps: defaultdict[str, dict[tuple[int, str], _Record]] = defaultdict(dict)
        """Each zone's events and turns, by revision. A turn's ride id sorts it after the event."""
        self.turns = 0

    def see_zone_event(self, event: _Record) -> None:
        if event["since"] is not None:
            self._steps[event["zone"]][event["revision"], ""] = event

    def see_turn(self, event: _Record) -> None:
        """Notes a ride's turn in a queue. An offer and its match carry the same turn, which counts once."""
        steps, key = (
            self._steps[event["zone"]],
            (event["queueTurn"]["revision"], f"{event['rideId']} {event['driverId']}"),
        )
        self.turns += key not in steps
        steps[key] = {name: event[name] for name in ("rideId", "driverId", "queueTurn")}

    def breaches(self) -> Iterator[str]:
        for zone, steps in self._steps.items():
            queue: dict[str, int] = {}
            gone: dict[str, _Record] = {}
            for _, step in sorted(steps.items(), key=lambda each: each[0]):
                driver_id = step["driverId"]
                if "queueTurn" in step:
                    yield from (f"in zone {zone}, {each}" for each in _judge_turn(step, queue, gone))
                elif step["type"] == "left":
                    queue.pop(driver_id, None)
                    gone[driver_id] = step
                else:
                    left = gone.pop(driver_id, None)
                    if (
                        left
                        and left["reason"] in ("trip", "declined", "suspended")
                        and step["since"] == left["since"] != step["at"]
                    ):
                        yield f"in zone {zone}, {driver_id} got back a place that was lost ({left['reason']})"
                    if driver_id in queue and queue[driver_id] != step["since"]:
                        yield f"in zone {zone}, {driver_id} lost a place without leaving"
                    queue[driver_id] = step["since"]


def _judge_turn(event: _Record, queue: dict[str, int], gone: dict[str, _Record]) -> Iterator[str]:
    """A driver who entered before the audit's window is in neither `queue` nor `gone`, and is not judged."""
    turn, called, ride = event["queueTurn"], event["driverId"], f"ride {event['rideId']}"
    is_from_queue = turn["since"] is not None
    if is_from_queue and (called in gone or queue.get(called, turn["since"]) != turn["since"]):
        yield f"{ride} got {called}, who did not have that place"
    for driver_id in sorted(queue, key=queue.__getitem__)[:MAX_PASSED_OVER]:
        is_behind = is_from_queue and (driver_id == called or queue[driver_id] > turn["since"])
        if is_behind or len(turn["passedOver"]) == MAX_PASSED_OVER:
            return
        if driver_id not in turn["passedOver"]:
            yield f"{ride} got {called}, though {driver_id} had waited longer"
