"""Runs the gate. At least once: offsets are committed only after what they produced is stored."""

import time
from collections import defaultdict
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from processors.gate.actions import route_action
from processors.gate.pings import HALO_HEADERS, PingGate
from processors.gate.requests import route_request
from processors.records import (
    DRIVER_EVENTS,
    DRIVER_LOCATIONS,
    MAX_DEAD_LETTER_BYTES,
    RIDE_ACTIONS,
    RIDER_REQUESTS,
    InvalidRecordError,
    dead_letter,
)
from topology.clients import IN_BURSTS, Sender, incoming, new_consumer, take
from topology.clock import Every, Pace, now_ms
from topology.positions import consumer_positions
from topology.settings import Settings
from topology.shards import ShardFollower
from topology.skipping import StaleSkipper
from topology.status import StageStatus

_BATCH = 1000
_PING_BATCH = 3000
_LARGE_BATCHES = {"batch.size": 256 << 10}
"""librdkafka makes a request of each batch. At 32 KiB a ping costs the broker twice as much."""
_COMMIT_INTERVAL_S = 0.5
_IDLE_WAIT_S = 0.01
_SHUTDOWN_WAIT_S = 3


class Gate:
    def __init__(self, settings: Settings, status: StageStatus) -> None:
        self._status = status
        self._shards = ShardFollower(settings)
        self._ping_gate = PingGate(settings, self._shards.router(), status.counts)
        self._locations = settings.topic(DRIVER_LOCATIONS)
        self._actions = settings.topic(RIDE_ACTIONS)
        patient = {"message.timeout.ms": 0, "message.max.bytes": MAX_DEAD_LETTER_BYTES}
        # Pings have their own consumer and producer, so that a backlog of them delays no request.
        self._ping_sender = Sender(settings, patient | _LARGE_BATCHES | status.batching.producer_config())
        self._sender = Sender(settings, patient | status.batching.producer_config())
        self._assigned: dict[str, int] = {}
        self._pings = self._subscribe(settings, "gate-pings", [settings.topic(DRIVER_EVENTS)], IN_BURSTS)
        self._requests = self._subscribe(
            settings,
            "gate-requests",
            [settings.topic(RIDER_REQUESTS), self._actions],
            IN_BURSTS | {"fetch.queue.backoff.ms": 15},
        )
        self._skipper = StaleSkipper(settings, status, self._pings)
        self._uncommitted: set[Consumer] = set()

    def run(self) -> None:
        commit_due = Every(_COMMIT_INTERVAL_S)
        pace = Pace(_BATCH, shortest_s=0, per_record_s=0.001, longest_s=0.08)
        ping_seconds, request_seconds = map(self._status.batch_seconds.labels, ("pings", "requests"))
        while not self._status.stopping:
            self._status.beat()
            self._ping_gate.router = self._shards.router()
            if pings := take(self._pings, _PING_BATCH):
                with ping_seconds.time():
                    self._route_pings(pings)
                self._skipper.after(pings[-1])
            if left_s := pace.left_s():
                time.sleep(0 if pings else min(left_s, _IDLE_WAIT_S))
            elif requests := take(self._requests, _BATCH, 0 if pings else _IDLE_WAIT_S):
                pace.took(len(requests))
                with request_seconds.time():
                    self._route_requests(requests)
            if commit_due():
                self._ping_gate.forget(now_ms())
                while not self._commit(1) and not self._status.stopping:
                    self._status.serving = False
                    self._status.beat()
                self._status.serving = len(self._assigned) == 2
        if self._commit(_SHUTDOWN_WAIT_S):
            self._pings.close()
            self._requests.close()
            self._shards.close()

    def _subscribe(self, settings: Settings, group: str, topics: list[str], pace: dict[str, int]) -> Consumer:
        def on_assign(_: Consumer, partitions: list[TopicPartition]) -> None:
            self._assigned[group] = len(partitions)
            if len(self._assigned) == 2:
                self._status.serve(f"{sum(self._assigned.values())} input partitions")

        consumer = new_consumer(settings, group, pace)
        consumer.subscribe(topics, on_assign=on_assign)
        self._status.positions.sources[group] = lambda: consumer_positions(consumer)
        return consumer

    def _route_pings(self, messages: list[Message]) -> None:
        # The hot loop. Sorting by partition first fills the producer's batches within its short linger.
        route, now = self._ping_gate.route, now_ms()
        homes: dict[int, list[dict[str, Any]]] = defaultdict(list)
        copies: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for message in messages:
            try:
                routed = route(message.value(), message.timestamp()[1], now)
            except InvalidRecordError as error:
                self._reject(self._ping_sender, message, error)
                continue
            if routed is not None:
                key, value, partitions = routed
                record = {"key": key, "value": value}
                homes[partitions[0]].append(record)
                if len(partitions) > 1:
                    for partition in partitions[1:]:
                        copies[partition].append(record)
        for partition in homes.keys() | copies.keys():
            self._ping_sender.send_many(self._locations, partition, homes[partition])
            self._ping_sender.send_many(self._locations, partition, copies[partition], HALO_HEADERS)
        self._status.counts["pings"] += len(messages)
        self._uncommitted.add(self._pings)

    def _route_requests(self, messages: list[Message]) -> None:
        now, router = now_ms(), self._shards.router()
        for message in messages:
            record = incoming(message)
            try:
                if record.topic == self._actions:
                    self._status.counts["actions"] += 1
                    self._sender.send(route_action(record, now))
                else:
                    self._status.counts["requests"] += 1
                    self._sender.send(route_request(record, router, now))
            except InvalidRecordError as error:
                self._reject(self._sender, message, error)
        self._uncommitted.add(self._requests)

    def _reject(self, sender: Sender, message: Message, error: InvalidRecordError) -> None:
        sender.send([dead_letter(incoming(message), str(error))])
        self._status.counts["dead_letters"] += 1

    def _commit(self, wait_s: float) -> bool:
        if not (self._sender.flush(wait_s) and self._ping_sender.flush(wait_s)):
            return False
        while self._uncommitted:
            try:
                self._uncommitted.pop().commit(asynchronous=True)
            except KafkaException as error:
                self._status.log.warning(
                    "offsets not committed, so records may repeat: %s", error.args[0].str()
                )
        return True


def run_gate(settings: Settings, status: StageStatus) -> None:
    status.stop_on_signals()
    Gate(settings, status).run()
