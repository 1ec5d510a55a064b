"""Hexhail's own rides, as rows."""

from decimal import Decimal

import orjson

from hexhail.warehouse.amounts import as_stored
from hexhail.warehouse.streams.cities import Cities, Locale
from hexhail.warehouse.streams.trips import Row, to_trip
from processors.erasures import digest_of
from processors.pricing.currencies import in_major_units
from processors.pricing.earnings import Earning, earning_of
from processors.pricing.tariffs import straight_trip
from processors.schema.events import FINAL, FareLine, RideEvent, lines_of, total_cents
from processors.schema.records import InvalidRecordError

_LARGEST_FIGURE = 5 * 10**12
"""Five times what an action may state. A larger fare in yen could overflow the sum of fares per mile."""


def is_fee(event: RideEvent) -> bool:
    return event.fee_cents is not None


def read_ride(event: RideEvent, cities: Cities) -> tuple[Row, Row | None]:
    """Its row of `ods_rides`, and once it has earned, of `ods_trips`."""
    figures = event.fare_cents, event.tip_cents, event.tolls_cents, event.passengers, event.trip_distance_m
    if not all(0 <= (figure or 0) < _LARGEST_FIGURE for figure in figures):
        raise ValueError("a figure fits no column, and would fail its whole batch")
    (locale, area), received_at = cities.locate(event.h3_cell), event.received_at
    locale = cities.by_name.get(event.city or "", locale)
    asked_at, pickup_at = event.search_at or received_at, event.pickup_at
    # A ride's id can be used again after dedupe_window_s.
    trip_id = f"{event.ride_id}@{received_at}"
    ride = {
        "trip_id": trip_id,
        "rider_digest": event.rider_id and digest_of("rider", event.rider_id),
        "city": locale.city,
        "request_time": locale.at(asked_at).replace(tzinfo=None),
        "repeated_hour": bool(locale.at(asked_at).fold),
        "h3_area": area,
        "status": event.status,
        "matched": event.match_number > 0,
        "match_wait_s": event.matched_at and (event.matched_at - asked_at) / 1000,
        "pickup_wait_s": event.started_at and (event.started_at - max(asked_at, pickup_at or 0)) / 1000,
        "zone": event.zone,
        "booked_for": pickup_at and locale.at(pickup_at).replace(tzinfo=None),
        "is_demand": event.search_at is None
        or (event.status != "scheduled" and (event.ended_at or asked_at) >= asked_at),
    }
    if event.hailed_driver_id:
        # Its rider found the car in the street, so nobody asked Hexhail for one, and nobody waited.
        ride |= {"is_demand": False, "match_wait_s": None, "pickup_wait_s": None}
    if earning := earning_of(event):
        return ride, to_trip({"trip_id": trip_id} | _trip_fields(event, earning, locale), locale)
    return ride, None


def read_change_of_driver(event: RideEvent, trip_id: str) -> Row | None:
    """Its row of `ride_drivers`, if the event gives the ride a driver or may have taken one away."""
    has_driver = event.status not in (*FINAL, "requested", "scheduled")
    # A street hail has no `matched` event.
    gives_driver = event.type == "matched" or (event.type == "started" and bool(event.hailed_driver_id))
    if not gives_driver and (has_driver or not event.match_number):
        return None
    if not all(0 <= figure < 1 << 46 for figure in (event.sequence, event.at)):
        raise ValueError("a figure fits no column, and would fail its whole batch")
    driver_id = event.driver_id if has_driver else None
    return {"trip_id": trip_id, "sequence": event.sequence, "at_ms": event.at, "driver_id": driver_id}


def _trip_fields(event: RideEvent, earning: Earning, locale: Locale) -> Row:
    if event.ended_at is None:
        raise ValueError("a completed ride has no end")
    pickup, metres = (event.latitude, event.longitude), event.trip_distance_m
    via = [stop.point for stop in event.stops or ()]
    if is_fee(event):
        metres = 0
    elif metres is None:
        north, east = event.dropoff_latitude, event.dropoff_longitude
        dropoff = None if north is None or east is None else (north, east)
        metres, _ = straight_trip(pickup, dropoff, speed_kmh=1, via=via) or (0, 0)
    began_at, ended_at = event.started_at or event.matched_at or event.received_at, event.ended_at
    if is_fee(event):
        began_at = ended_at
    elif event.trip_duration_s is not None:
        # Both events may come at once, when a phone uploads a whole trip.
        began_at = min(began_at, ended_at - event.trip_duration_s * 1000)
        ended_at = began_at + event.trip_duration_s * 1000

    def amount(cents: int) -> Decimal:
        return as_stored(in_major_units(cents, earning.currency), earning.currency)

    return {
        "ride_id": event.ride_id,
        "metadata": None if event.metadata is None else orjson.dumps(event.metadata).decode(),
        "driver_id": event.driver_id,
        "rider_id": event.rider_id,
        "pickup_time": locale.at(began_at),
        "dropoff_time": locale.at(ended_at),
        "pickup_latitude": event.latitude,
        "pickup_longitude": event.longitude,
        "dropoff_latitude": event.dropoff_latitude,
        "dropoff_longitude": event.dropoff_longitude,
        "passenger_count": event.passengers,
        "distance_m": metres,
        "distance_source": _distance_source(event),
        "payment_type": event.payment_type,
        "fare_amount": amount(earning.fare_cents),
        "tip_amount": amount(earning.tip_cents),
        "tolls_amount": amount(earning.tolls_cents),
        "total_amount": amount(earning.total_cents),
        "fare_lines": [{"name": line.name, "amount": amount(line.cents)} for line in _fare_lines(event)],
        "currency": earning.currency,
        "is_hail": event.hailed_driver_id is not None,
        "stop_count": len(via),
        "is_shared": bool(event.shared),
    }


def _distance_source(event: RideEvent) -> str | None:
    if is_fee(event):
        return None
    if event.trip_distance_m is None:
        return None if event.dropoff_latitude is None else "estimate"
    # An event of an earlier release names no source, and has a distance only if `complete` gave one.
    return event.distance_source or "driver"


def _fare_lines(event: RideEvent) -> list[FareLine]:
    if is_fee(event) and event.fare_cents is not None and not event.fare_lines:
        return [FareLine("cancellation_fee", event.fare_cents)]
    lines = lines_of(event.fare_cents, event.fare_lines) or []
    if not all(abs(line.cents) < _LARGEST_FIGURE for line in lines):
        raise ValueError("a figure fits no column, and would fail its whole batch")
    if total_cents(lines) != (event.fare_cents or 0):
        raise InvalidRecordError("the fare lines do not add up to the fare")
    return lines
