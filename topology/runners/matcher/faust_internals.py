"""All that relies on private parts of Faust and aiokafka. `tests/test_internals.py` fails if one moves.

Faust spends more on an event than a matcher spends on a search. So it is made to deliver each partition's
share of a fetch as one event, whose value is the list of records.
"""

import asyncio
import os
import sys
import threading
from dataclasses import replace
from typing import Any

import faust
from faust.app.base import BootStrategy
from faust.transport.drivers.aiokafka import Consumer, Transport
from faust.types import TP

from processors.schema.records import Incoming
from topology.clock import Pace

_LONGEST_FETCH_MS = 400
_SHUTDOWN_WAIT_S = 8


class BatchConsumer(Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pace = Pace(shortest_s=0.005, per_record_s=0.001, longest_s=0.05)

    async def _wait_next_records(self, timeout: float) -> Any:
        if left_s := self._pace.left_s():
            await asyncio.sleep(left_s)
        fetched, active = await super()._wait_next_records(timeout)
        if not fetched:
            return fetched, active
        self._pace.took(sum(map(len, fetched.values())))
        return {tp: [_as_one(records)] for tp, records in fetched.items() if records}, active

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Does nothing. The offsets between two events are the records of the later event, not a gap."""

    def _new_offset(self, tp: TP) -> int | None:
        """The offset to commit. One agent takes events in order, so all up to its latest are done."""
        acknowledged = self._acked.pop(tp, [])
        self._acked_index.pop(tp, None)
        return max(acknowledged) + 1 if acknowledged else None

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Any:
        return [*super()._filter_tps_with_pending_acks(topics)]

    def shorten_idle_fetches(self) -> None:
        """Changes two waits for which Faust has no setting.

        If records stay unread for 100 ms, aiokafka fetches only the other partitions. If those are idle,
        Faust makes that fetch wait for 1.5 s.
        """
        thread: Any = self._thread
        fetcher = thread._consumer._fetcher
        fetcher._prefetch_backoff = max(fetcher._prefetch_backoff, 1)
        fetcher._fetch_max_wait_ms = min(fetcher._fetch_max_wait_ms, _LONGEST_FETCH_MS)


class BatchTransport(Transport):
    Consumer = BatchConsumer


class _Boot(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class BatchApp(faust.App):
    BootStrategy = _Boot

    def _new_transport(self) -> BatchTransport:
        return BatchTransport(self.conf.broker_consumer, self)


class Worker(faust.Worker):
    def _setup_logging(self) -> None:
        """Does nothing, since the command line has already set up logging."""

    def carp(self, msg: str) -> None:
        """Suppresses the banner that Faust prints on Ctrl-C."""

    async def on_startup_finished(self) -> None:
        """Does nothing. The stage announces itself once it has caught up."""

    def on_worker_shutdown(self) -> None:
        # After a crash, Faust's orderly stop now and then waits for good. A matcher has nothing to save.
        deadline = threading.Timer(_SHUTDOWN_WAIT_S, self._end_now)
        deadline.daemon = True
        deadline.start()

    def _end_now(self) -> None:
        if error := self.crash_reason:
            sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1 if error else 0)


def _as_one(records: list[Any]) -> Any:
    batch = [
        Incoming(r.topic, r.partition, r.offset, r.timestamp, r.key, r.value, r.headers) for r in records
    ]
    return replace(records[-1], value=batch)
