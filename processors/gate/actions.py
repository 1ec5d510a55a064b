"""Passes each action to its ride, and each suspension to its driver, with who sent it."""

from processors.kernel import received_ms
from processors.schema.commands import Action, Receipt, SetSuspension, command_record
from processors.schema.drivers import Suspension
from processors.schema.events import Role
from processors.schema.inputs import RawAction, check_pickup_at, is_suspension, read_action, read_suspension
from processors.schema.records import Incoming, InvalidRecordError, Outgoing


def actor_of(raw: RawAction) -> tuple[Role, str]:
    rider_id, driver_id = raw.get("riderId"), raw.get("driverId")
    if raw["action"] == "assign" and not driver_id:
        raise InvalidRecordError("driverId is missing: assign needs the driver to claim")
    if operator_id := raw.get("operatorId"):
        return "operator", operator_id
    if rider_id and driver_id and raw["action"] == "cancel":
        raise InvalidRecordError("cancel has both riderId and driverId: give only that of who cancels")
    if driver_id:
        return "driver", driver_id
    if rider_id:
        return "rider", rider_id
    raise InvalidRecordError("driverId, riderId or operatorId is missing")


def new_pickup_time(raw: RawAction, received_at: int) -> int | None:
    if raw["action"] != "reschedule":
        return None
    if (pickup_at := raw.get("pickupAt")) is None:
        raise InvalidRecordError("pickupAt is missing: reschedule needs the new time")
    check_pickup_at(pickup_at, received_at)
    return pickup_at


def route_action(record: Incoming, now_ms: int) -> list[Outgoing]:
    """Raises `InvalidRecordError`."""
    try:
        raw = read_action(record.value)
    except InvalidRecordError:
        if not is_suspension(record.value):
            raise
        return [command_record(_to_suspension(record, now_ms))]
    (role, actor_id), received_at = actor_of(raw), received_ms(record.time_ms, now_ms)
    receipt = Receipt(
        fare_cents=raw.get("fareCents"),
        tip_cents=raw.get("tipCents"),
        tolls_cents=raw.get("tollsCents"),
        trip_distance_m=raw.get("tripDistanceM"),
        passengers=raw.get("passengers"),
        payment_type=raw.get("paymentType"),
    )
    action = Action(
        ride_id=raw["rideId"],
        verb=raw["action"],
        role=role,
        actor_id=actor_id,
        action_id=raw.get("actionId") or _position_of(record),
        received_at=received_at,
        driver_id=raw.get("driverId"),
        receipt=receipt,
        occurred_at=raw.get("occurredAt"),
        pickup_at=new_pickup_time(raw, received_at),
        cancel_reason=raw.get("cancelReason") if raw["action"] in ("cancel", "no_show") else None,
        record_time=None if raw.get("actionId") else record.time_ms,
    )
    return [command_record(action)]


def _to_suspension(record: Incoming, now_ms: int) -> SetSuspension:
    raw, at = read_suspension(record.value), received_ms(record.time_ms, now_ms)
    action_id = raw.get("actionId") or f"{_position_of(record)}@{at}"
    return SetSuspension(
        raw["driverId"], Suspension(raw["action"] == "suspend", raw["operatorId"], action_id, at)
    )


def _position_of(record: Incoming) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"
