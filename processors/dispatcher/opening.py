"""The steps from a request to its search: its policy, its booked time and its rider's limit."""

from msgspec.structs import replace

from processors.dispatcher import pricing, searching
from processors.dispatcher.context import ANSWER_WAIT_MS, RideContext
from processors.dispatcher.ride import Ride, State
from processors.policy.policy import Locality
from processors.pricing import quote_ids
from processors.pricing.fares import prices_at
from processors.rules import to_ms
from processors.schema.commands import (
    OPEN_DELAY_MS,
    Action,
    AddRide,
    Open,
    Proposal,
    RemoveRide,
    RiderAnswer,
    Timeout,
)
from processors.schema.events import EventType

_REMINDERS_PER_RETENTION = 3


def new_ride(first: Open | Proposal, locality: Locality, quote_key: bytes) -> Ride:
    """One that cannot be served has its `reason` already."""
    request = first.request
    if (request.city, request.zone) != (locality.city, locality.zone):
        request = replace(request, city=locality.city, zone=locality.zone)
    deadline_at = request.received_at + to_ms(locality.rules.search_timeout_s)
    ride = Ride(request, first.partition, deadline_at, State.SEARCHING, terms=locality.terms)
    ride.has_queue = locality.zone_policy == "fifo"
    pricing.set_prices(ride, *prices_at(locality, request.product))
    if locality.zone_policy == "no_pickup":
        ride.reason = "no_pickup_zone"
    elif request.quote_id is not None:
        subject = quote_ids.Subject(
            request.pickup, request.dropoff, request.product, request.rider_id, request.pickup_at
        )
        asked_at = (isinstance(first, Open) and first.first_received_at) or request.received_at
        if redeemed := quote_ids.redeem(quote_key, subject, request.quote_id, asked_at):
            pricing.bind(ride, redeemed.quote)
            ride.is_quoted_for_later = redeemed.subject.pickup_at is not None
        else:
            ride.reason = "invalid_quote"
    if ride.tariff is None:
        ride.untariffed_currency = locality.rules.only_currency
    return ride


def begin(context: RideContext, first: Open | Proposal) -> None:
    ride = context.ride
    refusal, ride.reason = ride.reason, None
    if ride.request.pickup_at is not None and not refusal:
        _set_time(context, ride.request.pickup_at, ride.request.received_at)
        if ride.deadline_at > ride.request.received_at:
            _wait(context, "scheduled")
        else:
            begin_booked_search(context)
        return
    context.emit("requested")
    if refusal:
        context.end_unmatched(refusal)
    elif isinstance(first, Open) and first.overloaded:
        context.end_unmatched("overloaded")
    elif _may_search(context):
        # The search has had the time that the gate kept this back.
        age_ms = max(0, context.now_ms - ride.request.received_at)
        context.await_answer(ANSWER_WAIT_MS - min(age_ms, OPEN_DELAY_MS))


def reschedule(context: RideContext, action: Action) -> None:
    assert action.pickup_at is not None
    _set_time(context, action.pickup_at, action.received_at)
    if context.ride.is_quoted_for_later and context.ride.deadline_at <= action.received_at:
        # Or a rider could book for tomorrow to escape the surge of the present.
        pricing.unbind(context.ride)
    _wait(context, "rescheduled")


def reject_reschedule(context: RideContext, _: Action) -> None:
    context.reject("not_scheduled")


def remind_or_begin(context: RideContext, _: Timeout) -> None:
    if context.now_ms < context.ride.deadline_at:
        _wait(context, "scheduled", "reminder")
    else:
        begin_booked_search(context)


def begin_booked_search(context: RideContext) -> None:
    ride = context.ride
    ride.state, ride.status, ride.retry_at = State.SEARCHING, "requested", None
    ride.deadline_at = max(
        ride.request.pickup_at or 0, ride.deadline_at + to_ms(context.rules.search_timeout_s)
    )
    context.emit("requested")
    if _may_search(context):
        context.ask_matcher()


def take_riders_answer(context: RideContext, answer: RiderAnswer) -> None:
    ride = context.ride
    if not answer.has_room:
        ride.is_counted = False
        context.end_unmatched("rider_busy")
        return
    ride.state, ride.awaits = State.SEARCHING, None
    if ride.searches:
        searching.use_candidates(context)


def take_late_answer(context: RideContext, answer: RiderAnswer) -> None:
    """In a rebalance the ride's `RemoveRide` can overtake its `AddRide`."""
    if answer.has_room:
        context.tell(RemoveRide(context.ride.request.rider_id, answer.ride_id))


def _may_search(context: RideContext) -> bool:
    """Where riders have a limit, the search goes on meanwhile, and only a claim waits for the answer."""
    ride = context.ride
    if context.now_ms >= ride.deadline_at:
        context.end_unmatched("expired")
        return False
    if most := context.rules.max_active_rides_per_rider:
        ride.state, ride.awaits, ride.is_counted = State.ADMITTING, "rider", True
        context.tell(AddRide(ride.request.rider_id, ride.request.ride_id, most))
    return True


def _set_time(context: RideContext, pickup_at: int, asked_at: int) -> None:
    ride = context.ride
    ride.request = replace(ride.request, pickup_at=pickup_at)
    ride.deadline_at = ride.search_at = max(asked_at, pickup_at - to_ms(context.rules.schedule_lead_s))


def _wait(context: RideContext, kind: EventType, reason: str | None = None) -> None:
    """The ledger is told again before it can forget the ride, since readers rebuild their views from it."""
    ride = context.ride
    ride.state, ride.status = State.SCHEDULED, "scheduled"
    ride.retry_at = context.now_ms + to_ms(context.rules.ledger_retention_s / _REMINDERS_PER_RETENTION)
    context.emit(kind, reason)
