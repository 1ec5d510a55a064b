"""Which column holds what, and a row as a place."""

import hashlib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import orjson

from hexhail.tables.columns import find_column, listed
from hexhail.tables.header import to_letters
from hexhail.tables.numbers import read_code, read_number
from hexhail.tables.rows import Row
from processors.places.place import Place, read_new_place
from processors.schema.records import InvalidRecordError
from topology.errors import HexhailError

SPELLINGS = {
    "placeId": ("placeid", "id", "poiid", "osmid"),
    "category": ("category", "facilityt", "facilitytype", "amenity", "type", "kind"),
    "name": ("name", "placename", "title"),
    "address": ("address", "fulladdress", "streetaddress"),
    "geometry": ("geometry", "thegeom", "geom", "wkt"),
    "latitude": ("latitude", "lat", "y"),
    "longitude": ("longitude", "lon", "lng", "long", "x"),
}
"""The first that a file has counts, whatever its case and punctuation."""

_WKT_POINT = re.compile(r"(?:SRID=4326;\s*)?POINT\s*Z?M?\s*\(\s*([^\s()]+)\s+([^\s()]+)[^()]*\)", re.I)

_POSITION = ("latitude", "longitude")

Columns = Mapping[str, str]


def count_known(chosen: Mapping[str, str | None], names: Collection[str]) -> int:
    """How well a row would do as the header."""
    letters = {*map(to_letters, names)}
    return sum(not letters.isdisjoint(wanted) for wanted in _wanted(names, chosen).values())


def find_columns(names: Collection[str], chosen: Mapping[str, str | None]) -> Columns:
    columns = {
        field: name
        for field, wanted in _wanted(names, chosen).items()
        if (name := find_column(names, field, ([each] for each in wanted), chosen.get(field)))
    }
    if "geometry" in columns and not any(map(chosen.get, _POSITION)):
        # Beside a geometry, these are often in some local grid.
        return {field: name for field, name in columns.items() if field not in _POSITION}
    if not {*_POSITION} <= columns.keys():
        raise HexhailError(
            f"the header needs latitude and longitude, or geometry as WKT: it has {listed(names)}. "
            "Name them with --latitude-column and --longitude-column"
        )
    return {field: name for field, name in columns.items() if field != "geometry"}


def _wanted(names: Collection[str], chosen: Mapping[str, str | None]) -> dict[str, list[str]]:
    """Each field's names, best first. A word before the only position, as in stop_lat, may go before any."""
    letters = {*map(to_letters, names)}
    words = {
        each.removesuffix(north)
        for each in letters
        for north in ("latitude", "lat")
        if each.endswith(north)
        and any(each.removesuffix(north) + east in letters for east in SPELLINGS["longitude"])
    }
    prefixes = ["", *words] if len(words) == 1 else [""]
    return {
        field: [to_letters(given)]
        if (given := chosen.get(field))
        else [p + each for p in prefixes for each in usual]
        for field, usual in SPELLINGS.items()
    }


def to_place(row: Row, columns: Columns) -> Place:
    """Raises `InvalidRecordError`."""
    if row.problem:
        raise InvalidRecordError(row.problem)
    given = {field: _plain(row.fields.get(name)) for field, name in columns.items()}
    if not isinstance(given.get("address"), str):
        # Some GeoJSON has an object of this name. Such a place is still good without it.
        given.pop("address", None)
    if "geometry" in given:
        given["longitude"], given["latitude"] = _coordinates(given.pop("geometry"))
    for field, value in given.items():
        if isinstance(value, str) and field in _POSITION:
            # What is no number is left to the place's reader, which says so.
            with suppress(ValueError):
                given[field] = read_number(value)
        elif isinstance(value, str) and field not in ("name", "address"):
            given[field] = read_code(value)
    unnamed = given.get("placeId") is None
    place = read_new_place(orjson.dumps(given | {"placeId": "unnamed"} if unnamed else given))
    if unnamed:
        # From its content, so that loading the file again adds nothing.
        content = [place["latitude"], place["longitude"], place["category"], place["name"]]
        place["placeId"] = hashlib.sha256(orjson.dumps(content)).hexdigest()[:24]
    return place


def _plain(value: object) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1 << 53:
        return int(value)
    return None if value == "" else value


def _coordinates(geometry: Any) -> tuple[Any, Any]:
    """Longitude first."""
    match geometry:
        case None:
            raise InvalidRecordError("geometry is missing")
        case str() if point := _WKT_POINT.fullmatch(geometry):
            return point[1], point[2]
        case {"type": "Point", "coordinates": [east, north, *_]}:
            return east, north
        case {"type": "MultiPoint", "coordinates": [[east, north, *_]]}:
            return east, north
    raise InvalidRecordError("geometry is not one point in WGS 84")
