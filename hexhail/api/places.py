"""The search for places by name or address, for the public route and for the control room."""

from hexhail.api.backend import Backend
from hexhail.api.refusals import RefusalError
from partitioners.cells import Point, distance_m
from processors.places.place import Place


class FoundPlace(Place):
    distanceM: float | None


async def matching_places(backend: Backend, query: str, point: Point | None, most: int) -> list[FoundPlace]:
    """Best match first."""
    if behind := backend.index_updater.records_to_catch_up:
        raise RefusalError(503, "indexing", f"this replica is indexing the places: {behind:,} records to go")
    return [
        {**place, "distanceM": point and round(distance_m(point, (place["latitude"], place["longitude"])), 1)}
        for place in await backend.place_search.find(query, point, most)
    ]
