"""Which of a file's columns holds which canonical column."""

import re
from collections.abc import Sequence

from topology.errors import HexhailError

TIMES = ("pickup_time", "dropoff_time")
COORDINATES = ("pickup_latitude", "pickup_longitude", "dropoff_latitude", "dropoff_longitude")
ZONES = ("pickup_zone", "dropoff_zone")
AMOUNTS = ("fare_amount", "total_amount")
DETAIL_AMOUNTS = ("tip_amount", "tolls_amount", "trip_distance", "distance_km", "passenger_count")
TEXTS = ("driver_id", "vendor_id", "payment_type")
"""Only the warehouse reads these two kinds."""
LARGEST_AMOUNT = 10**11

_PICKUP = "(pickup|pu|start|origin)"
_DROPOFF = "(dropoff|do|end|dest|destination)"
_TIME = "(datetime|time|timestamp|at)"

# Matched against a name's letters and digits in lower case.
_SPELLINGS = {
    "pickup_time": f"(tpep|lpep|trip)?{_PICKUP}{_TIME}",
    "dropoff_time": f"(tpep|lpep|trip)?{_DROPOFF}{_TIME}",
    "pickup_latitude": f"{_PICKUP}(latitude|lat)",
    "pickup_longitude": f"{_PICKUP}(longitude|long|lon|lng)",
    "dropoff_latitude": f"{_DROPOFF}(latitude|lat)",
    "dropoff_longitude": f"{_DROPOFF}(longitude|long|lon|lng)",
    "pickup_zone": f"{_PICKUP}(locationid|zoneid|zone)",
    "dropoff_zone": f"{_DROPOFF}(locationid|zoneid|zone)",
    "fare_amount": "fare(amount|amt)?",
    "total_amount": "total(amount|amt)?",
}
_WITH_DETAILS = _SPELLINGS | {
    "tip_amount": "tip(amount|amt)?",
    "tolls_amount": "tolls?(amount|amt)?",
    "trip_distance": "(trip)?(distance(miles|mi)?|miles)",
    "distance_km": "(trip)?distancekm",
    "passenger_count": "passenger(count|s)",
    "driver_id": "driver(id)?|hacklicense",
    "vendor_id": "vendor(id|name)?",
    "payment_type": "payment(type|method)?",
}


def to_letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def to_canonical(name: str, details: bool = False) -> str | None:
    """The canonical column that a header name stands for, if any."""
    letters, spellings = to_letters(name), _WITH_DETAILS if details else _SPELLINGS
    return next((column for column, pattern in spellings.items() if re.fullmatch(pattern, letters)), None)


def in_words(column: str) -> str:
    return column.replace("_", " ").replace("dropoff", "drop-off")


def locate_columns(file_name: str, header: Sequence[str], details: bool) -> dict[str, int]:
    """The index in the header of each canonical column that the file has.

    SQL is built from these indexes alone, which keeps the file's own names out of it.
    """
    found: dict[str, int] = {}
    for index, name in enumerate(header):
        column = to_canonical(name, details)
        if column in found:
            raise HexhailError(
                f"{file_name} has two columns for {column}, {header[found[column]]!r} and {name!r}: "
                "remove or rename one"
            )
        if column:
            found[column] = index

    by_zone = found.keys() >= set(ZONES) and found.keys().isdisjoint(COORDINATES)
    missing = [column for column in TIMES + (ZONES if by_zone else COORDINATES) if column not in found]
    if missing:
        raise HexhailError(f"{file_name} is not a trip file: it has no column for {', '.join(missing)}")
    return found
