"""An operator names the driver. The ride keeps the one it has until that claim is granted."""

from processors.dispatcher.turn import Turn
from processors.messages import Action, Candidate, Claim, Grant, Refusal, Release

CLAIM_NUMBER = 0
"""A search's claims count from 1, and a ride has one operator's claim out at most."""
_OPEN_TO_A_DRIVER = ("requested", "matched", "enroute")


def assign(turn: Turn, action: Action) -> None:
    ride = turn.ride
    assert action.driver_id is not None
    if ride.assigning is not None:
        turn.reject("assign_pending")
    elif action.driver_id == ride.driver_id:
        _keep_driver(turn)
    else:
        ride.assigning = action
        turn.tell(Claim(action.driver_id, ride.request.ride_id, CLAIM_NUMBER))


def awaits(turn: Turn, answer: Grant | Refusal) -> bool:
    action = turn.ride.assigning
    return action is not None and (answer.driver_id, answer.claim_number) == (action.driver_id, CLAIM_NUMBER)


def on_answer(turn: Turn, answer: Grant | Refusal) -> None:
    ride = turn.ride
    turn.cause, ride.assigning = ride.assigning, None
    if ride.status not in _OPEN_TO_A_DRIVER:
        if isinstance(answer, Grant):
            turn.tell(Release(answer.driver_id, answer.version))
        turn.reject_out_of_turn()
    elif isinstance(answer, Grant):
        _take(turn, answer)
    elif answer.driver_id == ride.driver_id:
        # The ride's own search got there first.
        _keep_driver(turn)
    else:
        turn.reject("driver_busy")


def _keep_driver(turn: Turn) -> None:
    if turn.ride.status == "requested":
        turn.match()
    else:
        turn.reject_out_of_turn()


def _take(turn: Turn, grant: Grant) -> None:
    ride = turn.ride
    turn.stop_searching()
    if ride.driver is not None:
        turn.part_with_driver("reassigned")
        if ride.status != "requested":
            turn.enter("requested", turn.rules.search_timeout_s, "reassigned")
    ride.driver = Candidate(grant.driver_id, None, None, None, None, turn.now_ms)
    ride.driver_version = grant.version
    turn.match()
