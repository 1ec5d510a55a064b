"""A trip from a JSON object, whose fields are named as a trip file's columns are."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from hexhail.tables.header import to_letters
from hexhail.tables.numbers import LARGEST_AMOUNT
from hexhail.trips.columns import (
    COORDINATES,
    DISTANCES,
    OFFSETS,
    TEXTS,
    TIMES,
    in_words,
    match_columns,
)
from hexhail.trips.layouts import UNKNOWN, layout_of
from hexhail.warehouse.amounts import as_stored
from hexhail.warehouse.streams.cities import Locale
from processors.schema.records import InvalidRecordError

Row = dict[str, Any]

_OTHER_NAMES = {
    **dict.fromkeys(("riderid", "passengerid", "customerid"), "rider_id"),
    "tripid": "trip_id",
    "city": "city",
}
_EPOCH = datetime(1970, 1, 1)
NEAR_A_CLOCK_CHANGE_H = 3
"""Further than this from a change of the clocks, a wall time says all that its offset would."""
_ZERO_DATE = re.compile(r"0|(0000-00-00|0001-01-01|1970-01-01)([T ]00:00:00(\.0+)?Z?)?")


class Unzoned(NamedTuple):
    """The zones of times that name none. None is the city's."""

    epochs: tzinfo | None
    texts: tzinfo | None


AS_IN_A_TRIP = Unzoned(epochs=UTC, texts=None)


@lru_cache(maxsize=256)
def _understand(names: tuple[str, ...]) -> tuple[dict[str, list[int]], str]:
    """The indexes of each column's names, and the layout."""
    found = match_columns(names, details=True)
    for index, name in enumerate(names):
        if column := _OTHER_NAMES.get(to_letters(name)):
            found.setdefault(column, []).append(index)
    return found, layout_of(names)


def read_fields(record: object, unzoned: Unzoned = AS_IN_A_TRIP) -> Row:
    """Its known fields, typed. A time has a zone only if the record, or `unzoned`, gave it one."""
    if not isinstance(record, dict):
        raise InvalidRecordError("not a JSON object")
    columns, layout = _understand(tuple(record))
    fields, values = Row(layout=layout), [*record.values()]
    for column, indexes in columns.items():
        given = [values[index] for index in indexes if not _is_unset(column, values[index])]
        if len(given) > 1:
            raise InvalidRecordError(f"two fields for {in_words(column)}")
        try:
            for value in given:
                fields[column] = _typed(column, value, unzoned)
        except (ValueError, TypeError, OverflowError, InvalidOperation):
            raise InvalidRecordError(f"unreadable {in_words(column)}") from None
    if "pickup_time" not in columns:
        raise InvalidRecordError("no pickup time")
    if all(name in fields and fields[name].tzinfo for name in TIMES):
        fields["pickup_time"], fields["dropoff_time"] = _shortest(
            fields["pickup_time"], fields["dropoff_time"]
        )
    return fields


def _shortest(pickup: datetime, dropoff: datetime) -> tuple[datetime, datetime]:
    """Where a table's own zone repeats one of the times, the reading that gives the shortest trip."""

    def length(ends: tuple[datetime, datetime]) -> tuple[bool, float]:
        seconds = ends[1].timestamp() - ends[0].timestamp()
        return seconds < 0, abs(seconds)

    readings = product((pickup, pickup.replace(fold=1)), (dropoff, dropoff.replace(fold=1)))
    return min(readings, key=length)


def _is_unset(column: str, value: object) -> bool:
    """MySQL's zero date comes as itself, or from Debezium as the epoch."""
    return value in (None, "") or (column in TIMES and _ZERO_DATE.fullmatch(str(value)) is not None)


def _typed(column: str, value: Any, unzoned: Unzoned) -> object:
    if isinstance(value, bool | list | dict):
        raise TypeError
    if column in TIMES:
        return _time(value, unzoned)
    if column in TEXTS or column in _OTHER_NAMES.values():
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    number = Decimal(str(value))
    if not abs(number) < (1 << 31 if column.endswith("_zone") else LARGEST_AMOUNT):
        raise ValueError
    if column.endswith("_amount"):
        return number
    if column in (*COORDINATES, *DISTANCES):
        return float(number)
    if number != int(number):
        raise ValueError
    return int(number)


def _time(value: Any, unzoned: Unzoned) -> datetime:
    if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
        if ":" not in value:
            raise ValueError
        moment = datetime.fromisoformat(value.strip().upper())
        moment = moment.replace(tzinfo=moment.tzinfo or unzoned.texts)
    else:
        # Seconds, or their thousandths, millionths or billionths: no two of them overlap after 1973.
        number = float(value)
        seconds = next(
            (number / 1000**power for power in range(4) if 1e8 <= number / 1000**power < 1e11), None
        )
        if seconds is None:
            raise ValueError
        moment = (_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=unzoned.epochs)
    if not 1900 <= moment.year < 2200:
        raise ValueError
    return moment


def to_trip(fields: Row, locale: Locale) -> Row:
    """A row of `ods_trips`, in local time."""
    trip = fields | {"city": locale.city, "driver_id": fields.get("driver_id") or fields.get("vendor_id")}
    trip["trip_distance"] = next(
        (fields[name] / each for name, each in DISTANCES.items() if name in fields), None
    )
    for name, offset in zip(TIMES, OFFSETS, strict=True):
        if name in fields and fields[name].tzinfo:
            local = fields[name].astimezone(locale.zone)
            trip[name], near = local.replace(tzinfo=None), timedelta(hours=NEAR_A_CLOCK_CHANGE_H)
            if (local - near).utcoffset() != (local + near).utcoffset():
                trip[offset] = local.utcoffset() // timedelta(minutes=1)
    currency = (fields.get("currency") or "").upper() or None
    amounts = {name: as_stored(value, currency) for name, value in fields.items() if name.endswith("_amount")}
    return trip | amounts | {"layout": fields.get("layout", UNKNOWN), "currency": currency}
