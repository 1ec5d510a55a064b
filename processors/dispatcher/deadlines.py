"""What a ride does when it is woken."""

from processors.dispatcher.offers import lapse
from processors.dispatcher.ride import Unopened
from processors.dispatcher.searching import give_up
from processors.dispatcher.turn import Turn
from processors.rules import to_ms


def on_due(turn: Turn) -> None:
    ride = turn.ride
    if ride.offer_expires_at is not None:
        lapse(turn)
    elif turn.now_ms < ride.deadline_at:
        turn.ask_matcher()
    elif ride.status == "requested":
        give_up(turn)
    else:
        turn.end("cancelled", "trip_timeout" if ride.status == "started" else "pickup_timeout")


def purge(turn: Turn) -> Unopened | None:
    """What is left of a final ride: the ids of actions that may yet be repeated within their window."""
    ride = turn.ride
    if ride.assigning is not None:
        turn.cause = ride.assigning
        turn.reject_out_of_turn()
    if not ride.late_actions:
        return None
    return Unopened(
        turn.now_ms + to_ms(turn.rules.dedupe_window_s), [], ride.action_ids[-ride.late_actions :]
    )
