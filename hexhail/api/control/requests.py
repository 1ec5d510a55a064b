"""Reads the requests that are newer than the last ride, since no view has those that nobody has opened."""

import time
from bisect import bisect_left
from contextlib import suppress
from typing import NamedTuple

from hexhail.readmodels.rides import Record
from processors.kernel import received_ms
from processors.schema.inputs import check_request_times, read_request
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.ride_ids import ride_id_of
from processors.schema.topics import DEAD_LETTERS, ENRICHED_REQUESTS, RIDER_REQUESTS
from topology.clock import now_ms
from topology.kafka.admin import Admin
from topology.kafka.messages import incoming
from topology.kafka.offsets import Span, end_offsets, offsets_at, span_since, unfinished
from topology.kafka.reading import scan
from topology.kafka.topics import partitions_of
from topology.settings import Settings

MOST_READ = 250
"""The newest of each partition."""
_READ_WITHIN_S = 10


class SeenRequest(NamedTuple):
    request: Record
    """With its `rideId` and `receivedAt`."""
    last_stage: str
    """The last stage that it was handed to."""


class RequestReader:
    def __init__(self, settings: Settings, admin: Admin) -> None:
        self._settings, self._admin = settings, admin
        self._span = Span({}, {})
        self._requests: list[Record] = []

    def between(self, since_ms: int, until_ms: int) -> list[SeenRequest]:
        """The valid requests, oldest first. Blocks while it asks the brokers."""
        if since_ms >= until_ms:
            return []
        admin = self._admin
        last = end_offsets(admin, partitions_of(admin, [self._settings.topic(RIDER_REQUESTS)]))
        starts, ends = offsets_at(admin, last, since_ms), offsets_at(admin, last, until_ms)
        span = Span({tp: max(start, ends[tp] - MOST_READ) for tp, start in starts.items()}, ends)
        if span != self._span:
            self._requests, self._span = self._read(span), span
        requests = self._requests
        routed = self._count_followed_by(ENRICHED_REQUESTS)
        # The gate has also dealt with those that a dead letter follows. It may have refused them.
        judged = max(routed, self._count_followed_by(DEAD_LETTERS)) if routed < len(requests) else routed
        return [
            *(SeenRequest(each, "dispatcher") for each in requests[:routed]),
            *(SeenRequest(each, "gate") for each in requests[judged:]),
        ]

    def _count_followed_by(self, name: str) -> int:
        """How many of the requests are no newer than the topic's last record."""
        tps = partitions_of(self._admin, [self._settings.topic(name)])

        def is_newer(request: Record) -> bool:
            return not unfinished(*span_since(self._admin, tps, request["receivedAt"]))

        return bisect_left(self._requests, True, key=is_newer)

    def _read(self, span: Span) -> list[Record]:
        requests, give_up_at = [], time.monotonic() + _READ_WITHIN_S
        for messages in scan(self._settings, "api", span):
            if time.monotonic() > give_up_at:
                raise TimeoutError
            for message in messages:
                with suppress(InvalidRecordError):
                    requests.append(_to_request(incoming(message)))
        return sorted(requests, key=lambda request: request["receivedAt"])


def _to_request(record: Incoming) -> Record:
    """With the id and the time that the gate gives it."""
    raw, received_at = read_request(record.value), received_ms(record.time_ms, now_ms())
    check_request_times(raw, received_at)
    return {**raw, "rideId": ride_id_of(raw, record), "receivedAt": received_at}
