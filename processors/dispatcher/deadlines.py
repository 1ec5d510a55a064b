"""What a live ride does when it is woken."""

from processors.dispatcher.offers import lapse
from processors.dispatcher.searching import give_up
from processors.dispatcher.turn import Turn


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
