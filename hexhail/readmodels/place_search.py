"""Keeps the index of places' words, and searches it, without holding up the API's loop.

The index reads `places` apart from the store, at its own offsets. So it can be minutes behind the store.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Message

from hexhail.readmodels.updater import Updater
from hexhail.readmodels.views import place_changes
from partitioners.cells import Point
from processors.places.place import Place
from processors.schema.topics import PLACES
from topology.kafka.admin import Admin
from topology.settings import Settings
from topology.stores.place_index import PlaceIndex, Prepared, prepare
from topology.stores.places import RocksPlaceStore

_WORK_S, _REST_S = 0.002, 0.001


class IndexUpdater(Updater):
    """Splits places into words on the loop, in short turns. Only SQLite's part runs in a thread.

    A thread that ran Python all the time would starve the loop, which would wait 5 ms for the interpreter's
    lock after each system call.
    """

    _batch = 5000

    def __init__(self, settings: Settings, admin: Admin, index: PlaceIndex) -> None:
        super().__init__(settings, admin, [PLACES], index, deletes=True)
        self._index = index

    async def _apply(self, messages: list[Message], checkpoint: bytes) -> None:
        changes: dict[bytes, Prepared | None] = {}
        rest_at = time.monotonic() + _WORK_S
        for key, place in place_changes(messages):
            changes[key] = prepare(place)
            if time.monotonic() > rest_at:
                await asyncio.sleep(_REST_S)
                rest_at = time.monotonic() + _WORK_S
        await asyncio.to_thread(self._index.write_prepared, changes, checkpoint)

    async def _tidy(self) -> None:
        is_merging = await asyncio.to_thread(self._index.is_scattered)
        while is_merging:
            is_merging = await asyncio.to_thread(self._index.merge_some)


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
