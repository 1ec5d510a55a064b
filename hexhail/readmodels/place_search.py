"""Searches places by name and address, without holding up the API's loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from partitioners.cells import Point
from processors.places.place import Place
from topology.stores.place_index import PlaceIndex
from topology.stores.places import RocksPlaceStore


class PlaceSearch:
    def __init__(self, index: PlaceIndex, places: RocksPlaceStore) -> None:
        self._index, self._places = index, places
        # In the loop's own pool, a queue of searches would keep the readers of Kafka waiting.
        self._thread = ThreadPoolExecutor(1, "place-search")

    async def find(self, query: str, point: Point | None, most: int) -> list[Place]:
        loop = asyncio.get_running_loop()
        ids = await loop.run_in_executor(self._thread, self._index.search, query, point, most)
        # The index and the store each follow the topic, so either may be a moment ahead.
        return [place for place_id in ids if (place := self._places.get(place_id))]

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
