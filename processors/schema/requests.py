"""A valid request, as the gate passes it on."""

from typing import Any

from partitioners.cells import CELL_RESOLUTION, Point, cell_to_resolution, is_cell
from processors.schema.events import Waypoint
from processors.schema.fields import LONGEST_LEAD_S, MAX_STOPS, check_passable
from processors.schema.records import InvalidRecordError
from processors.schema.wire import Part, RecordCodec

_LATEST_MS = 1 << 62


def is_position(point: Point) -> bool:
    return abs(point[0]) <= 90 and abs(point[1]) <= 180


class Request(Part, omit_defaults=True):
    """A value of `enriched-rider-requests`. `RideEvent` has each of its fields too."""

    ride_id: str
    rider_id: str | None
    """Only a street hail may have none."""
    request_id: str | None
    product: str
    latitude: float
    longitude: float
    h3_cell: int
    h3_key: str
    dropoff_latitude: float | None
    dropoff_longitude: float | None
    requested_at: int
    received_at: int
    metadata: dict[str, Any] | None
    city: str | None = None
    zone: str | None = None
    pickup_at: int | None = None
    requires: list[str] | None = None
    min_seats: int | None = None
    excluded_driver_ids: list[str] | None = None
    quote_id: str | None = None
    booked_by: str | None = None
    stops: list[Waypoint] | None = None
    lead_s: float | None = None
    hailed_driver_id: str | None = None
    shared: bool | None = None
    passengers: int | None = None
    pickup_address: str | None = None
    dropoff_address: str | None = None
    note: str | None = None
    hailed_at: int | None = None

    @property
    def pickup(self) -> Point:
        return self.latitude, self.longitude

    @property
    def party(self) -> int:
        return self.passengers or 1

    @property
    def seats_needed(self) -> int:
        return max(self.min_seats or 0, self.passengers or 0)

    @property
    def needs(self) -> tuple[list[str], int] | None:
        is_choosy = self.requires or self.min_seats or self.passengers
        return (self.requires or [], self.seats_needed) if is_choosy else None

    @property
    def dropoff(self) -> Point | None:
        if self.dropoff_latitude is None or self.dropoff_longitude is None:
            return None
        return self.dropoff_latitude, self.dropoff_longitude

    @property
    def via(self) -> list[Point]:
        return [each.point for each in self.stops] if self.stops else []

    def check(self) -> None:
        """Raises `InvalidRecordError` for a request that no gate could have written.

        Without this check, such a request would crash a stage each time that the stage read it.
        """
        if not (is_position(self.pickup) and is_position(self.dropoff or (0, 0))):
            raise InvalidRecordError("the pickup or the drop-off is not a position")
        if self.stops and not (len(self.stops) <= MAX_STOPS and all(map(is_position, self.via))):
            raise InvalidRecordError(f"stops are not up to {MAX_STOPS} positions")
        if self.shared and (self.stops or self.dropoff is None):
            raise InvalidRecordError("a shared ride has stops, or no drop-off")
        if not 0 <= (self.passengers or 0) < _LATEST_MS:
            raise InvalidRecordError("passengers is out of range")
        if not 0 <= (self.lead_s or 0) <= LONGEST_LEAD_S:
            raise InvalidRecordError("leadS is out of range")
        if not (0 <= self.received_at < _LATEST_MS and abs(self.requested_at) < _LATEST_MS):
            raise InvalidRecordError("receivedAt or requestedAt is not a time")
        if not (0 <= (self.pickup_at or 0) < _LATEST_MS and 0 <= (self.min_seats or 0) < _LATEST_MS):
            raise InvalidRecordError("pickupAt or minSeats is out of range")
        if not (is_cell(self.h3_cell) and cell_to_resolution(self.h3_cell) == CELL_RESOLUTION):
            raise InvalidRecordError(f"h3Cell {self.h3_cell} is not a pickup's cell")
        if self.metadata:
            try:
                check_passable(self.metadata, 1)
            except ValueError as error:
                raise InvalidRecordError(f"metadata {error}") from None


REQUEST = RecordCodec[Request](Request)
