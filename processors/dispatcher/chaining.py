"""The steps of a ride whose driver was granted while on another trip."""

from processors.dispatcher import searching, trip_ends
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import Chain, Ride, State
from processors.schema.commands import (
    Action,
    Alternative,
    AskTurn,
    Claim,
    DriverStatusChanged,
    Grant,
    MarkAvailable,
    Refusal,
    Timeout,
    TurnCame,
    TurnLost,
)

EARLY_ACTION_WAIT_MS = 2000
MAX_EARLY_ACTIONS = 5
MAY_CHANGE_DRIVER = [State.NEXT, State.MATCHED, State.ENROUTE]


def awaits_turn(ride: Ride, turn: TurnCame | TurnLost) -> bool:
    is_own = (turn.driver_id, turn.version) == (ride.driver_id, ride.driver_version)
    return is_own and ride.awaits_turn


def take_turn(context: RideContext, turn: TurnCame) -> None:
    ride, chain = context.ride, _chain_of(context)
    chain.awaits_turn, chain.is_in_handover = False, turn.available_at is None
    chain.ended_at, chain.ended_by_ping = min(turn.ended_at, context.now_ms), not chain.is_in_handover
    chain.available_at, chain.rival = turn.available_at or 0, None
    chain.doubt = "previous_trip_cancelled" if turn.was_cancelled else None
    if ride.state is State.NEXT:
        ride.state, ride.retry_at = State.MATCHED, None
        context.hear_driver(context.now_ms)
        if chain.doubt:
            context.ask_for_sooner_driver()


def lose_turn(context: RideContext, _: TurnLost) -> None:
    context.search_anew("driver_suspended")


def is_of_the_handover(ride: Ride, ping: DriverStatusChanged) -> bool:
    if (chain := ride.chain) is None:
        return False
    is_before_start = ride.boarded_at is None or ping.mark.sent_at < ride.boarded_at
    is_unsure = chain.is_in_handover and is_before_start and ping.status != "OFFLINE"
    return is_unsure or ping.ping_at <= chain.available_at


def follow_handover(context: RideContext, ping: DriverStatusChanged) -> None:
    """An `AVAILABLE` ends it, and one from a buffer may show that it ended sooner."""
    chain = _chain_of(context)
    # A trip that pings ended passes on only those from its end on. Another's buffer may be from before it.
    is_after_trip = chain.ended_by_ping or 0 < chain.ended_at <= ping.mark.sent_at
    if ping.status == "AVAILABLE" and (is_after_trip if ping.is_late else chain.is_in_handover):
        if chain.is_in_handover:
            context.tell(MarkAvailable(ping.driver_id, ping.version))
        chain.is_in_handover, chain.available_at = False, ping.ping_at


def keep_early_action(context: RideContext, action: Action) -> None:
    """It is judged when the turn comes. The end of the trip before travels by another partition."""
    ride = context.ride
    if len(ride.early_actions) == MAX_EARLY_ACTIONS:
        context.reject("previous_trip_not_ended")
        return
    if not ride.early_actions:
        ride.retry_at = context.now_ms + EARLY_ACTION_WAIT_MS
        _ask_turn(context)
    ride.early_actions.append(action)


def wait_on(context: RideContext, _: Timeout) -> None:
    ride, chain, now_ms = context.ride, _chain_of(context), context.now_ms
    for context.cause in ride.early_actions:
        context.reject("previous_trip_not_ended")
    context.cause, ride.early_actions = None, []
    if now_ms >= ride.deadline_at:
        context.end(State.UNSETTLED, "cancelled", "pickup_timeout")
        return
    _ask_turn(context)
    slack_ms = trip_ends.slack_ms(context.rules)
    if now_ms < chain.free_at + slack_ms:
        ride.retry_at = chain.free_at + slack_ms
    else:
        chain.doubt, ride.retry_at = "previous_trip_overran", now_ms + slack_ms
        context.ask_for_sooner_driver()


def weigh_alternative(context: RideContext, alternative: Alternative) -> None:
    """Outside a zone with a queue, the ride keeps its driver until the other is granted."""
    ride, chain, rival = context.ride, context.ride.chain, alternative.candidate
    if not (chain and chain.doubt) or ride.assigning or alternative.driver_id != ride.driver_id:
        return
    # A trip that is late, wherever its car stands, is likely to take as long again.
    late_s = max(0, context.now_ms - chain.free_at) / 1000 if chain.awaits_turn else 0
    is_sooner = alternative.eta_s is None or (rival.eta_s or 0) < alternative.eta_s + late_s
    if not is_sooner or rival.driver_id in ride.excluded:
        return
    if ride.has_queue:
        # The nearest may not be the one whose turn it is.
        context.search_anew(chain.doubt)
    else:
        chain.rival, ride.claim_number = rival, ride.claim_number + 1
        context.tell(Claim(rival.driver_id, ride.request.ride_id, ride.claim_number, context.watch))


def awaits_rival(ride: Ride, answer: Grant | Refusal) -> bool:
    rival = ride.chain.rival if ride.chain and ride.state in MAY_CHANGE_DRIVER else None
    return rival is not None and (rival.driver_id, ride.claim_number) == (
        answer.driver_id,
        answer.claim_number,
    )


def take_rival(context: RideContext, grant: Grant) -> None:
    chain = _chain_of(context)
    context.part_with_driver(chain.doubt)
    context.begin_search(chain.doubt)
    context.ride.claiming = chain.rival
    searching.take_grant(context, grant)


def keep_driver(context: RideContext, _: Refusal) -> None:
    _chain_of(context).rival = None


def _chain_of(context: RideContext) -> Chain:
    assert context.ride.chain is not None
    return context.ride.chain


def _ask_turn(context: RideContext) -> None:
    context.tell(AskTurn(context.ride.driver_id or "", context.ride.driver_version or 0))
