"""Gives each request its ride id and cell, and sends it to both the matcher and the dispatcher."""

from partitioners.cells import point_to_cell
from processors.kernel import received_ms
from processors.published import Published
from processors.schema.commands import Open, command_record
from processors.schema.events import Waypoint
from processors.schema.inputs import DEFAULT_PRODUCT, check_request_times, read_request
from processors.schema.records import SHED_HEADER, Incoming, Outgoing
from processors.schema.requests import REQUEST, Request
from processors.schema.ride_ids import ride_id_of
from processors.schema.topics import ENRICHED_REQUESTS

_HAIL_HEADER = ("hail", b"1")


def is_hail(enriched: Outgoing) -> bool:
    """No proposal will open its ride, so its `Open` must not wait."""
    return _HAIL_HEADER in enriched.headers


def route_request(
    record: Incoming, published: Published, now_ms: int, is_admitted: bool = True
) -> list[Outgoing]:
    """The `Open`, and then the enriched request. Raises `InvalidRecordError`."""
    raw = read_request(record.value)
    received_at = received_ms(record.time_ms, now_ms)
    check_request_times(raw, received_at)
    pickup = raw["latitude"], raw["longitude"]
    cell, locality = point_to_cell(*pickup), published.policy.at(pickup)
    request = Request(
        ride_id=ride_id_of(raw, record),
        rider_id=raw.get("riderId"),
        request_id=raw.get("requestId"),
        product=raw.get("product") or DEFAULT_PRODUCT,
        latitude=raw["latitude"],
        longitude=raw["longitude"],
        h3_cell=cell,
        h3_key=str(cell),
        dropoff_latitude=raw.get("dropoffLatitude"),
        dropoff_longitude=raw.get("dropoffLongitude"),
        requested_at=raw.get("requestedAt") or received_at,
        received_at=received_at,
        metadata=raw.get("metadata"),
        city=locality.city,
        zone=locality.zone,
        pickup_at=raw.get("pickupAt"),
        requires=raw.get("requires") or None,
        min_seats=raw.get("minSeats") or None,
        excluded_driver_ids=raw.get("excludedDriverIds") or None,
        quote_id=raw.get("quoteId"),
        booked_by=raw.get("bookedBy"),
        stops=[Waypoint(**stop) for stop in stops] if (stops := raw.get("stops")) else None,
        lead_s=raw.get("leadS"),
        hailed_driver_id=raw.get("hailedDriverId"),
        hailed_at=raw.get("hailedAt"),
        shared=raw.get("shared") or None,
        passengers=raw.get("passengers") or None,
        pickup_address=raw.get("pickupAddress"),
        dropoff_address=raw.get("dropoffAddress"),
        note=raw.get("note"),
    )
    partition = published.partitioner(now_ms).cell_to_partition(cell, request.rider_id)
    source = [("source", b"%d:%d" % (record.partition, record.offset))]
    if request.hailed_driver_id:
        # The rider is in the car, so shedding would only lose the fare.
        is_admitted, source = True, [*source, _HAIL_HEADER]
    headers = source if is_admitted else [*source, SHED_HEADER]
    return [
        command_record(Open(request.ride_id, request, partition, overloaded=not is_admitted)),
        Outgoing(ENRICHED_REQUESTS, request.h3_key.encode(), REQUEST.encode(request), partition, headers),
    ]
