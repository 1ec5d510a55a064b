"""Has Faust deliver each partition's share of a fetch as one event, whose value is the list of records.

Faust spends more on an event than a matcher spends on a search. All that reaches into its private parts, and
aiokafka's, is here.
"""

import asyncio
from dataclasses import replace
from typing import Any

from faust.transport.drivers.aiokafka import Consumer, Transport
from faust.types import TP

from processors.records import Incoming
from topology.clock import Pace

_LONGEST_FETCH_MS = 400


class BatchConsumer(Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pace = Pace(shortest_s=0.015, per_record_s=0.002, longest_s=0.03)

    async def _wait_next_records(self, timeout: float) -> Any:
        if left_s := self._pace.left_s():
            await asyncio.sleep(left_s)
        fetched, active = await super()._wait_next_records(timeout)
        if not fetched:
            return fetched, active
        self._pace.took(sum(map(len, fetched.values())))
        return {place: [_as_one(records)] for place, records in fetched.items() if records}, active

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """The offsets between two events are the later one's records, not a gap."""

    def _new_offset(self, tp: TP) -> int | None:
        """One agent takes the events in order, so all before the last that it has finished is done."""
        acknowledged = self._acked.pop(tp, [])
        self._acked_index.pop(tp, None)
        return max(acknowledged) + 1 if acknowledged else None

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Any:
        return [*super()._filter_tps_with_pending_acks(topics)]

    def shorten_idle_fetches(self) -> None:
        """Left with records unread for 100 ms, aiokafka fetches only the other partitions, and if those are
        idle Faust has it wait 1.5 s for them. Neither figure is a setting of Faust's."""
        thread: Any = self._thread
        fetcher = thread._consumer._fetcher
        fetcher._prefetch_backoff = max(fetcher._prefetch_backoff, 1)
        fetcher._fetch_max_wait_ms = min(fetcher._fetch_max_wait_ms, _LONGEST_FETCH_MS)


class BatchTransport(Transport):
    Consumer = BatchConsumer


def _as_one(records: list[Any]) -> Any:
    batch = [
        Incoming(r.topic, r.partition, r.offset, r.timestamp, r.key, r.value, r.headers) for r in records
    ]
    return replace(records[-1], value=batch)
