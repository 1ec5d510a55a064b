"""The steps from a request to its search: its policy, its booked time and its rider's limit."""

from msgspec.structs import asdict, replace

from processors.dispatcher.machine import Scope
from processors.dispatcher.ride import asking, hails, pricing, reservations, searching
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end_unmatched
from processors.dispatcher.ride.stages import Admitting, Looking, New, Scheduled, Searching, Stage
from processors.dispatcher.ride.state import Price, Ride, Timer
from processors.policy.policy import Locality
from processors.pricing import quote_ids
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
from processors.schema.local_rules import Terms
from processors.schema.requests import Request

_REMINDERS_PER_RETENTION = 3


def new_ride(first: Open | Proposal, scope: Scope) -> Ride:
    request, locality = first.request, scope.policy.at(first.request.pickup)
    if (request.city, request.zone) != (locality.city, locality.zone):
        request = replace(request, city=locality.city, zone=locality.zone)
    price = pricing.opening_price(locality, request)
    return Ride(request, first.partition, terms_of(request, locality), price, New())


def terms_of(request: Request, locality: Locality) -> Terms:
    terms = locality.terms
    if request.lead_s is not None:
        terms = terms | {"schedule_lead_s": request.lead_s}
    if request.hailed_driver_id and request.quote_id is None:
        terms = terms | {"fare_policy": "metered"}
    if request.shared:
        terms = terms | {"fare_policy": "upfront"}
    return terms


def begin(context: Context, stage: New, first: Open | Proposal) -> Stage:
    request, refusal = context.ride.request, _refusal(context, first)
    if request.hailed_driver_id and not refusal:
        return hails.begin(context)
    if request.pickup_at is not None and not refusal:
        search_at = _set_time(context, request.pickup_at, request.received_at)
        return _wait(context) if search_at > request.received_at else begin_booked_search(context)
    context.emit(stage, "requested")
    if refusal or (isinstance(first, Open) and first.overloaded):
        return end_unmatched(context, stage, refusal or "overloaded")
    looking = _look_until(context, request.received_at + to_ms(context.rules.search_timeout_s))
    if isinstance(looking, Looking):
        # A matcher reads the request itself, and has had the time that the gate kept the `Open` back.
        age_ms = max(0, context.now_ms - request.received_at)
        asking.await_answer(context, asking.ANSWER_WAIT_MS - min(age_ms, OPEN_DELAY_MS))
    return looking


def reschedule(context: Context, _: Scheduled, action: Action) -> None:
    assert action.pickup_at is not None
    price = pricing.moved_to(context.ride.price, max(action.pickup_at, action.received_at))
    context.ride.price = price
    search_at = _set_time(context, action.pickup_at, action.received_at)
    if search_at <= action.received_at and price.is_for_later:
        # A price for later has no surge. The search now begins at once, so the present surge must apply.
        context.ride.price = Price(price.quote, price.currency)
    _wait(context, "rescheduled")
    reservations.keep_up(context)


def refuse(context: Context, _: Stage, reason: str) -> None:
    context.reject(reason)


def remind(context: Context, _: Scheduled, __: Timeout) -> None:
    _wait(context, reason="reminder")


def begin_booked_search(context: Context, *_: object) -> Stage:
    ride = context.ride
    context.emit(Searching(), "requested")
    ride.searching_since = ride.search_at
    shortest_until = (ride.search_at or 0) + to_ms(context.rules.search_timeout_s)
    looking = _look_until(context, max(ride.request.pickup_at or 0, shortest_until))
    if isinstance(looking, Looking):
        asking.ask_matcher(context, looking)
    return looking


def take_riders_answer(context: Context, stage: Admitting, answer: RiderAnswer) -> Stage:
    if not answer.has_room:
        context.ride.is_counted = False
        return end_unmatched(context, stage, "rider_busy")
    admitted = Searching(**asdict(stage))
    return searching.use_candidates(context, admitted) if context.ride.searches else admitted


def take_late_answer(context: Context, _: Stage, answer: RiderAnswer) -> None:
    """In a rebalance the ride's `RemoveRide` can overtake its `AddRide`."""
    if answer.has_room and (rider_id := context.ride.request.rider_id):
        context.tell(RemoveRide(rider_id, answer.ride_id))


def _refusal(context: Context, first: Open | Proposal) -> str | None:
    """Why the ride cannot be served."""
    request = context.ride.request
    is_forbidden = request.zone and context.scope.policy.plan.zones[request.zone].policy == "no_pickup"
    # A hail has taken place, whether it was allowed or not.
    if is_forbidden and not request.hailed_driver_id:
        return "no_pickup_zone"
    if request.quote_id is not None and not _redeem_quote(context, request.quote_id, first):
        return "invalid_quote"
    return None


def _redeem_quote(context: Context, quote_id: str, first: Open | Proposal) -> bool:
    """Locks the ride's price, if the quote is valid and is for this ride."""
    ride, request = context.ride, context.ride.request
    subject = quote_ids.Subject(
        request.pickup,
        request.dropoff,
        request.product,
        request.rider_id,
        request.pickup_at,
        request.via,
        bool(request.shared),
    )
    asked_at = (isinstance(first, Open) and first.first_received_at) or request.received_at
    if redeemed := quote_ids.redeem(context.scope.quote_key, subject, quote_id, asked_at):
        ride.price = pricing.locked(ride.price, redeemed.quote)
        ride.price.is_for_later = redeemed.subject.pickup_at is not None
    return bool(redeemed)


def _look_until(context: Context, ends_at: int) -> Stage:
    ride = context.ride
    ride.timers[Timer.SEARCH_TIMEOUT] = ends_at
    if context.is_search_over:
        return end_unmatched(context, Searching(), "expired")
    if (most := context.rules.max_active_rides_per_rider) and ride.request.rider_id:
        ride.is_counted = True
        context.tell(AddRide(ride.request.rider_id, ride.request.ride_id, most))
        return Admitting()
    return Searching()


def _set_time(context: Context, pickup_at: int, asked_at: int) -> int:
    """Gives when the search begins."""
    ride, search_at = context.ride, max(asked_at, pickup_at - to_ms(context.rules.schedule_lead_s))
    ride.request = replace(ride.request, pickup_at=pickup_at)
    ride.timers[Timer.LEAD_BEGINS] = ride.search_at = search_at
    return search_at


def _wait(context: Context, kind: EventType = "scheduled", reason: str | None = None) -> Scheduled:
    """The ledger is told again before it can forget the ride, since readers rebuild their views from it."""
    context.set_timer(Timer.REMINDER, context.rules.ledger_retention_s / _REMINDERS_PER_RETENTION)
    context.emit(scheduled := Scheduled(), kind, reason)
    return scheduled
