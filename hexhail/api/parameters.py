"""The parameters of paths, queries and headers."""

from typing import Annotated
from urllib.parse import quote, unquote

import orjson
from fastapi import Header, Path, Query
from pydantic import AfterValidator, BeforeValidator

from hexhail.api.refusals import invalid
from partitioners.cells import Point
from processors.schema.events import RideStatus
from processors.schema.fields import (
    MAX_ID_CHARACTERS,
    MAX_PARTY,
    to_identifier,
    to_product,
    to_stops,
    to_time_ms,
)
from processors.schema.inputs import position_problem

MAX_RADIUS_M = 10_000
MAX_LIMIT = 1000
MAX_MATCHES = 50
MAX_SEARCH_CHARACTERS = 200
_AS_ID = {"minLength": 1, "maxLength": MAX_ID_CHARACTERS}
_DOT_IDS = {"." * MAX_ID_CHARACTERS + dots: dots for dots in (".", "..")}
"""Browsers and proxies resolve `.` and `..` in a path, even if escaped. So these ids have a second
spelling, which is too long to be another id."""


def _split(given: list[str]) -> list[str]:
    """A list may be repeated parameters, or one with commas."""
    return [*dict.fromkeys(word for each in given for word in each.lower().replace(",", " ").split())]


def as_path_part(id_: str) -> str:
    return "." * MAX_ID_CHARACTERS + id_ if id_ in _DOT_IDS.values() else quote(id_, safe="")


def _id_in_path(part: str) -> str:
    text = unquote(part)
    return to_identifier(_DOT_IDS.get(text, text))


Id = Annotated[str, Path(json_schema_extra={**_AS_ID}), AfterValidator(_id_in_path)]
MaybeId = Annotated[str | None, Query(json_schema_extra={**_AS_ID}), AfterValidator(to_identifier)]
Latitude = Annotated[float, Query(ge=-90, le=90, allow_inf_nan=False, examples=[40.757])]
Longitude = Annotated[float, Query(ge=-180, le=180, allow_inf_nan=False, examples=[-73.986])]
MaybeLatitude = Annotated[float | None, Query(ge=-90, le=90, allow_inf_nan=False)]
MaybeLongitude = Annotated[float | None, Query(ge=-180, le=180, allow_inf_nan=False)]
Radius = Annotated[float, Query(gt=0, le=MAX_RADIUS_M, allow_inf_nan=False)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
MatchLimit = Annotated[int, Query(ge=1, le=MAX_MATCHES)]
SearchText = Annotated[
    str,
    Query(
        description="A name or an address. The last word may be unfinished.",
        min_length=1,
        max_length=MAX_SEARCH_CHARACTERS,
        examples=["350 5th Ave"],
    ),
]
Party = Annotated[int, Query(description="How many ride.", ge=0, le=MAX_PARTY)]
Kind = Annotated[str | None, Query(), AfterValidator(to_product)]
Time = Annotated[
    int | None,
    Query(description="Epoch milliseconds or seconds, or ISO 8601 with an offset."),
    BeforeValidator(to_time_ms, str | int),
]
Statuses = Annotated[
    list[RideStatus] | None, Query(description="One or several."), BeforeValidator(_split, list[RideStatus])
]
CityName = Annotated[
    str | None,
    Query(description="`other` is outside every city.", max_length=64),
    AfterValidator(lambda name: name or None),
]
Cursor = Annotated[
    str | None, Query(description="The `next` of the page before.", pattern=r"^\d{1,15}_([0-9a-f]{2})+$")
]
Stops = Annotated[
    list[str] | None,
    Query(description="Each stop as `latitude,longitude`, in order. Repeat it, or put `;` between stops."),
]
IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key"), AfterValidator(to_identifier)]
LastEventId = Annotated[int | None, Header(alias="Last-Event-ID", ge=0, lt=1 << 53)]


def to_via(given: list[str] | None) -> list[Point]:
    """A request's JSON list of stops is read too."""
    try:
        stops = [stop for text in given or () for stop in _stops_in(text.strip())]
        return [(stop["latitude"], stop["longitude"]) for stop in to_stops(stops)]
    except ValueError as error:
        raise invalid(f"stops {error}") from None


def _stops_in(text: str) -> list[object]:
    if text.startswith("["):
        return [*orjson.loads(text)]
    pairs = [each.split(",") for each in text.split(";") if each.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("must be pairs such as 40.75,-73.98")
    return [{"latitude": latitude, "longitude": longitude} for latitude, longitude in pairs]


def to_point(latitude: float | None, longitude: float | None, of: str = "") -> Point:
    if problem := position_problem(latitude, longitude, of):
        raise invalid(problem)
    assert latitude is not None
    assert longitude is not None
    return latitude, longitude
