"""The Rust kernel, built from `kernel/`.

The functions that read users' records raise `ValueError`, with a reason that is meant for the sender.

Long calls release the GIL. So use an `Unpacker`, a `PingRouter` or a `DriverIndex` from one thread at a time.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Literal, Protocol, TypeAlias, final, type_check_only

from partitioners.cells import Point
from partitioners.regions import Partitioner
from processors.schema.fields import Status
from processors.schema.records import Headers, Incoming

__all__ = [
    "Batch",
    "Boundaries",
    "Course",
    "Distance",
    "DriverIndex",
    "Found",
    "HoldingArea",
    "Packer",
    "PingRouter",
    "RecordBlock",
    "Run",
    "Unpacker",
    "canonical_ping",
    "is_track",
    "late_chance",
    "merge_tracks",
    "nearest_places",
    "read_product",
    "read_time_ms",
    "received_ms",
    "unframed",
]

_Refused: TypeAlias = list[tuple[int, str]]
"""The records that were refused: each one's index in the batch, and the reason."""

_Mark: TypeAlias = tuple[int, int, Status, int, float, float]
"""The fields of a `StatusMark`."""

_Buffer: TypeAlias = tuple[str, int, list[_Mark], bytes]
"""Late pings of one driver: the driver, the time of the oldest, their statuses and their track."""

_Rings: TypeAlias = Sequence[Sequence[Sequence[float]]]
"""The closed rings of all parts and holes of one shape. A corner is a longitude and a latitude."""

_Stop: TypeAlias = tuple[Point, int, float, float]
"""The place, how many get in there, and the earliest and the latest time."""
_Needs: TypeAlias = tuple[Sequence[str], int]
"""The attributes that a car must have, and its fewest seats."""

def canonical_ping(value: bytes | None) -> bytes:
    """A value of `driver-events` in its canonical spelling. It may lack a position."""

def unframed(value: bytes | None) -> bytes:
    """The JSON in a user's record, without any prefix. Refuses a value that is too large."""

def read_time_ms(json: bytes) -> int | None:
    """None for a time that was never set."""

def received_ms(record_ms: int, now_ms: int) -> int:
    """A Kafka record's time in milliseconds, even if given in seconds. A missing or future time is now."""

def late_chance(due_ms: float, slack_ms: float) -> float:
    """The chance that a rider who is due in so long, with so much to spare, is over a minute late."""

def read_product(json: bytes) -> str: ...
def is_track(bytes: bytes) -> bool: ...
def merge_tracks(one: bytes, other: bytes, since_ms: int = 0) -> bytes:
    """A track is a set of fixes. This is the union from that time on, thinned if it has over 1,200."""

@final
class Distance:
    @property
    def metres(self) -> float: ...
    @property
    def bridged_m(self) -> float:
        """The part that is an estimate."""

    @property
    def brisk_m(self) -> float:
        """The part that was driven at `crawl_mps` or faster."""

    @property
    def brisk_s(self) -> float: ...
    @property
    def has_hole(self) -> bool:
        """Whether a ping seems to be missing."""

    @property
    def ended_at(self) -> Point | None:
        """None if the pings stopped long before the end, and nothing tells where the car went."""

@final
class Course:
    """A track, with its fixes dated by the stages' clocks."""

    def __new__(cls, track: bytes) -> Course: ...
    def time_of(self, by_phone_ms: int) -> int | None:
        """A time by the phone's clock, on this timeline. None unless a fix is within a minute of it."""

    def last_between(self, since_ms: int, until_ms: int) -> tuple[int, Point] | None: ...
    def outline(self, since_ms: int, until_ms: int, most: int) -> list[Point]:
        """At most so many fixes that give the shape of the way between the times. Wild ones are left out."""

    def stayed_away(self, point: Point, radius_m: float, since_ms: int, until_ms: int, ttl_ms: int) -> bool:
        """Whether the fixes prove that the car never came within the radius. Missing pings prove nothing."""

    def visit(self, point: Point, since_ms: int, until_ms: int) -> tuple[float, bool, int] | None:
        """The first approach to the point: how near the car came, whether it halted, and when it left."""

    def measure(
        self, start: tuple[int, Point | None], end: tuple[int, Point | None], detour: float, crawl_mps: float
    ) -> Distance | None:
        """Each end has its time, and its place by the request. None if the fixes say nothing of that time."""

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
class RecordBlock:
    """Records that were read, with no Python object for each. It is immutable, so threads can share it."""

    def __new__(cls, records: Iterable[Incoming] | None = None) -> RecordBlock: ...
    @staticmethod
    def join(blocks: Sequence[RecordBlock]) -> RecordBlock:
        """The blocks' records in order. They may be from any topics and partitions."""

    def __len__(self) -> int: ...
    def __getitem__(self, position: int, /) -> Incoming:
        """A null header is given as an empty one. If a header's name is not UTF-8, the record has none."""

    def records(self) -> list[Incoming]: ...
    def values(self) -> list[bytes | None]: ...
    def times_ms(self) -> list[int]: ...
    def slice(self, start: int, stop: int) -> RecordBlock:
        """Neither position may be negative."""

    def since(self, time_ms: int) -> RecordBlock:
        """Without the records that are older, as judged by `received_ms`."""

    def may_name_schemas(self) -> bool:
        """Whether any value begins as a schema's id does, or any record has `SCHEMA_ID_HEADER`."""

    @property
    def last_time_ms(self) -> int | None: ...
    @property
    def size(self) -> int:
        """The bytes of the keys, values and headers."""

@final
class Unpacker:
    """Reads what one fetch gave for one partition. The data stays compressed until it is taken."""

    def __new__(
        cls,
        data: bytes,
        topic: str,
        partition: int,
        offset: int,
        aborted: Sequence[tuple[int, int]] = ...,
        log_end: int = ...,
    ) -> Unpacker:
        """Leaves out the records before `offset`, transactions' markers and the aborted transactions.

        `aborted` has the producer id and the first offset of each. `log_end` is the high watermark.
        """

    def take(self, most_records: int, most_bytes: int = ..., since_ms: int | None = None) -> RecordBlock:
        """The next records, without those before `since_ms`. No data makes it raise.

        It stops once it has read that many records or bytes (4 MiB by default), or has refused a batch. So a
        block may be empty before `is_done`.
        """

    @property
    def next_offset(self) -> int:
        """The position after all that was taken or passed over."""

    @property
    def end_offset(self) -> int:
        """What `next_offset` will be at the end. It is `offset` if the data has no whole batch past that."""

    @property
    def leader_epoch(self) -> int:
        """The highest of the data's whole batches, or -1."""

    @property
    def is_done(self) -> bool: ...
    @property
    def stale(self) -> int:
        """How many records the last `take` dropped for their age."""

    @property
    def refused(self) -> list[tuple[int, int, str]]:
        """The batches that the last `take` could not read: the first offset, the last one, and the cause."""

@final
class Run:
    """Records for one partition, in order. Each has a key, a value and headers. It is immutable."""

    def __new__(cls, records: Iterable[tuple[bytes | None, bytes | None, Headers]]) -> Run: ...
    def __len__(self) -> int: ...
    @property
    def size(self) -> int: ...
    def records(self) -> list[tuple[bytes | None, bytes | None, Headers]]: ...

@final
class Packer:
    """One partition's records that wait to be sent. One thread may add while another takes."""

    def __new__(cls) -> Packer: ...
    def add(self, key: bytes | None, value: bytes | None, headers: Headers, time_ms: int) -> None: ...
    def add_run(self, run: Run, time_ms: int) -> None: ...
    def __len__(self) -> int: ...
    @property
    def size(self) -> int:
        """The bytes of the keys, values and headers."""

    def take(self, most_bytes: int) -> Batch | None:
        """The oldest records that fit in a batch of that size before compression, but one at least."""

@final
class Batch:
    """Records that are sent together. It is immutable."""

    def __len__(self) -> int: ...
    @property
    def size(self) -> int:
        """Its size when it is sealed without compression."""

    @property
    def payload_bytes(self) -> int:
        """The bytes of the keys and values alone."""

    def seal(
        self,
        codec: Literal["none", "gzip", "snappy", "lz4", "zstd"],
        producer_id: int,
        epoch: int,
        sequence: int,
    ) -> bytes:
        """A record batch for a Produce request. A producer that is not idempotent gives -1 three times."""

    def split(self) -> tuple[Batch, Batch]:
        """The first half of the records, and the rest. Raises `ValueError` if there is only one."""

    def records(self) -> list[tuple[bytes | None, bytes | None, Headers, int]]:
        """Each record's key, value, headers and time."""

@final
class PingRouter:
    """Re-keys pings by cell, keeps each driver's in order, and picks the partitions that must see each."""

    def __new__(
        cls, partitions: int, ttl_ms: int, max_accuracy_m: float, default_product: str
    ) -> PingRouter: ...
    def route(
        self, pings: RecordBlock, now_ms: int, partitioner: Partitioner
    ) -> tuple[list[tuple[int, Run]], list[_Buffer], _Refused]:
        """Routes a batch of pings, and returns three things.

        The first is each partition's records for `driver-locations`, halo copies among them, in the pings'
        order. The second is pings from phones' buffers: those that a newer ping overtook, and those whose
        status changed. The third is the records that were refused.
        """

    def set_zones(self, zones: Sequence[tuple[_Rings, int, int]]) -> None:
        """Each zone has its area, the ms of silence that end a visit, and the ms between its reports."""

    def take_sightings(
        self, now_ms: int
    ) -> list[tuple[int, str, tuple[int, int, int, int, bool | None], bytes]]:
        """The pings with which a driver entered a zone, left it, or changed while in it.

        Each driver's newest ping in a zone is also returned once in each of the zone's periods. Each ping
        comes with the zone's number, the driver, and the other fields of a `Sighting`.
        """

    @property
    def has_visits(self) -> bool:
        """Whether the router is following a driver in any zone."""

    def take_counts(self) -> dict[str, int]:
        """The counts since the last call."""

    @property
    def recent_drivers(self) -> int:
        """How many drivers have pinged since `forget`."""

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
        """The distance to the pickup. For a driver on a trip, it goes by way of the trip's drop-off."""

    @property
    def left_m(self) -> float | None:
        """The distance left to the trip's drop-off. None for a driver who is free now."""

    @property
    def origin(self) -> tuple[float, float, float]:
        """Where the driver will set off for the pickup, and the heading there. An unknown heading is -1."""

    @property
    def shared_seats(self) -> int | None:
        """The car's seats. None unless the driver's ping has the attribute `sharing`."""

    @property
    def insertion(self) -> tuple[int, int, int] | None:
        """The plan's revision, and how many of its stops come before the pickup and before the drop-off."""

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
        """Call before `update` and `sweep`, so that pings with a future time cannot hide later pings."""

    def update(self, pings: RecordBlock) -> tuple[list[tuple[int, str, _Mark]], _Refused]:
        """Takes records of `driver-locations`. Returns the pings to report, and the refused records.

        A ping is reported if a hold watches for its status, even if the ping is outdated. A ping is also
        reported if it changes a watched driver's status. Each report has the ping's index in the batch, its
        driver and its status.
        """

    def sweep(self, fresh_since_ms: int, most: int) -> bool:
        """Checks the next `most` drivers, and removes the expired. Returns whether a full pass has ended."""

    def hold(
        self, driver_id: str, watched: Sequence[Status], trip_end: tuple[Point, float] | None = None
    ) -> None:
        """`trip_end` is the trip's drop-off, and a distance in metres.

        Once the driver is that near the drop-off, a search with `chains` can find the driver.
        """

    def open_plan(self, driver_id: str, revision: int, stops: Sequence[_Stop], ms_per_m: float) -> None:
        """Until `close_plan`, `insertions` considers the driver, who must be held. Its legs get that pace."""

    def close_plan(self, driver_id: str) -> None: ...
    def suspend(self, driver_id: str) -> None:
        """Until a `hold` or a `release`, searches neither find nor count the driver."""

    def release(self, driver_id: str) -> None: ...
    def last_status(self, driver_id: str) -> _Mark | None:
        """The status in the driver's newest ping."""

    def newest_fix(self, driver_id: str) -> bytes:
        """As a track. It is empty if the driver is offline or forgotten."""

    def start_track(self, driver_id: str, now_ms: int) -> None:
        """Records a held driver's fixes, from the newest so far on. A recording that has begun goes on."""

    def stop_track(self, driver_id: str) -> None: ...
    def take_track(self, driver_id: str) -> bytes:
        """The fixes that have not been taken yet."""

    def take_due_tracks(self, now_ms: int, most: int) -> list[tuple[str, bytes]]:
        """The same for each driver who has many such fixes, or whose last were taken two minutes ago."""

    def end_of_track(self, driver_id: str) -> Point | None:
        """The newest recorded fix, even if it is stale."""

    def last_online_at(self, driver_id: str) -> int | None:
        """When the driver's newest ping was sent, by the stages' clocks. None if it says `OFFLINE`."""

    @property
    def newest_ping_at(self) -> int:
        """The time of the newest ping from any driver. 0 before the first ping."""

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
        """The nearest free drivers, and how many were passed over as busy, stale, unfit and excluded.

        If `product` is None, any product but a test product will do. Reserved drivers rank after all others.
        """

    def insertions(
        self,
        ride: tuple[_Stop, Point, tuple[float, float], float],
        product: str,
        radius_m: float,
        most: int,
        fresh_since_ms: int,
        excluded: Container[str] | None,
        needs: _Needs | None,
        now_ms: float,
    ) -> list[Found]:
        """The cars with open plans to which a shared ride adds least, each with its cheapest insertion.

        `ride` is the pickup; the drop-off; its longest time, as a multiple of the direct way's and further
        milliseconds; and the milliseconds of driving that a late rider counts as.
        """

    def way_of(self, driver_id: str, dropoff: Point | None, pickup: Point) -> Found | None:
        """One driver's way to a pickup, even if the driver is held. None if offline or forgotten."""

    def free_by_area(self, product: str, fresh_since_ms: int, bound_for: dict[str, int]) -> dict[int, int]:
        """How many free drivers each area has. A driver who is `bound_for` an area counts in that area."""

    def supply(
        self,
        pickup: Point,
        radius_m: float,
        holding_area: HoldingArea | None,
        fresh_since_ms: int,
        enough: int | None = None,
    ) -> int:
        """Counts the free drivers in the radius or the holding area, and stops at `enough`.

        Drivers of test products do not count.
        """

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
        """Puts a ride on the waitlist.

        A driver who turns up wakes the ride with the least sum of distance and `handicap_m`.
        """

    def stop_waiting(self, ride_id: str) -> None: ...
    def offer_to_waitlist(self, driver_id: str) -> None:
        """Makes the waitlist consider the driver again, as it does after each ping and release."""

    def wake(self, fresh_since_ms: int, reserved: Container[str]) -> tuple[str, str] | None:
        """If a driver has turned up for a waiting ride, takes that ride off the list and returns both ids."""

@type_check_only
class _PlaceScanner(Protocol):
    def may_hold_places(self, block: int) -> bool: ...
    def values_in(self, cell: int) -> list[bytes]: ...

def nearest_places(
    scanner: _PlaceScanner, point: Point, radius_m: float, most: int
) -> tuple[list[tuple[float, bytes]], int]:
    """The nearest stored values with their distances, and how many values were read.

    Each value must begin with its position as a vector.
    """
