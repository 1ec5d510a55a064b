"""Gathers the rows that Kafka records give. No Kafka, no clock, no database."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from itertools import count
from typing import Any

import orjson
from msgspec import convert

from hexhail.trips.columns import is_position
from hexhail.trips.layouts import is_of_another_city
from hexhail.warehouse.schema import FEES
from hexhail.warehouse.streams.cities import NO_CITY, Cities, Locale
from hexhail.warehouse.streams.debezium import read_change, to_row_id
from hexhail.warehouse.streams.rides import is_fee, read_change_of_driver, read_ride
from hexhail.warehouse.streams.trips import Row, Unzoned, read_fields, to_trip
from processors.rules import to_ms
from processors.schema.events import RideEvent
from processors.schema.pings import decode_ping
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.topics import DRIVER_LOCATIONS, RIDE_EVENTS
from topology.errors import HexhailError
from topology.settings.warehouse import WarehouseSettings

MAX_RECORD_BYTES = 256 << 10
_SMOKE_TEST = "verify"
_WINDOW_MS = 300_000


class Batch:
    def __init__(self, settings: WarehouseSettings, cities: Cities) -> None:
        self._cities = cities
        self._track_ms = to_ms(settings.track_interval_s)
        self._orders = {
            city.orders_topic: (cities.by_name[name], Unzoned(zone, zone))
            for name, city in settings.warehouse_cities.items()
            for zone in [None if city.orders_timezone == city.timezone else city.orders_zone]
        }
        readers: list[tuple[str, Callable[[Incoming], None]]] = [
            (settings.topic(RIDE_EVENTS), self._take_ride_event),
            (settings.topic(DRIVER_LOCATIONS), self._take_ping),
            (settings.trips_topic, self._take_trip),
            *((topic, self._take_change) for topic in self._orders if topic),
        ]
        self.readers = dict(readers)
        if len(self.readers) < len(readers):
            raise HexhailError("trips_topic and each orders_topic must be topics of their own")
        self.trips: dict[tuple[str, str], Row | None] = {}
        """By source and id. None deletes."""
        self.order_changes: dict[tuple[str, str], Row] = {}
        """When each of those that are orders was last changed."""
        self.truncations: list[Row] = []
        self._arrivals = count()
        self.rides: dict[str, Row] = {}
        self.ride_drivers: list[Row] = []
        self.presence: dict[tuple[int, int, str], Row] = {}
        self.tracks: dict[tuple[str, int], Row] = {}
        self.rejects: list[Row] = []
        self.unknown_cities: Counter[str] = Counter()
        """How many trips named each."""
        self.in_no_city = 0

    def __len__(self) -> int:
        tables = self.trips, self.truncations, self.rides, self.presence, self.tracks, self.rejects
        return sum(map(len, tables)) + len(self.ride_drivers)

    def take(self, record: Incoming) -> None:
        try:
            self.readers[record.topic](record)
        except InvalidRecordError as error:
            self.reject(record, str(error))
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, OSError, RecursionError):
            self.reject(record, "not a record of this topic")

    def reject(self, record: Incoming, reason: str) -> None:
        where = {"source": record.topic, "partition": record.partition, "position": record.offset}
        self.rejects.append(where | {"reason": reason})

    def _take_ride_event(self, record: Incoming) -> None:
        event = _to_json(record)
        if event["type"] != "rejected" and event["product"] != _SMOKE_TEST:
            ride, trip = read_ride(typed := convert(event, RideEvent), self._cities)
            if change := read_change_of_driver(typed, ride["trip_id"]):
                self.ride_drivers.append(change)
            self.rides[ride["trip_id"]] = ride
            if trip:
                self.in_no_city += trip["city"] == NO_CITY.city and typed.type != "adjusted"
                self.trips[FEES if is_fee(typed) else record.topic, trip["trip_id"]] = trip

    def _take_ping(self, record: Incoming) -> None:
        ping: Any = decode_ping(record.value or b"")
        if ping.h3_cell is None or _SMOKE_TEST in ping.products:
            return
        (locale, area), driver, at = self._cities.locate(ping.h3_cell), ping.driver_id, ping.timestamp
        if ping.status in (None, "AVAILABLE"):
            self._note_presence(locale, area, driver, at)
        if (sample := (driver, at - at % self._track_ms)) not in self.tracks:
            self.tracks[sample] = {
                "driver_id": driver,
                "interval_start_ms": sample[1],
                "city": locale.city,
                "ping_time": locale.at(at).replace(tzinfo=None),
                "latitude": ping.latitude,
                "longitude": ping.longitude,
                "status": ping.status,
            }

    def _note_presence(self, locale: Locale, area: int, driver: str, at: int) -> None:
        if row := self.presence.get(key := (area, at - at % _WINDOW_MS, driver)):
            row["first_ms"], row["last_ms"] = min(row["first_ms"], at), max(row["last_ms"], at)
            return
        start = locale.at(key[1])
        self.presence[key] = {
            "city": locale.city,
            "h3_area": area,
            "window_start": start.replace(tzinfo=None),
            "repeated_hour": bool(start.fold),
            "driver_id": driver,
            "first_ms": at,
            "last_ms": at,
            "is_held": False,
        }

    def _take_trip(self, record: Incoming) -> None:
        fields = read_fields(_to_json(record))
        trip_id = fields.get("trip_id") or f"{record.partition}:{record.offset}@{record.time_ms}"
        self.trips[record.topic, trip_id] = to_trip(fields, locale := self._locale_of(fields))
        self.in_no_city += locale is NO_CITY

    def _locale_of(self, fields: Row) -> Locale:
        cities = self._cities
        if locale := cities.named(name := fields.get("city", "")):
            return locale
        point: Any = fields.get("pickup_latitude"), fields.get("pickup_longitude")
        pickup = point if is_position(*point) else None
        if name:
            self.unknown_cities[name] += 1
            if cities.are_set and (pickup is None or cities.at(pickup) is NO_CITY):
                raise InvalidRecordError(f"unknown city {name!r:.60}, and no pickup in a known one")
        return cities.of_pickup(pickup, bool(name) or self._is_foreign(fields))

    def _is_foreign(self, fields: Row) -> bool:
        """Whether its layout, currency or offset shows a trip not to be New York's."""
        moment = fields.get("pickup_time")
        offset = moment and moment.utcoffset()
        return (
            is_of_another_city(fields["layout"])
            or fields.get("currency", "").upper() not in ("", "USD")
            or offset not in (None, *(timedelta(hours=hours) for hours in (0, -4, -5)))
        )

    def _take_change(self, record: Incoming) -> None:
        # A tombstone follows each delete, and on a compacted topic may be all that is left of it.
        if record.value is None:
            self.trips[record.topic, to_row_id(record.key)] = None
            return
        kind, row_id, row, stamp = read_change(record.key, _to_json(record))
        source, arrival = record.topic, next(self._arrivals)
        when = stamp._asdict() | {
            "source": source,
            "at_ms": stamp.at_ms or record.time_ms,
            "arrival": arrival,
        }
        if kind == "truncate":
            self.truncations.append(when)
        elif kind == "delete":
            self.trips[source, row_id] = None
        else:
            locale, unzoned = self._orders[source]
            self.trips[source, row_id] = to_trip(read_fields(row, unzoned), locale)
            self.order_changes[source, row_id] = when | {"trip_id": row_id}


def _to_json(record: Incoming) -> Any:
    if len(value := record.value or b"") > MAX_RECORD_BYTES:
        raise InvalidRecordError(f"over the limit of {MAX_RECORD_BYTES >> 10} KiB")
    try:
        return orjson.loads(value.removeprefix(BOM_UTF8))
    except ValueError:
        raise InvalidRecordError("not JSON") from None
