"""Reads the trips of a file, and prices each under a policy."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import duckdb

from hexhail.tables.header import to_letters
from hexhail.trips.columns import AMOUNTS, DISTANCES, Chosen, is_position
from hexhail.trips.demand import MAX_DISTANCE_KM, MAX_DURATION_H, MAX_ROWS
from hexhail.trips.reader import TripFile, open_trip_file
from partitioners.cells import distance_m
from processors.policy.policy import Policy
from processors.pricing import fares
from processors.pricing.currencies import exponent_of
from processors.pricing.tariffs import straight_trip
from processors.schema.events import FareLine, total_cents
from processors.schema.local_rules import LocalRules
from processors.schema.tariffs import Tariff
from topology.errors import HexhailError

_TIMED_EXTRAS = ("extra", "extras", "surcharge", "surcharges")
"""The names of a column that holds the sum of the extras for some times, such as the night."""
_METRES_IN_A_MILE = DISTANCES["distance_m"]


class Amount(NamedTuple):
    """One amount of a receipt, in the currency's minor unit."""

    name: str
    charged: int
    priced: int


class Receipt(NamedTuple):
    row: int
    picked_up: datetime
    tariff: Tariff
    lines: list[FareLine]
    amounts: list[Amount]
    """Those that the file has for this trip."""


class _UnusableError(Exception):
    """The row is set aside, for this reason."""


class ReceiptReader:
    def __init__(self, policy: Policy, product: str, extra_columns: Mapping[str, str]) -> None:
        """`extra_columns` has the columns that the user has named, by the name of their extra."""
        self._policy, self._product, self._extra_columns = policy, product, extra_columns
        # Such settings leave the rest of the world to the built-in tariff, which is not the one to check.
        self._prices_only_cities = policy.plan.tariffs == LocalRules().tariffs and any(
            "tariffs" in city.overrides for city in policy.plan.cities.values()
        )
        self.set_aside = Counter[str]()
        self._own_columns: dict[str, int] = {}
        self._shared_column: int | None = None
        self._header: Sequence[str] = ()

    def read(self, path: Path, date_order: str | None, chosen: Chosen) -> Iterator[Receipt]:
        with duckdb.connect() as connection:
            connection.execute("SET enable_progress_bar = false")
            file = open_trip_file(connection, path, details=True, chosen=chosen)
            if not file.has_coordinates:
                raise HexhailError(f"{path} has zone ids and no coordinates, so its trips cannot be priced")
            if file.indexes.keys().isdisjoint(AMOUNTS):
                raise HexhailError(f"{path} has no column for the fare: give --column fare_amount=NAME")
            with replace(file, extras=self._find_extras(file)).rows(date_order, MAX_ROWS) as rows:
                rows.create("trips")
                names = rows.columns
            result = connection.execute("FROM trips ORDER BY row_position")
            for row in (row for batch in iter(lambda: result.fetchmany(10_000), []) for row in batch):
                try:
                    yield self._priced(dict(zip(names, row, strict=True)))
                except _UnusableError as reason:
                    self.set_aside[str(reason)] += 1

    def _find_extras(self, file: TripFile) -> list[int]:
        """The indexes of the columns that hold extras."""
        self._header = [name.strip() for name in file.source.header]
        indexes = {to_letters(name): index for index, name in enumerate(self._header) if to_letters(name)}
        tariffs = (each.rules.tariff_of(self._product) for each in self._policy.localities.values())
        extras = {extra.name for tariff in tariffs if tariff for extra in tariff.extras}
        for extra, column in self._extra_columns.items():
            if extra not in extras:
                raise HexhailError(f"no tariff has the extra {extra!r}, which --extra names")
            if to_letters(column) not in indexes:
                raise HexhailError(f"{file.path} has no column {column!r}, which --extra names")
        wanted = {extra: to_letters(self._extra_columns.get(extra, extra)) for extra in sorted(extras)}
        self._own_columns = {extra: indexes[name] for extra, name in wanted.items() if name in indexes}
        self._shared_column = next((indexes[name] for name in _TIMED_EXTRAS if name in indexes), None)
        return sorted(
            {index for index in (*self._own_columns.values(), self._shared_column) if index is not None}
        )

    def _priced(self, row: dict[str, Any]) -> Receipt:
        if row["reject_reason"]:
            raise _UnusableError(row["reject_reason"])
        pickup = row["pickup_latitude"], row["pickup_longitude"]
        dropoff = row["dropoff_latitude"], row["dropoff_longitude"]
        if not (is_position(*pickup) and is_position(*dropoff)):
            raise _UnusableError("no position")
        if any((row[column] or 0) < 0 for column in AMOUNTS):
            raise _UnusableError("negative fare")
        locality = self._policy.at(pickup)
        if not (tariff := locality.rules.tariff_of(self._product)):
            raise _UnusableError("no tariff there")
        if locality.city is None and self._prices_only_cities:
            raise _UnusableError("outside the cities")
        if (row["currency"] or tariff.currency).upper() != tariff.currency:
            raise _UnusableError("another currency")
        began_s, seconds = _timing(row, locality.timezone)
        metres = _metres(row)
        if metres is None:
            metres, _ = straight_trip(pickup, dropoff, locality.rules.pickup_speed_kmh) or (0, 0)
        if metres < 0 or max(metres, distance_m(pickup, dropoff)) > MAX_DISTANCE_KM * 1000:
            raise _UnusableError(f"a distance under 0 or over {MAX_DISTANCE_KM} km")
        quote = fares.quote(locality, self._product, pickup, dropoff, 1, (metres, seconds), began_s * 1000)
        lines = quote.lines or []
        if not (amounts := [*self._amounts(row, tariff, lines)]):
            raise _UnusableError("no amount")
        return Receipt(row["row_position"], row["pickup_time"], tariff, lines, amounts)

    def _amounts(self, row: dict[str, Any], tariff: Tariff, lines: list[FareLine]) -> Iterator[Amount]:
        scale = 10 ** exponent_of(tariff.currency)
        # An extra that has no column is taken to be in the total alone, or in the fare if there is no total.
        columns = {
            extra.name: self._own_columns.get(extra.name, self._shared_column if extra.needs_clock else None)
            for extra in tariff.extras
        }
        has_total = row["total_amount"] is not None
        in_fare, in_columns = 0, dict.fromkeys([self._shared_column, *columns.values()], 0)
        for line in lines:
            if line.name in columns and (has_total or columns[line.name] is not None):
                in_columns[columns[line.name]] += line.cents
            else:
                in_fare += line.cents
        if row["fare_amount"] is not None:
            yield Amount("fare", round(row["fare_amount"] * scale), in_fare)
        for index, priced in in_columns.items():
            if index is not None and (charged := row[f"extra_{index}"]) is not None:
                yield Amount(self._header[index], round(charged * scale), priced)
        if has_total:
            charged = row["total_amount"] - (row["tip_amount"] or 0) - (row["tolls_amount"] or 0)
            yield Amount("total less tip and tolls", round(charged * scale), total_cents(lines))


def _metres(row: dict[str, Any]) -> int | None:
    for column, in_a_mile in DISTANCES.items():
        if row[column] is not None:
            return round(float(row[column]) / in_a_mile * _METRES_IN_A_MILE)
    return None


def _timing(row: dict[str, Any], timezone: str | None) -> tuple[int, int]:
    """When the trip began and how long it took, in seconds. In a repeated hour the shortest trip is taken."""
    began, ended = (
        _instants(row[f"{end}_time"], row[f"{end}_offset_min"], timezone) for end in ("pickup", "dropoff")
    )
    if not (readings := [(end - start, start) for start in began for end in ended if end >= start]):
        raise _UnusableError("drop-off before pickup")
    seconds, began_s = min(readings)
    if seconds > MAX_DURATION_H * 3600:
        raise _UnusableError(f"over {MAX_DURATION_H} hours")
    return began_s, seconds


def _instants(wall: datetime, offset_min: int | None, timezone: str | None) -> set[int]:
    if offset_min is not None:
        return {int((wall - timedelta(minutes=offset_min)).replace(tzinfo=UTC).timestamp())}
    clock = ZoneInfo(timezone or "UTC")
    return {int(wall.replace(tzinfo=clock, fold=fold).timestamp()) for fold in (0, 1)}
