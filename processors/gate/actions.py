"""Passes each action to its ride, and each suspension to its driver, with who sent it."""

from processors.kernel import received_ms
from processors.schema.commands import Action, Receipt, SetSuspension, command_record
from processors.schema.drivers import Suspension
from processors.schema.events import FareLine
from processors.schema.inputs import (
    RawAction,
    actor_of,
    is_suspension,
    new_pickup_time,
    read_action,
    read_suspension,
)
from processors.schema.records import Incoming, InvalidRecordError, Outgoing


def route_action(record: Incoming, now_ms: int) -> list[Outgoing]:
    """Raises `InvalidRecordError`."""
    try:
        raw = read_action(record.value)
    except InvalidRecordError:
        if not is_suspension(record.value):
            raise
        return [command_record(_to_suspension(record, now_ms))]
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
    )
    return [command_record(action)]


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
    raw, at = read_suspension(record.value), received_ms(record.time_ms, now_ms)
    action_id = raw.get("actionId") or f"{_position_of(record)}@{at}"
    return SetSuspension(
        raw["driverId"], Suspension(raw["action"] == "suspend", raw["operatorId"], action_id, at)
    )


def _position_of(record: Incoming) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"
