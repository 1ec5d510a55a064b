"""The Rust kernel, built from `kernel/`. A reader raises `ValueError` with a reason for the sender."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias, final, type_check_only

from partitioners.cells import Point
from partitioners.regions import Partitioner
from processors.schema.fields import Status

__all__ = [
    "Boundaries",
    "DriverIndex",
    "Found",
    "HoldingArea",
    "PingRouter",
    "canonical_ping",
    "nearest_places",
    "read_product",
    "read_time_ms",
    "received_ms",
    "unframed",
]

_Refused: TypeAlias = list[tuple[int, str]]
"""Positions in a batch, with reasons."""

_Mark: TypeAlias = tuple[int, int, Status, int]
"""The fields of a `StatusMark`."""

_Rings: TypeAlias = Sequence[Sequence[Sequence[float]]]
"""The closed rings of all parts and holes of one shape. A corner is a longitude and a latitude."""

_Needs: TypeAlias = tuple[Sequence[str], int]
"""The attributes that a car must have, and its fewest seats."""

def canonical_ping(value: bytes | None) -> bytes:
    """A value of `driver-events` in its canonical spelling. It may lack a position."""

def unframed(value: bytes | None) -> bytes:
    """The JSON in the value of a user's record, if that is within the limit on size."""

def read_time_ms(json: bytes) -> int | None:
    """None for a time that was never set."""

def received_ms(record_ms: int, now_ms: int) -> int:
    """A Kafka record's time, which may be in seconds. One that is missing or ahead is now."""

def read_product(json: bytes) -> str: ...

@final
class Boundaries:
    def __new__(cls, shapes: Sequence[_Rings]) -> Boundaries: ...
    def holding(self, point: Point) -> int | None:
        """The number of the first shape that holds the point, its edges included."""

@final
class HoldingArea:
    def __new__(cls, rings: _Rings, centre: Point, radius_m: float) -> HoldingArea:
        """The centre and the radius are those of a disc around the rings."""

@final
class PingRouter:
    """Re-keys pings by cell, keeps each driver's in order, and picks the partitions that must see each."""

    def __new__(
        cls, partitions: int, ttl_ms: int, max_accuracy_m: float, default_product: str
    ) -> PingRouter: ...
    def route(
        self, values: list[bytes | None], times_ms: Sequence[int], now_ms: int, partitioner: Partitioner
    ) -> tuple[
        dict[tuple[int, bool], tuple[list[bytes | None], list[bytes]]], list[tuple[str, _Mark]], _Refused
    ]:
        """Gives keys and values for `driver-locations`, by partition and whether they are halo copies; and
        the statuses from phones' buffers, by driver: each that was overtaken, and each change."""

    def set_zones(self, zones: Sequence[tuple[_Rings, int, int]]) -> None:
        """Each has its area, the silence that ends a visit, and the period of its reports, in ms."""

    def take_sightings(
        self, now_ms: int
    ) -> list[tuple[int, str, tuple[int, int, int, int, bool | None], bytes]]:
        """The pings that entered, left or changed in a zone, and once a period each driver's newest there.

        Each comes with the zone's number, the driver, and the other fields of a `Sighting`.
        """

    @property
    def has_visits(self) -> bool:
        """Whether it follows a driver in any zone."""

    def take_counts(self) -> dict[str, int]:
        """Since the last call."""

    @property
    def recent_drivers(self) -> int:
        """How many have pinged since `forget`."""

    def forget(self) -> None:
        """Drops the drivers who have not pinged since the last call."""

@type_check_only
class _CellStore(Protocol):
    def write(self, changes: Mapping[bytes, bool]) -> None: ...
    def scan(self, prefix: bytes) -> Iterable[bytes]: ...

@final
class Found:
    """A driver who can take a ride, at the last position."""

    @property
    def metres(self) -> float:
        """The whole way: for a driver on a trip, by its drop-off."""

    @property
    def left_m(self) -> float | None:
        """To that drop-off. None for a driver who is free now."""

    @property
    def origin(self) -> tuple[float, float, float]:
        """Where the driver will set off for the pickup, and the heading there or else -1."""

    @property
    def driver_id(self) -> str: ...
    @property
    def latitude(self) -> float: ...
    @property
    def longitude(self) -> float: ...
    @property
    def ping_at(self) -> int: ...
    @property
    def heading(self) -> float | None: ...

@final
class DriverIndex:
    """Where each driver last was, who is held, and which rides wait for a driver to turn up."""

    def __new__(cls, store: _CellStore | None, test_products: Sequence[str]) -> DriverIndex:
        """The store is the table of who is in which cell. Without one, that table is in memory too."""

    def __len__(self) -> int: ...
    def set_time(self, now_ms: int) -> None:
        """Call before `update` and `sweep`, so that pings that are dated ahead cannot hide later ones."""

    def update(self, values: list[bytes | None]) -> tuple[list[tuple[int, str, _Mark]], _Refused]:
        """Takes values of `driver-locations`. Gives the pings that holds watch for, even outdated ones, and
        those that change a watched driver's status: each one's position in the batch, driver and status."""

    def sweep(self, fresh_since_ms: int, most: int) -> bool:
        """Looks at the next `most` drivers and removes the expired. Whether that ended a pass over all."""

    def hold(
        self, driver_id: str, watched: Sequence[Status], trip_end: tuple[Point, float] | None = None
    ) -> None:
        """With a drop-off and metres, a search that `chains` finds the driver once that near it."""

    def suspend(self, driver_id: str) -> None:
        """Until a `hold` or a `release`, searches neither find nor count the driver."""

    def release(self, driver_id: str) -> None: ...
    def last_status(self, driver_id: str) -> _Mark | None:
        """Of the driver's newest ping."""

    def last_online_at(self, driver_id: str) -> int | None:
        """When the driver's newest ping was sent, by the stages' clocks. None if it says `OFFLINE`."""

    @property
    def newest_ping_at(self) -> int:
        """Of any driver. 0 before the first."""

    def nearest(
        self,
        point: Point,
        product: str | None,
        radius_m: float,
        most: int,
        fresh_since_ms: int,
        excluded: Container[str] | None = None,
        reserved: Container[str] | None = None,
        needs: _Needs | None = None,
        chains: bool = False,
    ) -> tuple[list[Found], tuple[int, int, int, int]]:
        """The nearest free drivers, and how many it passed over as busy, stale, unfit and excluded.

        With no product, any but a test product will do. The reserved rank after all others.
        """

    def way_of(self, driver_id: str, dropoff: Point | None, pickup: Point) -> Found | None:
        """One driver's way to a pickup, held or not. None if the driver is offline or forgotten."""

    def free_by_area(self, product: str, fresh_since_ms: int, bound_for: dict[str, int]) -> dict[int, int]:
        """How many free drivers each area has. One who is `bound_for` an area counts there."""

    def supply(
        self,
        pickup: Point,
        radius_m: float,
        holding_area: HoldingArea | None,
        fresh_since_ms: int,
        enough: int | None = None,
    ) -> int:
        """The free drivers in the radius or the holding area, up to `enough`, without test products."""

    def wait(
        self,
        ride_id: str,
        point: Point,
        product: str,
        radius_m: float,
        excluded: Sequence[str],
        handicap_m: float,
        needs: _Needs | None,
        chains: bool = False,
    ) -> None:
        """Puts a ride on the waitlist. A driver wakes the one with the least sum of distance and handicap."""

    def stop_waiting(self, ride_id: str) -> None: ...
    def offer_to_waitlist(self, driver_id: str) -> None:
        """Has the waitlist look at the driver again, as it does after each ping and release."""

    def wake(self, fresh_since_ms: int, reserved: Container[str]) -> tuple[str, str] | None:
        """Takes a ride for which a driver has turned up off the waitlist, and gives it with that driver."""

@type_check_only
class _PlaceScanner(Protocol):
    def may_hold_places(self, block: int) -> bool: ...
    def values_in(self, cell: int) -> list[bytes]: ...

def nearest_places(
    scanner: _PlaceScanner, point: Point, radius_m: float, most: int
) -> tuple[list[tuple[float, bytes]], int]:
    """The nearest stored values with their distances, and how many were read. Each begins with a vector."""
