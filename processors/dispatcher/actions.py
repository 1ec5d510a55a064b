"""What drivers, riders and operators may do to a ride, and when."""

from collections.abc import Callable

from msgspec.structs import asdict, replace

from processors.dispatcher import assigning, offers
from processors.dispatcher.ride import FINAL, Ride, remember_action
from processors.dispatcher.turn import Turn
from processors.fields import Verb
from processors.messages import Action, Receipt, Role

Step = Callable[[Turn, Action], None]


def _enroute(turn: Turn, _: Action) -> None:
    ride = turn.ride
    # The pickup's deadline counts from the match, so it stays.
    ride.status = "enroute"
    turn.emit("enroute")


def _start(turn: Turn, action: Action) -> None:
    turn.start(action.received_at)


def _record_receipt(ride: Ride, action: Action) -> None:
    given = {name: value for name, value in asdict(action.receipt).items() if value is not None}
    ride.receipt = replace(ride.receipt or Receipt(), **given)
    if "fare_cents" in given:
        ride.fare_given_by = action.role


def _complete(turn: Turn, action: Action) -> None:
    _record_receipt(turn.ride, action)
    if action.role == "operator":
        turn.end("completed", "operator_completed", trip_ended_at=action.received_at)
    else:
        turn.end("completed", trip_ended_at=action.received_at)


def _adjust(turn: Turn, action: Action) -> None:
    _record_receipt(turn.ride, action)
    turn.emit("adjusted")


def _cancel(turn: Turn, action: Action) -> None:
    turn.end("cancelled", f"{action.role}_cancelled")


def _leave(turn: Turn, _: Action) -> None:
    turn.search_anew("driver_cancelled")


def _from(stages: str, step: Step) -> dict[str, Step]:
    return dict.fromkeys(stages.split(), step)


STEPS: dict[tuple[Role, Verb], dict[str, Step]] = {
    ("driver", "accept"): _from("offered", offers.accept),
    ("driver", "decline"): _from("offered", offers.decline),
    ("driver", "enroute"): _from("matched", _enroute),
    ("driver", "start"): _from("matched enroute", _start),
    ("driver", "complete"): _from("matched enroute started", _complete) | _from("unsettled", _adjust),
    ("driver", "cancel"): _from("matched enroute", _leave) | _from("offered", offers.decline),
    ("rider", "cancel"): _from("searching offered matched enroute", _cancel),
    ("operator", "cancel"): _from("searching offered matched enroute started", _cancel),
    ("operator", "complete"): (
        _from("searching offered matched enroute started", _complete) | _from("unsettled settled", _adjust)
    ),
    ("operator", "assign"): _from("searching offered matched enroute", assigning.assign),
}
"""By who does what, then by the ride's stage. All else is rejected."""


def _stage(ride: Ride) -> str:
    if ride.status == "requested":
        return "searching" if ride.offer_expires_at is None else "offered"
    if ride.status == "completed" or ride.reason in ("pickup_timeout", "trip_timeout"):
        return "unsettled" if ride.receipt is None else "settled"
    return ride.status


def on_action(turn: Turn, action: Action) -> None:
    ride = turn.ride
    if not remember_action(ride.action_ids, action):
        return
    ride.late_actions += ride.status in FINAL
    # Sent too late, and the timer has yet to say so.
    if ride.offer_expires_at is not None and action.received_at > ride.offer_expires_at:
        offers.lapse(turn)
    turn.cause = action
    steps = STEPS.get((action.role, action.verb))
    if steps is None:
        turn.reject("not_allowed")
    elif action.role == "rider" and action.actor_id != ride.request.rider_id:
        turn.reject("wrong_rider")
    elif action.role == "driver" and action.actor_id != ride.driver_id:
        turn.reject("offer_expired" if action.actor_id in ride.lapsed else "wrong_driver")
    elif step := steps.get(_stage(ride)):
        step(turn, action)
    else:
        turn.reject_out_of_turn()
    turn.cause = None
