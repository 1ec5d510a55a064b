"""Answers a claim, whatever its purpose: with a booking, a reservation, or the reason for neither."""

from processors import plans, sharing
from processors.dispatcher.driver import pooling, queues
from processors.dispatcher.machine import Scope
from processors.schema.commands import Claim, Grant, Refusal, Retell, Wanted
from processors.schema.drivers import (
    MAX_RESERVATIONS,
    Booking,
    Driver,
    Hindrance,
    Reservation,
    Share,
    Slot,
    Stop,
)

_Refused = tuple[Hindrance, Reservation | None]


def answer(driver: Driver, claim: Claim, scope: Scope) -> None:
    """A queue hears before the ride does, so that it does not call the same driver again."""
    wanted, calling = claim.wanted, [claim.called.zone] if claim.called else []
    names = wanted.ride_id, driver.driver_id, wanted.claim_number
    for zone in calling:
        queues.enlist(driver, zone, scope)
    stops = _stops_with(driver, claim, scope.now_ms)
    if wanted.slot:
        refused = _refuse_slot(driver, wanted, wanted.slot, scope)
    else:
        refused = _refuse(driver, claim, stops is not None, scope)
    if refused:
        reason, in_the_way = refused
        queues.tell(driver, calling, scope)
        scope.commands.append(Refusal(*names, reason, in_the_way.ride_id if in_the_way else None))
        return
    driver.revision += 1
    if wanted.slot:
        # A ride that has moved claims again, and its new time replaces the old.
        kept = [each for each in driver.reservations if each.ride_id != wanted.ride_id]
        kept.append(Reservation(wanted.ride_id, wanted.claim_number, wanted.slot))
        driver.reservations = sorted(kept, key=lambda each: each.slot.pickup_at)
        scope.commands.append(Grant(*names, 0))
        return
    driver.last_token += 1
    grant = Grant(
        *names, driver.last_token, claim.called, None, driver.profile.public if driver.profile else None
    )
    if claim.placement:
        grant.share = Share(wanted.party, claim.placement.seats)
        grant.stop_order = [each.ride_id for each in stops or ()]
    elif driver.bookings:
        grant.after_ride_id = driver.bookings[-1].ride_id
    if not wanted.is_shadow:
        _book(driver, claim, stops or [], grant, scope)
    queues.tell(driver, driver.queues, scope)
    scope.commands.append(grant)
    if not wanted.stops:
        scope.commands.append(Retell(wanted.ride_id))


def _book(driver: Driver, claim: Claim, stops: list[Stop], grant: Grant, scope: Scope) -> None:
    wanted = claim.wanted
    booking = Booking(
        wanted.ride_id, grant.token, wanted.state, wanted.watch, claim.found_at, share=grant.share
    )
    driver.bookings.append(booking)
    driver.stops = stops
    if claim.placement:
        driver.set_out = claim.placement.set_out
        pooling.tell_times(driver, driver.bookings[:-1], scope)


def _stops_with(driver: Driver, claim: Claim, now_ms: int) -> list[Stop] | None:
    """The plan's stops with the claim's among them. None if they do not fit."""
    wanted, placement = claim.wanted, claim.placement
    has_ride = any(each.ride_id == wanted.ride_id for each in driver.bookings)
    if has_ride or not driver.can_take(claim.seen_revision, placement is not None):
        return None
    if placement:
        return sharing.placed(driver, wanted.stops, wanted.party, placement, now_ms)
    return driver.stops + (wanted.stops[1:] if wanted.state == "aboard" else wanted.stops)


def _refuse(driver: Driver, claim: Claim, fits: bool, scope: Scope) -> _Refused | None:
    wanted = claim.wanted
    if driver.is_suspended:
        return "driver_suspended", None
    locality = scope.policy.city_at(wanted.stops[0].point) if wanted.stops else None
    if locality and not (wanted.is_test or plans.is_licensed(driver.profile, locality, scope.now_ms)):
        return "driver_unlicensed", None
    if not fits:
        return "driver_busy", None
    # A rider who has hailed the car is in it already, so a refusal would protect no reservation.
    if not (locality and driver.reservations) or wanted.state == "aboard":
        return None
    job = plans.Job(wanted.stops, wanted.pickup_at)
    endangered = plans.endangered_by(driver, job, claim.eta_s, locality.rules, scope.now_ms)
    return ("driver_reserved", endangered) if endangered else None


def _refuse_slot(driver: Driver, wanted: Wanted, slot: Slot, scope: Scope) -> _Refused | None:
    locality = scope.policy.city_at(slot.pickup)
    if plans.is_suspended_for(driver, slot.search_at):
        return "driver_suspended", None
    if not (wanted.is_test or plans.is_licensed(driver.profile, locality, slot.pickup_at)):
        return "driver_unlicensed", None
    if conflict := plans.conflict_with(driver, wanted.ride_id, slot, locality.rules):
        return "reservation_conflict", conflict
    others = sum(each.ride_id != wanted.ride_id for each in driver.reservations)
    return ("too_many_reservations", None) if others >= MAX_RESERVATIONS else None
