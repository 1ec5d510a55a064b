"""Finds the nearest places, ring by ring."""

import struct
from typing import NamedTuple, Protocol

import orjson

from partitioners.cells import Point, point_to_vector
from processors import kernel
from processors.places.place import Place

_VECTOR = struct.Struct("<ddd")


class PlaceScanner(Protocol):
    """A store's places of one category, or of all."""

    def may_hold_places(self, block: int) -> bool: ...

    def values_in(self, cell: int) -> list[bytes]:
        """The cell's places, each as `to_value` encodes it."""


class Nearby(NamedTuple):
    places: list[tuple[float, Place]]
    """Each place with its distance, nearest first."""
    scanned: int


def to_value(place: Place) -> bytes:
    """The place's position as a vector, followed by its JSON. The kernel reads only the vector."""
    return _VECTOR.pack(*point_to_vector(place["latitude"], place["longitude"])) + orjson.dumps(place)


def to_place(value: bytes) -> Place:
    place: Place = orjson.loads(value[_VECTOR.size :])
    return place


def nearest_places(scanner: PlaceScanner, point: Point, radius_m: float, most: int) -> Nearby:
    found, scanned = kernel.nearest_places(scanner, point, radius_m, most)
    return Nearby([(metres, to_place(value)) for metres, value in found], scanned)
