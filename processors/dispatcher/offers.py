"""A held driver's time to say yes."""

from processors.dispatcher.turn import Turn
from processors.messages import Action
from processors.rules import to_ms


def offer(turn: Turn) -> None:
    turn.ride.offer_expires_at = turn.now_ms + to_ms(turn.rules.offer_timeout_s)
    turn.tell_driver("offer")
    turn.emit("offered")


def accept(turn: Turn, _: Action) -> None:
    turn.match()


def decline(turn: Turn, _: Action) -> None:
    _move_on(turn, "declined")


def lapse(turn: Turn) -> None:
    assert turn.ride.driver_id is not None
    turn.ride.lapsed.append(turn.ride.driver_id)
    _move_on(turn, "offer_expired")


def _move_on(turn: Turn, kind: str) -> None:
    turn.emit(kind)
    turn.part_with_driver(kind)
    if turn.now_ms >= turn.ride.deadline_at:
        turn.end("unmatched", "not_accepted")
    else:
        turn.ride.not_accepted = True
        # The other candidates have moved since, so the next best takes a new search.
        turn.ask_matcher()
