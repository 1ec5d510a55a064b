"""A warehouse in memory, fed as `ingest` and `load` feed it."""

from datetime import datetime
from itertools import count

import duckdb
import orjson

from hexhail.warehouse import schema
from hexhail.warehouse.database import transaction
from hexhail.warehouse.loading import load_file
from hexhail.warehouse.refreshing import refresh
from hexhail.warehouse.streams.batch import Batch
from hexhail.warehouse.streams.cities import Cities
from hexhail.warehouse.streams.storing import store
from partitioners.cells import point_to_cell
from processors.schema.records import Incoming
from topology.settings.warehouse import WarehouseSettings

NOW = datetime(2026, 7, 1, 18)
NOON_MS = 1_782_921_600_000
"""That day's noon in New York."""
MIDTOWN, OSLO = (40.758, -73.9855), (59.91, 10.75)
CITIES = {
    "new-york": {"timezone": "America/New_York", "centre": MIDTOWN, "orders_topic": "nyc.orders"},
    "oslo": {"timezone": "Europe/Oslo", "centre": OSLO, "orders_topic": "oslo.orders"},
}
TRIP = {
    "VendorID": 2,
    "tpep_pickup_datetime": "2026-07-01 08:00:00",
    "tpep_dropoff_datetime": "2026-07-01 08:18:03",
    "passenger_count": 1,
    "trip_distance": 2.5,
    "pickup_latitude": MIDTOWN[0],
    "pickup_longitude": MIDTOWN[1],
    "dropoff_latitude": 40.7,
    "dropoff_longitude": -74.0,
    "payment_type": 1,
    "fare_amount": 12,
    "tip_amount": 3.25,
    "total_amount": 17.05,
}


def trip(pickup=None, minutes=0, **changes):
    """With a pickup time, it lasts so many minutes of the same hour."""
    if pickup:
        changes |= {
            "tpep_pickup_datetime": f"{pickup}:00:00",
            "tpep_dropoff_datetime": f"{pickup}:{minutes:02}:00",
        }
    return TRIP | changes


def to_csv(trips):
    rows = [trips[0].keys(), *(each.values() for each in trips)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def ride_event(ride="ride", status="completed", point=MIDTOWN, at=NOON_MS, **changes):
    unknown = (
        "tipCents",
        "tollsCents",
        "tripDistanceM",
        "passengers",
        "paymentType",
        "dropoffLatitude",
        "dropoffLongitude",
    )
    done = {"matchedAt": at + 2000, "startedAt": at + 60_000, "endedAt": at + 660_000, "fareCents": 1000}
    event = {
        "rideId": ride,
        "riderId": "ann",
        "driverId": "dan",
        "type": status,
        "status": status,
        "product": "standard",
    }
    event |= {"latitude": point[0], "longitude": point[1], "h3Cell": point_to_cell(*point), "receivedAt": at}
    event |= done | {"matchNumber": 1} if status == "completed" else dict.fromkeys(done) | {"matchNumber": 0}
    event |= {"sequence": 1, "at": at, "requestedAt": at, "h3Key": str(event["h3Cell"])}
    return "ride-events", None, event | dict.fromkeys(unknown) | {"currency": "USD"} | changes


def ping(driver="dan", point=MIDTOWN, at=NOON_MS, **changes):
    place = {"latitude": point[0], "longitude": point[1], "h3Cell": point_to_cell(*point)}
    return (
        "driver-locations",
        None,
        {"driverId": driver, "timestamp": at, "products": ["standard"]} | place | changes,
    )


def json_trip(value):
    return "nyc_trip_events", None, value


def change(operation, order, row=None, topic="nyc.orders"):
    return topic, orjson.dumps({"id": order}), {"op": operation, "before": None, "after": row}


class House:
    def __init__(self, folder, file=":memory:", cities=CITIES, **settings):
        self.settings, self.folder = WarehouseSettings(cities=cities, **settings), folder
        self.db, self._offsets = duckdb.connect(file, config={"threads": 1}), count()
        schema.create(self.db, self.settings)

    def ingest(self, *records):
        batch = Batch(self.settings, Cities(self.settings))
        for topic, key, value in records:
            value = orjson.dumps(value) if isinstance(value, dict) else value
            batch.take(Incoming(topic, 0, next(self._offsets), NOON_MS, key, value))
        with transaction(self.db):
            store(self.db, batch, NOW)
        return self

    def load(self, content, name="trips.csv", date_order=None, **chosen):
        (file := self.folder / name).write_text(content if isinstance(content, str) else to_csv(content))
        return load_file(self.db, file, Cities(self.settings).first, date_order, chosen)[:3]

    def refresh(self, full=False, now=NOW, **settings):
        """Returns the checks that failed."""
        return [
            c.name
            for c in refresh(self.db, self.settings.model_copy(update=settings), now, full)
            if not c.passed
        ]

    def rows(self, query):
        return self.db.execute(query).fetchall()

    def contents(self, tables=schema.DERIVED):
        columns = "COLUMNS(lambda name: name NOT IN ('batch', 'ingest_time'))"
        return {table: self.rows(f"SELECT {columns} FROM {table} ORDER BY ALL") for table in tables}
