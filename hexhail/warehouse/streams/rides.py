"""Hexhail's own rides, as rows."""

from decimal import Decimal
from typing import Annotated, TypedDict

from msgspec import Meta, convert

from hexhail.trips.columns import LARGEST_AMOUNT
from hexhail.warehouse.streams.cities import Cities
from hexhail.warehouse.streams.trips import METRES_PER_MILE, Row, to_trip
from processors.fares import straight_trip

_Amount = Annotated[int, Meta(ge=0, lt=LARGEST_AMOUNT * 100)] | None


class _Event(TypedDict):
    """Checked here, since one value of a wrong type would fail its whole batch."""

    rideId: str
    riderId: str
    driverId: str | None
    status: str
    matchNumber: int
    latitude: float
    longitude: float
    h3Cell: int
    dropoffLatitude: float | None
    dropoffLongitude: float | None
    receivedAt: int
    matchedAt: int | None
    startedAt: int | None
    endedAt: int | None
    fareCents: _Amount
    tipCents: _Amount
    tollsCents: _Amount
    passengers: _Amount
    tripDistanceM: Annotated[float, Meta(ge=0, lt=LARGEST_AMOUNT * 100)] | None
    paymentType: str | None
    currency: str | None


def read_ride(given: object, cities: Cities) -> tuple[Row, Row | None]:
    """Its row of `ods_rides`, and once it is completed, of `ods_trips`."""
    event: Row = dict(convert(given, _Event))
    (locale, area), received_at = cities.locate(event["h3Cell"]), event["receivedAt"]
    # A ride's id can be used again after dedupe_window_s.
    trip_id = f"{event['rideId']}@{received_at}"
    ride = {
        "trip_id": trip_id,
        "city": locale.city,
        "request_time": locale.at(received_at).replace(tzinfo=None),
        "h3_area": area,
        "status": event["status"],
        "matched": event["matchNumber"] > 0,
        "match_wait_s": event["matchedAt"] and (event["matchedAt"] - received_at) / 1000,
        "pickup_wait_s": event["startedAt"] and (event["startedAt"] - received_at) / 1000,
    }
    if event["status"] != "completed":
        return ride, None
    pickup = event["latitude"], event["longitude"]
    dropoff = (
        None if event["dropoffLatitude"] is None else (event["dropoffLatitude"], event["dropoffLongitude"])
    )
    metres = event["tripDistanceM"]
    if metres is None:
        metres, _ = straight_trip(pickup, dropoff, speed_kmh=1) or (0, 0)
    fare, tip, tolls = (Decimal(event[name] or 0) / 100 for name in ("fareCents", "tipCents", "tollsCents"))
    fields = {
        "trip_id": trip_id,
        "driver_id": event["driverId"],
        "rider_id": event["riderId"],
        "pickup_time": locale.at(event["startedAt"] or event["matchedAt"] or received_at),
        "dropoff_time": locale.at(event["endedAt"]),
        "pickup_latitude": pickup[0],
        "pickup_longitude": pickup[1],
        "dropoff_latitude": event["dropoffLatitude"],
        "dropoff_longitude": event["dropoffLongitude"],
        "passenger_count": event["passengers"],
        "trip_distance": metres / METRES_PER_MILE,
        "payment_type": event["paymentType"],
        "fare_amount": fare,
        "tip_amount": tip,
        "tolls_amount": tolls,
        "total_amount": fare + tip + tolls,
        "currency": event["currency"],
    }
    return ride, to_trip(fields, locale)
