"""Makes a ride again from what `ride-events` says of it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, cast

from msgspec.structs import fields, replace

from processors.dispatcher.ride import pricing
from processors.dispatcher.ride.bookings import LEFT_FOR_A_SOONER_DRIVER
from processors.dispatcher.ride.opening import terms_of
from processors.dispatcher.ride.pickups import is_watched_at_once
from processors.dispatcher.ride.stages import (
    AnyStage,
    Arrived,
    Assignment,
    Chain,
    Closed,
    Enroute,
    Fare,
    Matched,
    Next,
    Offered,
    Pooled,
    Scheduled,
    Searching,
    Settled,
    Started,
    Unsettled,
)
from processors.dispatcher.ride.state import (
    MAX_REMEMBERED_ACTIONS,
    Price,
    Reserved,
    Ride,
    Timer,
)
from processors.policy.policy import Policy
from processors.pricing.meter import Distance, Meter
from processors.pricing.tariffs import straight_trip
from processors.rules import Rules, to_ms
from processors.schema.commands import Candidate, Promise, Receipt
from processors.schema.events import FINAL, OFFER_ENDED, Outcome, RideEvent, lines_of
from processors.schema.marks import StatusMark
from processors.schema.requests import Request
from processors.schema.tariffs import Leg

_ENDS_RESERVATION_FOR_GOOD = "driver_cancelled", "redispatched"
"""After any other end of a reservation, the search may still find that driver."""


@dataclass(slots=True)
class Told:
    """What the ledger says of one ride."""

    last: RideEvent
    """The last event that was not a rejection."""
    entered_at: int
    """When the ride entered its present status."""
    sequence: int = 0
    action_ids: list[str] = field(default_factory=list)
    """All that the ledger answers. A ride itself keeps only the latest."""
    tried: list[tuple[str, bool]] = field(default_factory=list)
    """Each driver who lost the ride, and whether only because an offer ran out."""
    reserved: str | None = None
    """Once the lead has begun, events do not name the reserved driver."""
    approached_in: int = 0
    """The number of the last match that had its `approaching`."""
    has_had_complete: bool = False
    has_riders_tip: bool = False
    is_rerouted: bool = False

    def see(self, event: RideEvent) -> None:
        self.sequence = event.sequence
        if event.action_id:
            self.action_ids.append(event.action_id)
        if event.status != "requested" or event.type == "unreserved":
            self.reserved = event.driver_id if event.status == "scheduled" else None
        if event.type == "rejected":
            return
        self._note_lost_driver(event)
        self.last = event
        if event.type == event.status:
            self.entered_at = event.at
        if event.type == "approaching":
            self.approached_in = event.match_number
        self.has_had_complete |= event.action == "complete"
        self.has_riders_tip |= event.action == "tip"
        self.is_rerouted |= event.type == "rerouted"

    def _note_lost_driver(self, event: RideEvent) -> None:
        last = self.last
        if event.driver_id and event.type in OFFER_ENDED:
            self.tried.append((event.driver_id, event.type == "offer_expired"))
        elif last.driver_id and last.driver_id != event.driver_id and last.type not in OFFER_ENDED:
            was_reserved = last.status == "scheduled" and event.reason not in _ENDS_RESERVATION_FOR_GOOD
            if not (was_reserved or event.reason in LEFT_FOR_A_SOONER_DRIVER):
                self.tried.append((last.driver_id, False))


class Ledger:
    def __init__(self, policy: Policy, now_ms: int) -> None:
        self._policy, self._now_ms = policy, now_ms
        self.rides: dict[str, Told] = {}
        """Those that should not have been purged yet."""
        self.last_tokens: Counter[str] = Counter()
        """By driver."""

    def see(self, event: RideEvent) -> None:
        if (driver_id := event.driver_id) is not None:
            self.last_tokens[driver_id] = max(self.last_tokens[driver_id], event.driver_version or 0)
        known = self.rides.pop(event.ride_id, None) if event.sequence > 1 else None
        told = known or Told(event, event.at)
        told.see(event)
        window_ms = to_ms(self._policy.rules.dedupe_window_s)
        if told.last.status not in FINAL or self._now_ms - told.entered_at < window_ms:
            self.rides[event.ride_id] = told

    def to_ride(self, told: Told, has_pinged_on_trip: bool) -> Ride:
        """Its rules and tariff are today's, since the ledger has only the quote."""
        event = told.last
        request = Request(**{each.name: getattr(event, each.name) for each in fields(Request)})
        terms = terms_of(request, locality := self._policy.at(request.pickup))
        rules = self._policy.under(terms)
        price = _price_of(event, request, pricing.opening_price(locality, request), rules)
        partition = rules.partitioner().cell_to_partition(event.h3_cell, event.rider_id)
        stage, timers = _stage_of(told, _meter_of(event, has_pinged_on_trip), rules, self._now_ms)
        ride = Ride(request, partition, terms, price, stage, timers, sequence=told.sequence)
        ride.action_ids, ride.search_at = told.action_ids[-MAX_REMEMBERED_ACTIONS:], event.search_at
        ride.is_counted = bool(rules.max_active_rides_per_rider) and event.status != "scheduled"
        ride.is_counted &= request.hailed_driver_id is None
        ride.changed_in, ride.stop_times = event.sequence, [None] * event.stops_reached
        ride.searching_since = told.entered_at if event.status == "requested" else None
        if told.reserved:
            ride.reserved = Reserved(told.reserved, 0, None)
        ride.searches, ride.last_search, ride.matches = event.searches, event.last_search, event.match_number
        ride.is_rerouted = told.is_rerouted
        for driver_id, has_lapsed in told.tried:
            ride.note_tried(driver_id, has_lapsed)
        return ride


def _price_of(event: RideEvent, request: Request, opening: Price, rules: Rules) -> Price:
    """A ride with no tariff has no currency, so only its surge shows that its price was locked."""
    if event.currency is None and event.surge == 1:
        return opening
    if event.quoted_distance_m is not None and event.quoted_duration_s is not None:
        trip: Leg | None = event.quoted_distance_m, event.quoted_duration_s
    else:
        # The ride has no drop-off, or an earlier release wrote the event.
        trip = straight_trip(request.pickup, request.dropoff, rules.pickup_speed_kmh, request.via)
    quote = replace(opening.quote, surge=event.surge, trip=trip)
    is_for_later = event.status == "scheduled" and event.quote_id is not None and event.surge == 1
    return Price(quote, event.currency or opening.currency, True, event.quoted_lines, is_for_later)


def _stage_of(told: Told, meter: Meter, rules: Rules, now_ms: int) -> tuple[AnyStage, dict[Timer, int]]:
    event, assignment = told.last, _assignment_of(told.last)
    from_at = max(told.entered_at, event.pickup_at or 0)
    search_ends_at = from_at + to_ms(rules.search_timeout_s)
    if event.status == "scheduled":
        return Scheduled(), {Timer.LEAD_BEGINS: event.search_at or 0, Timer.REMINDER: now_ms}
    if event.status in FINAL:
        return _end_of(told, assignment, meter), {Timer.PURGE: told.entered_at + to_ms(rules.dedupe_window_s)}
    if assignment is None:
        return Searching(), {Timer.SEARCH_TIMEOUT: search_ends_at, Timer.ASK_AGAIN: now_ms}
    if expires_at := event.offer_expires_at:
        return Offered(assignment, expires_at, search_ends_at), {Timer.OFFER_TIMEOUT: expires_at}
    assignment.has_approached = told.approached_in == event.match_number
    if event.status == "started":
        return Started(assignment, meter), {Timer.TRIP_TIMEOUT: told.entered_at + to_ms(rules.trip_timeout_s)}
    timers = {Timer.PICKUP_TIMEOUT: from_at + to_ms(rules.pickup_timeout_s)}
    if assignment.chain and not assignment.is_in_hand:
        timers[Timer.OVERRUN] = max(assignment.chain.expected_free_at, now_ms + 1000)
        return Next(assignment), timers
    if event.status == "arrived":
        return Arrived(assignment, meter), timers
    if is_watched_at_once(assignment, rules):
        timers[Timer.ROLL_CALL] = now_ms + to_ms(rules.silence_limit_s)
    if event.status == "matched":
        return Matched(assignment, meter, heard_at=now_ms), timers
    due_at = timers[Timer.PICKUP_TIMEOUT] if event.eta_s is None else told.entered_at + to_ms(event.eta_s)
    return Enroute(assignment, meter, heard_at=now_ms, excused_until=due_at), timers


def _assignment_of(event: RideEvent) -> Assignment | None:
    if event.driver_id is None or event.driver_version is None or event.type in OFFER_ENDED:
        return None
    place = event.driver_latitude, event.driver_longitude, event.distance_m, event.eta_s
    found_at, source = event.matched_at or event.at, event.eta_source or "straight_line"
    driver = Candidate(event.driver_id, found_at, *place, source)
    assignment = Assignment(
        driver, event.driver_version, matched_at=event.matched_at, profile=event.driver_profile
    )
    if event.promised_pickup_at and event.promised_dropoff_at:
        driver.promise = Promise(
            event.promised_pickup_at, event.promised_dropoff_at, found_at + to_ms(event.eta_s or 0)
        )
        driver.dropoff_eta_s = event.dropoff_eta_s
    if event.shared_seats is not None:
        assignment.pooled = Pooled(event.shared_seats, event.stop_order or [])
    if event.after_ride_id is not None:
        # No event says when a chained ride is in hand, so the driver's machine will be asked.
        ended_at = None if event.may_be_next else 0
        assignment.chain = Chain(event.after_ride_id, event.at + to_ms(event.eta_s or 0), ended_at)
    return assignment


def _meter_of(event: RideEvent, has_pinged_on_trip: bool) -> Meter:
    waiting_since = event.arrived_at and max(event.arrived_at, event.pickup_at or 0)
    boarded_at = event.matched_at if event.hailed_driver_id else event.started_at
    meter = Meter([], event.arrived_at, waiting_since, event.started_at, boarded_at)
    if event.trip_distance_m is not None and event.distance_source in ("pings", "estimate"):
        meter.distance = Distance(round(event.trip_distance_m), event.distance_source)
    meter.trip_ms, meter.route = event.trip_duration_s and event.trip_duration_s * 1000, event.route
    was_started_by_ping = event.type == "started" and event.action is None and not event.hailed_driver_id
    if event.status == "started" and event.started_at and (was_started_by_ping or has_pinged_on_trip):
        meter.marks = [StatusMark(event.started_at, 0, "ON_TRIP")]
    return meter


def _end_of(told: Told, assignment: Assignment | None, meter: Meter) -> Unsettled | Settled | Closed:
    event = told.last
    outcome = cast(Outcome, event.status)
    may_be_timeout = not event.fee_cents and event.reason in (None, "pickup_timeout", "trip_timeout")
    kind: type[Unsettled | Settled | Closed] = Closed
    if outcome == "completed" or (outcome == "cancelled" and may_be_timeout):
        is_settled = told.has_had_complete or event.fare_source in ("driver", "operator")
        kind = Settled if is_settled else Unsettled
    receipt = Receipt(**{each.name: getattr(event, each.name) for each in fields(Receipt)})
    if event.fare_source not in ("driver", "operator"):
        receipt.fare_cents = receipt.fare_lines = None
    if meter.distance:
        receipt.trip_distance_m = None
    given_by: Literal["driver", "operator"] = "operator" if event.fare_source == "operator" else "driver"
    bill = receipt, given_by, event.fee_cents, event.cancel_reason
    ended = kind(outcome, event.ended_at or event.at, assignment, meter, *bill, attention=event.attention)
    ended.has_riders_tip = told.has_riders_tip
    if (lines := lines_of(event.fare_cents, event.fare_lines)) and event.fare_source:
        ended.fare = Fare(lines, event.fare_source)
    elif outcome == "completed" and not event.attention:
        # It has no fare, and today's tariff must not give it one.
        ended.attention, ended.is_checked = "never_at_pickup", True
    return ended
