"""Finds the nearest places, ring by ring."""

from typing import NamedTuple

from partitioners.cells import Point
from processors import kernel
from processors.places.place import Place
from processors.places.store import PlaceStore, to_place


class Nearby(NamedTuple):
    places: list[tuple[float, Place]]
    """With their distances, nearest first."""
    scanned: int


def nearest_places(
    store: PlaceStore, point: Point, radius_m: float, most: int, category: str | None
) -> Nearby:
    found, scanned = kernel.nearest_places(store.scanner(category), point, radius_m, most)
    return Nearby([(metres, to_place(value)) for metres, value in found], scanned)
