"""The steps of an offer to several drivers at once. Each accept is a claim, and they are made one by one."""

from processors.dispatcher.ride import asking, bookings
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.offers import search_on
from processors.dispatcher.ride.stages import Broadcast, Searching, Stage
from processors.dispatcher.ride.state import Purpose, Timer
from processors.schema.commands import Action, Candidate, Refusal


def begin(context: Context, stage: Searching) -> Broadcast:
    asking.stop_looking(context, stage)
    context.set_timer(Timer.OFFER_TIMEOUT, context.rules.offer_timeout_s)
    timers, offers = context.ride.timers, stage.candidates[: context.rules.broadcast_size]
    broadcast = Broadcast(offers, timers[Timer.OFFER_TIMEOUT], timers[Timer.SEARCH_TIMEOUT], stage.queue_turn)
    for offer in offers:
        context.tell_driver(offer, "offer")
    context.emit(broadcast, "broadcast")
    return broadcast


def accept(context: Context, stage: Broadcast, action: Action) -> None:
    if _has_accepted(stage, action.actor_id):
        context.reject("accept_pending")
        return
    # Keep only who sent it. A losing accept is judged again after the match, and an `ifSequence` would then
    # turn its verdict into `ride_changed`.
    sender = action.ride_id, action.verb, action.role, action.actor_id, action.action_id, action.received_at
    stage.early_actions.append(Action(*sender, record_time=action.record_time))
    if len(stage.early_actions) == 1:
        _claim_first(context, stage)


def decline(context: Context, stage: Broadcast, action: Action) -> Stage | None:
    if _has_accepted(stage, action.actor_id):
        context.reject("accept_pending")
        return None
    _withdraw(context, stage, _offer_of(stage, action), "declined")
    context.ride.note_tried(action.actor_id)
    context.emit(stage, "declined", driver_id=action.actor_id)
    return None if stage.offers else search_on(context, stage.search_ends_at)


def take_refusal(context: Context, stage: Broadcast, refusal: Refusal) -> Stage | None:
    """The driver has another ride by now, so the next accept gets its turn."""
    context.cause = accept = stage.early_actions.pop(0)
    _withdraw(context, stage, _offer_of(stage, accept), refusal.reason)
    context.reject(refusal.reason)
    context.cause = None
    if stage.early_actions:
        _claim_first(context, stage)
        return None
    return None if stage.offers else lapse(context, stage)


def lapse(context: Context, stage: Broadcast, *_: object) -> Stage | None:
    """An accept that came in time still gets its answer."""
    for offer in [each for each in stage.offers if not _has_accepted(stage, each.driver_id)]:
        _withdraw(context, stage, offer, "offer_expired")
        context.ride.note_tried(offer.driver_id, has_lapsed=True)
    if stage.offers:
        context.ride.timers[Timer.OFFER_TIMEOUT] = context.now_ms + asking.ANSWER_WAIT_MS
        return None
    context.emit(stage, "offer_expired")
    return search_on(context, stage.search_ends_at)


def _has_accepted(stage: Broadcast, driver_id: str) -> bool:
    return any(each.actor_id == driver_id for each in stage.early_actions)


def _offer_of(stage: Broadcast, action: Action) -> Candidate:
    offer = stage.offer_to(action.actor_id)
    assert offer is not None
    return offer


def _claim_first(context: Context, stage: Broadcast) -> None:
    bookings.claim(context, Purpose.BROADCAST, _offer_of(stage, stage.early_actions[0]))


def _withdraw(context: Context, stage: Broadcast, offer: Candidate, reason: str) -> None:
    stage.offers.remove(offer)
    context.tell_driver(offer, "withdrawn", reason)
