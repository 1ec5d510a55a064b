"""A place: as users give it, and as a value of `places`."""

from typing import Annotated, NotRequired

import orjson
from typing_extensions import TypedDict

from processors.schema.fields import Identifier, Latitude, Longitude, Maybe, Metadata, Product, Text
from processors.schema.inputs import LATITUDES, LONGITUDES, check_size, named, position_problem, reader
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.topics import PLACES
from processors.schema.wire import refuse_newer

_FORMAT = 1


class Place(TypedDict):
    placeId: Annotated[Identifier, named("placeId")]
    latitude: Annotated[Latitude, named(*LATITUDES)]
    longitude: Annotated[Longitude, named(*LONGITUDES)]
    category: NotRequired[Maybe[Product]]
    name: NotRequired[Text | None]
    address: NotRequired[Text | None]
    otherNames: NotRequired[Annotated[list[Text] | None, named("otherNames")]]
    metadata: NotRequired[Metadata | None]


_read = reader(Place)


def read_place(value: bytes | None) -> Place:
    """A missing `category`, `name` or `metadata` becomes None. Raises `InvalidRecordError`."""
    place = _read(value)
    if problem := position_problem(place["latitude"], place["longitude"]):
        raise InvalidRecordError(problem)
    place.setdefault("category", None)
    place.setdefault("name", None)
    place.setdefault("metadata", None)
    return place


def read_new_place(value: bytes) -> Place:
    """Like `read_place`, but also refuses a place that would be too large once stored."""
    place = read_place(value)
    place_record(place)
    return place


def read_stored_place(value: bytes) -> Place:
    if not value.startswith(b'{"v":%d,' % _FORMAT):
        refuse_newer(value, _FORMAT)
    return read_place(value)


def place_record(place: Place) -> Outgoing:
    """Raises `InvalidRecordError` for a place that is too large to be read back."""
    value = orjson.dumps({"v": _FORMAT, **place})
    check_size(value)
    return Outgoing(PLACES, place["placeId"].encode(), value)


def removal_record(place_id: str) -> Outgoing:
    return Outgoing(PLACES, place_id.encode(), None)
