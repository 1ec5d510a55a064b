"""Which of a file's columns holds which canonical column."""

import re
from collections.abc import Sequence

from topology.errors import HexhailError

TIMES = ("pickup_time", "dropoff_time")
COORDINATES = ("pickup_latitude", "pickup_longitude", "dropoff_latitude", "dropoff_longitude")
ZONES = ("pickup_zone", "dropoff_zone")
AMOUNTS = ("fare_amount", "total_amount")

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


def to_canonical(name: str) -> str | None:
    """The canonical column that a header name stands for, if any."""
    letters = re.sub(r"[\W_]", "", name).lower()
    return next((column for column, pattern in _SPELLINGS.items() if re.fullmatch(pattern, letters)), None)


def locate_columns(file_name: str, header: Sequence[str]) -> dict[str, int]:
    """The index in the header of each canonical column that the file has.

    SQL is built from these indexes alone, which keeps the file's own names out of it.
    """
    found: dict[str, int] = {}
    for index, name in enumerate(header):
        column = to_canonical(name)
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
