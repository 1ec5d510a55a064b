"""A ride's id follows from its request, so the gate and the API give a repeated request the same one."""

import uuid

import orjson

from processors.schema.inputs import RawRequest
from processors.schema.records import Incoming

# Part of the stored format: with another namespace, a repeat across an upgrade would be a second ride.
_RIDE_NAMESPACE = uuid.UUID("6c0f1a52-93d4-4b7e-8a55-2f6e0d7c41b9")


def derived_id(*identity: object) -> str:
    return str(uuid.uuid5(_RIDE_NAMESPACE, orjson.dumps(identity).decode()))


def stated_ride_id(raw: RawRequest) -> str | None:
    """None if the request has no field that sets it apart from the rider's other requests."""
    if given := raw.get("rideId"):
        return given
    # A driver's ids for hails must not meet those of a rider with the same name.
    sender = ["hail", driver_id] if (driver_id := raw.get("hailedDriverId")) else raw.get("riderId")
    if request_id := raw.get("requestId"):
        return derived_id("request", sender, request_id)
    if requested_at := raw.get("requestedAt"):
        return derived_id("time", sender, requested_at)
    return None


def ride_id_of(raw: RawRequest, record: Incoming) -> str:
    """A request that states no id is named after its record."""
    position = record.topic, record.partition, record.offset, record.time_ms
    return stated_ride_id(raw) or derived_id("record", *position)
