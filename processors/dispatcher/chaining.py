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
)

EARLY_ACTION_WAIT_MS = 2000
MAX_EARLY_ACTIONS = 5
MAY_CHANGE_DRIVER = [State.NEXT, State.MATCHED, State.ENROUTE]


def awaits_turn(ride: Ride, turn: TurnCame) -> bool:
    is_own = (turn.driver_id, turn.version) == (ride.driver_id, ride.driver_version)
    return is_own and ride.awaits_turn


def take_turn(context: RideContext, turn: TurnCame) -> None:
    ride, chain = context.ride, _chain_of(context)
    chain.awaits_turn, chain.is_in_handover = False, turn.available_at is None
    chain.doubt = chain.rival = None
    _ignore_pings_until(ride, turn.available_at or 0)
    if ride.state is State.NEXT:
        ride.state, ride.retry_at = State.MATCHED, None
        context.hear_driver(context.now_ms)
        if turn.was_cancelled:
            chain.doubt = "previous_trip_cancelled"
            context.ask_for_sooner_driver()


def is_of_the_handover(ride: Ride, ping: DriverStatusChanged) -> bool:
    is_before_start = ride.boarded_at is None or ping.mark.sent_at < ride.boarded_at
    return bool(ride.chain and ride.chain.is_in_handover) and is_before_start and ping.status != "OFFLINE"


def follow_handover(context: RideContext, ping: DriverStatusChanged) -> None:
    """One from a buffer may be from before the trip that has just ended."""
    if ping.status == "AVAILABLE" and not ping.is_late:
        _chain_of(context).is_in_handover = False
        _ignore_pings_until(context.ride, ping.ping_at)
        context.tell(MarkAvailable(ping.driver_id, ping.version))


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
    """The ride keeps its driver until the other is granted."""
    ride, chain, rival = context.ride, context.ride.chain, alternative.candidate
    if not (chain and chain.doubt) or ride.assigning or alternative.driver_id != ride.driver_id:
        return
    # A trip that is late, wherever its car stands, is likely to take as long again.
    late_s = max(0, context.now_ms - chain.free_at) / 1000 if chain.awaits_turn else 0
    is_sooner = alternative.eta_s is None or (rival.eta_s or 0) < alternative.eta_s + late_s
    if is_sooner and rival.driver_id not in ride.excluded:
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


def _ignore_pings_until(ride: Ride, ping_at: int) -> None:
    assert ride.driver is not None
    ride.driver = ride.driver._replace(ping_at=max(ride.driver.ping_at, ping_at))
