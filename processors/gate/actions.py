"""Passes each action to its ride, and each suspension or profile to its driver, with who sent it."""

from typing import get_args

from processors.kernel import received_ms
from processors.rules import CLOCKS_APART_MS
from processors.schema.commands import Action, NewRoute, Receipt, SetProfile, SetSuspension, command_record
from processors.schema.drivers import Profile, Registration, Suspension
from processors.schema.events import FareLine, Waypoint
from processors.schema.fields import ProfileVerb, SuspensionVerb
from processors.schema.inputs import (
    RawAction,
    actor_of,
    new_pickup_time,
    read_action,
    read_profile,
    read_suspension,
    verb_of,
)
from processors.schema.records import Incoming, InvalidRecordError, Outgoing


def route_action(record: Incoming, now_ms: int) -> list[Outgoing]:
    """Raises `InvalidRecordError`."""
    # Ride actions are by far the most common, so try them first. A suspension or a profile fails that check.
    try:
        raw = read_action(record.value)
    except InvalidRecordError:
        if (verb := verb_of(record.value)) in get_args(SuspensionVerb):
            return [command_record(_to_suspension(record, now_ms))]
        if verb in get_args(ProfileVerb):
            return [command_record(_to_profile(record, now_ms))]
        raise
    (role, actor_id), received_at = actor_of(raw), received_ms(record.time_ms, now_ms)
    action = Action(
        ride_id=raw["rideId"],
        verb=raw["action"],
        role=role,
        actor_id=actor_id,
        action_id=raw.get("actionId") or _position_of(record),
        received_at=received_at,
        driver_id=raw.get("driverId"),
        receipt=_receipt_of(raw),
        occurred_at=raw.get("occurredAt"),
        pickup_at=new_pickup_time(raw, received_at),
        cancel_reason=raw.get("cancelReason") if raw["action"] in ("cancel", "no_show") else None,
        record_time=None if raw.get("actionId") else record.time_ms,
        stop_index=raw.get("stopIndex") if raw["action"] == "reach_stop" else None,
        route=_route_of(raw) if raw["action"] == "reroute" else None,
        if_sequence=raw.get("ifSequence"),
    )
    return [command_record(action)]


def _route_of(raw: RawAction) -> NewRoute:
    latitude, longitude, stops = raw.get("dropoffLatitude"), raw.get("dropoffLongitude"), raw.get("stops")
    dropoff = None if latitude is None or longitude is None else (latitude, longitude)
    return NewRoute(
        dropoff, None if stops is None else [Waypoint(**stop) for stop in stops], raw.get("dropoffAddress")
    )


def _receipt_of(raw: RawAction) -> Receipt:
    if raw["action"] == "tip":
        # A rider has no say in the rest of the receipt.
        return Receipt(tip_cents=raw["tipCents"])
    lines = raw.get("fareLines") if raw["action"] == "complete" else None
    return Receipt(
        fare_cents=raw.get("fareCents"),
        tip_cents=raw.get("tipCents"),
        tolls_cents=raw.get("tollsCents"),
        trip_distance_m=raw.get("tripDistanceM"),
        passengers=raw.get("passengers"),
        payment_type=raw.get("paymentType"),
        fare_lines=[FareLine(**line) for line in lines] if lines else None,
    )


def _to_suspension(record: Incoming, now_ms: int) -> SetSuspension:
    raw, at = read_suspension(record.value), _said_at(record, now_ms)
    action_id = raw.get("actionId") or f"{_position_of(record)}@{at}"
    suspension = Suspension(raw["action"] == "suspend", raw["operatorId"], action_id, at)
    if suspension.is_on:
        suspension.reason, suspension.until = raw.get("reason"), raw.get("until")
    return SetSuspension(raw["driverId"], suspension)


def _to_profile(record: Incoming, now_ms: int) -> SetProfile:
    raw, at = read_profile(record.value), _said_at(record, now_ms)
    profile = Profile(raw.get("name"), raw.get("plate"), raw.get("vehicle"), raw.get("licensedUntil"))
    action_id = raw.get("actionId") or f"{_position_of(record)}@{at}"
    is_set = raw["action"] == "set_profile"
    return SetProfile(raw["driverId"], Registration(profile if is_set else None, action_id, at))


def _said_at(record: Incoming, now_ms: int) -> int:
    """Orders operators' changes to a driver, so a gate whose clock is slow must not move it.

    It is the record's time, even up to `CLOCKS_APART_MS` ahead of this gate. Beyond that it is the gate's.
    """
    at = received_ms(record.time_ms, latest_at := now_ms + CLOCKS_APART_MS)
    return now_ms if at == latest_at else at


def _position_of(record: Incoming) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"
