"""Which of a file's columns holds which canonical column."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType

from hexhail.tables.header import to_letters
from topology.errors import HexhailError

TIMES = ("pickup_time", "dropoff_time")
OFFSETS = ("pickup_offset_min", "dropoff_offset_min")
"""The offsets from UTC of the `TIMES`, where the file gives those as instants."""
COORDINATES = ("pickup_latitude", "pickup_longitude", "dropoff_latitude", "dropoff_longitude")
ZONES = ("pickup_zone", "dropoff_zone")
AMOUNTS = ("fare_amount", "total_amount")
DISTANCES = {"trip_distance": 1, "distance_km": 1.609344, "distance_m": 1609.344}
"""The columns of distance, each with the number of its units in a mile."""
DETAIL_AMOUNTS = ("tip_amount", "tolls_amount", *DISTANCES, "passenger_count")
TEXTS = ("driver_id", "vendor_id", "payment_type", "currency")
"""Of `DETAIL_AMOUNTS` and `TEXTS`, a replay reads only the passengers."""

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
    "passenger_count": "passenger(count|s)",
}
_WITH_DETAILS = _SPELLINGS | {
    "tip_amount": "tip(amount|amt)?",
    "tolls_amount": "tolls?(amount|amt)?",
    "trip_distance": "(trip)?(distance(miles|mi)?|miles)",
    "distance_km": "(trip)?distancekm",
    "driver_id": "driver(id)?|hacklicense",
    "vendor_id": "vendor(id|name)?",
    "payment_type": "payment(type|method)?",
    "currency": "currency(code)?",
}
_PLACED = "(centroid|location|block)"
_LESS_USUAL = {
    "pickup_time": f"(trip)?{_PICKUP}{_TIME}(local|tr)",
    "dropoff_time": f"(trip)?{_DROPOFF}{_TIME}(local|tr)",
    "pickup_latitude": f"{_PICKUP}{_PLACED}(latitude|lat)",
    "pickup_longitude": f"{_PICKUP}{_PLACED}(longitude|long|lon|lng)",
    "dropoff_latitude": f"{_DROPOFF}{_PLACED}(latitude|lat)",
    "dropoff_longitude": f"{_DROPOFF}{_PLACED}(longitude|long|lon|lng)",
    "pickup_zone": f"{_PICKUP}communityarea",
    "dropoff_zone": f"{_DROPOFF}communityarea",
    "fare_amount": "basepassengerfare|meterfare(amount)?",
    "total_amount": "triptotal|totalfare(amount)?",
    "tip_amount": "tips|gratuity(amount)?",
    "trip_distance": "mileage",
    "distance_m": "(trip)?distance(m|meters|metres)",
    "driver_id": "taxiid",
}
"""The names in Chicago's, Washington's and San Francisco's files. A usual name takes precedence."""

Chosen = Mapping[str, str]
"""The columns that the user has named: for each canonical column, its name in the header."""
NONE_CHOSEN: Chosen = MappingProxyType({})


@lru_cache(maxsize=4096)
def _recognise(name: str) -> tuple[int, str] | None:
    """The name's rank and its canonical column. The usual names have the rank 0."""
    letters = to_letters(name)
    for rank, spellings in enumerate((_WITH_DETAILS, _LESS_USUAL)):
        for column, pattern in spellings.items():
            if re.fullmatch(pattern, letters):
                return rank, column
    return None


def to_canonical(name: str) -> str | None:
    """The canonical column that a name stands for, if any."""
    return found[1] if (found := _recognise(name)) else None


def in_words(column: str) -> str:
    return column.replace("_", " ").replace("dropoff", "drop-off")


def is_position(latitude: float | None, longitude: float | None) -> bool:
    """A meter without a fix writes 0,0."""
    if latitude is None or longitude is None:
        return False
    return abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0)


def match_columns(names: Sequence[str], details: bool, chosen: Chosen = NONE_CHOSEN) -> dict[str, list[int]]:
    """For each canonical column, the indexes of the names that have the best claim to it."""
    given = {to_letters(name): column for column, name in chosen.items()}
    claims: dict[str, dict[int, list[int]]] = {}
    for index, name in enumerate(names):
        column = given.get(to_letters(name)) if given else None
        if (claim := (-1, column) if column else _recognise(name)) and (details or claim[1] in _SPELLINGS):
            claims.setdefault(claim[1], {}).setdefault(claim[0], []).append(index)
    return {column: by_rank[min(by_rank)] for column, by_rank in claims.items()}


def locate_columns(file_name: str, header: Sequence[str], details: bool, chosen: Chosen) -> dict[str, int]:
    """The index in the header of each canonical column that the file has.

    SQL is built from these indexes alone, which keeps the file's own names out of it.
    """
    if absent := [name for name in chosen.values() if to_letters(name) not in map(to_letters, header)]:
        raise HexhailError(f"{file_name} has no column {absent[0]!r}, which --column names")
    found = {}
    for column, (index, *others) in match_columns(header, details, chosen).items():
        if others:
            raise HexhailError(
                f"{file_name} has two columns for {column}, {header[index]!r} and {header[others[0]]!r}: "
                "name one with --column"
            )
        found[column] = index

    by_zone = found.keys() >= set(ZONES) and found.keys().isdisjoint(COORDINATES)
    missing = [column for column in TIMES + (ZONES if by_zone else COORDINATES) if column not in found]
    if missing:
        raise HexhailError(
            f"{file_name} is not a trip file: it has no column for {', '.join(missing)}. "
            f"If it has one by another name, give --column {missing[0]}=NAME"
        )
    return found
