"""Runs the gate. At least once: offsets are committed only after what they produced is stored."""

import time
from importlib.util import find_spec
from typing import TYPE_CHECKING

from confluent_kafka import KafkaException, Message

from processors.gate.stage import GateStage
from processors.schema.topics import DRIVER_EVENTS, RIDE_ACTIONS, RIDER_REQUESTS
from topology.clock import Every, Pace, now_ms
from topology.errors import HexhailError
from topology.kafka.clients import IN_BULK, ON_DEMAND, close_consumer
from topology.kafka.messages import Messages, by_topic
from topology.kafka.published import PublishedFollower
from topology.kafka.sender import Sender
from topology.kafka.skipping import StaleSkipper
from topology.kafka.unreadable import REASON
from topology.runners.gate.dispatcher_progress import ProgressWatcher
from topology.runners.gate.member import Member
from topology.runners.gate.removed import removed_inputs
from topology.settings import Settings
from topology.telemetry.positions import consumer_positions
from topology.telemetry.status import StageStatus

if TYPE_CHECKING:
    from topology.runners.gate.decoding import Decoder, Sifted

_BATCH = 2000
_PING_BATCH = 5000
# librdkafka spends half a kilobyte on a record, so small fetches and a short queue bound the gate's memory.
_READING_PINGS = IN_BULK | {"max.partition.fetch.bytes": 96 << 10, "fetch.min.bytes": 64 << 10}
_COMMIT_INTERVAL_S = 0.5
_IDLE_WAIT_S = 0.02
_SHUTDOWN_WAIT_S = 3
_STUCK_AFTER_S = 5
_STUCK = "Kafka stores no pings on some partition of driver-locations: check that each has a leader"


def new_decoder(settings: Settings, *names: str) -> "Decoder | None":
    if settings.schema_registry_url is None:
        return None
    if not all(map(find_spec, ("fastavro", "grpc_tools", "httpx2"))):
        raise HexhailError('schema_registry_url needs the extra registry: pip install "hexhail[registry]"')
    from topology.registry.schemas import Schemas
    from topology.runners.gate.decoding import Decoder

    return Decoder(Schemas(settings), {settings.topic(name): name for name in names})


class GateRunner:
    def __init__(self, settings: Settings, status: StageStatus) -> None:
        self._status = status
        self._follower = PublishedFollower(settings)
        self._gate = GateStage(settings, self._follower.published, status.counts)
        self._request_topic = settings.topic(RIDER_REQUESTS)
        self._names = {settings.topic(name): name for name in (RIDER_REQUESTS, RIDE_ACTIONS)}
        self._ping_decoder = new_decoder(settings, DRIVER_EVENTS)
        self._request_decoder = new_decoder(settings, RIDER_REQUESTS, RIDE_ACTIONS)
        # Pings have their own consumer and producer, so that a backlog of them delays no request.
        self._ping_sender = Sender(settings, batching=status.batching)
        self._sender = Sender(settings, batching=status.batching)
        self._report_removed(settings)
        self._pings = self._join(settings, "gate-pings", [settings.topic(DRIVER_EVENTS)], _READING_PINGS)
        self._requests = self._join(settings, "gate-requests", [*self._names], ON_DEMAND)
        self._members = self._pings, self._requests
        self._skipper = StaleSkipper(settings, status.counts)
        self._progress = ProgressWatcher(settings)
        self._uncommitted: set[Member] = set()
        self._pings_stuck_since: float | None = None
        self._ping_wait_due = Every(_STUCK_AFTER_S)
        self._ping_seconds, self._request_seconds = map(status.batch_seconds.labels, ("pings", "requests"))

    def run(self) -> None:
        commit_due = Every(_COMMIT_INTERVAL_S)
        ping_pace = Pace(shortest_s=0.02, per_record_s=0.0005, longest_s=0.2, full_batch=_PING_BATCH)
        request_pace = Pace(shortest_s=0.02, per_record_s=0.004, longest_s=0.05, full_batch=_BATCH)
        pings: list[Message] = []
        while not self._status.stopping:
            self._status.beat()
            self._follower.poll()
            self._release_held()
            if self._can_hold_pings() and self._ping_sender.has_room(0.01):
                pings += self._pings.take(_PING_BATCH - len(pings))
            is_behind, is_committing = len(pings) == _PING_BATCH, commit_due()
            if pings and (is_behind or is_committing or not ping_pace.left_s()):
                ping_pace.took(len(pings))
                self._route_pings(pings)
                pings = []
            self._hold_back_requests()
            if left_s := request_pace.left_s():
                time.sleep(0 if is_behind else min(left_s, _IDLE_WAIT_S))
            elif requests := self._requests.gather(_BATCH, 0 if is_behind else _IDLE_WAIT_S):
                request_pace.took(len(requests))
                self._route_requests(requests)
            self._sender.send(self._gate.tick(now_ms()))
            self._reject_unreadable()
            if is_committing:
                self._commit_patiently()
        self._route_pings(pings)
        self._finish()

    def _join(self, settings: Settings, group: str, topics: list[str], config: dict[str, int]) -> Member:
        member = Member(settings, group, topics, config, self._announce)
        self._status.positions.sources[group] = lambda: consumer_positions(member.consumer)
        return member

    @property
    def _has_joined(self) -> bool:
        return all(member.partitions is not None for member in self._members)

    def _announce(self) -> None:
        if self._has_joined:
            self._status.serve(f"{sum(member.partitions or 0 for member in self._members)} input partitions")

    def _route_pings(self, messages: list[Message]) -> None:
        if not messages:
            return
        with self._ping_seconds.time():
            skipped = self._status.counts["skipped_pings"]
            messages = self._skipper.sift(messages, self._pings.consumer)
            if self._status.counts["skipped_pings"] > skipped:
                self._gate.zones.note_gap(now_ms())
            if self._ping_decoder:
                self._route_decoded(self._ping_decoder.sift(messages), self._ping_sender)
            else:
                self._ping_sender.send(self._gate.take(Messages(DRIVER_EVENTS, messages), now_ms()))
        self._uncommitted.add(self._pings)

    def _route_decoded(self, sifted: "Sifted", sender: Sender) -> None:
        sender.send([out for run in sifted.runs for out in self._gate.take(run, now_ms())])
        sender.send([self._gate.reject(record, reason) for record, reason in sifted.refused])

    def _release_held(self) -> None:
        if not (self._ping_decoder and self._request_decoder):
            return
        for decoder, sender, member in (
            (self._ping_decoder, self._ping_sender, self._pings),
            (self._request_decoder, self._sender, self._requests),
        ):
            if sifted := decoder.release():
                self._route_decoded(sifted, sender)
                self._uncommitted.add(member)
        self._status.hinder("schema registry", self._request_decoder.trouble or self._ping_decoder.trouble)

    def _can_hold_pings(self) -> bool:
        """Whether the decoder has room for more pings.

        While a schema cannot be fetched, this drops the oldest held pings. Otherwise the pings of that one
        schema would stop all others.
        """
        if (decoder := self._ping_decoder) and decoder.is_full and decoder.trouble:
            self._status.counts["skipped_pings"] += decoder.drop_oldest()
            self._gate.zones.note_gap(now_ms())
        return not (decoder and decoder.is_full)

    def _reject_unreadable(self) -> None:
        for member in self._members:
            while member.unreadable.passed:
                self._sender.send([self._gate.reject(member.unreadable.passed.pop(0), REASON)])

    def _report_removed(self, settings: Settings) -> None:
        """Writes a dead letter for each gap of deleted inputs. No repair can bring those inputs back."""
        for first, reason in removed_inputs(settings):
            self._status.log.error("offset %d of %s partition %d: %s", first.offset, *first[:2], reason)
            self._sender.send([self._gate.reject(first, reason)])

    def _hold_back_requests(self) -> None:
        """Pauses requests while the gate has no room. Actions pause only if the decoder is full."""
        gate, now = self._gate, now_ms()
        if progress := self._progress.news():
            gate.admission.observe(progress, now)
        wants_requests = gate.wants(RIDER_REQUESTS, now)
        if self._request_decoder and self._request_decoder.is_full:
            self._requests.pause(*self._names)
        elif wants_requests:
            self._requests.resume()
        else:
            self._requests.pause(self._request_topic)
        if gate.shed or not wants_requests:
            self._progress.keep_watching()

    def _route_requests(self, messages: list[Message]) -> None:
        with self._request_seconds.time():
            if self._request_decoder:
                self._route_decoded(self._request_decoder.sift(messages), self._sender)
            else:
                now, runs = now_ms(), by_topic(messages, self._names)
                self._sender.send([out for run in runs for out in self._gate.take(run, now)])
        self._progress.count(len(messages))
        self._uncommitted.add(self._requests)

    def _commit_patiently(self) -> None:
        while not self._commit(1) and not self._status.stopping:
            self._status.serving = False
            self._status.beat()
        self._status.serving = self._has_joined
        for member in self._members:
            member.rejoin_if_cut()

    def _commit(self, wait_s: float) -> bool:
        self._sender.send(self._gate.flush())
        if not self._sender.flush(wait_s):
            return False
        ready = self._uncommitted if self._flush_pings(wait_s) else self._uncommitted - {self._pings}
        self._uncommitted = self._uncommitted - ready
        unsent = {(self._request_topic, each): at for each, at in self._gate.shed.first_offsets().items()}
        for decoder in filter(None, (self._ping_decoder, self._request_decoder)):
            unsent |= {tp: min(at, unsent.get(tp, at)) for tp, at in decoder.first_offsets().items()}
        for member in ready:
            try:
                member.commit(at_most=unsent)
            except KafkaException as error:
                self._status.log.warning(
                    "offsets not committed, so records may repeat: %s", error.args[0].str()
                )
        if unsent:
            self._uncommitted.add(self._requests)
        return True

    def _flush_pings(self, wait_s: float) -> bool:
        """Whether all pings are stored. After a failure it seldom waits, so requests and actions go on."""
        now, since = time.monotonic(), self._pings_stuck_since
        may_wait = since is None or self._status.stopping or self._ping_wait_due()
        is_flushed = self._ping_sender.flush(wait_s if may_wait else 0)
        self._pings_stuck_since = None if is_flushed else since or now
        self._status.hinder(
            "pings", _STUCK if now - (self._pings_stuck_since or now) > _STUCK_AFTER_S else None
        )
        return is_flushed

    def _finish(self) -> None:
        for decoder in filter(None, (self._ping_decoder, self._request_decoder)):
            decoder.schemas.close()
        while self._gate.shed:
            self._sender.send(self._gate.shed.pop())
        if self._commit(_SHUTDOWN_WAIT_S) and self._pings_stuck_since is None:
            close_consumer(self._pings.consumer)
            close_consumer(self._requests.consumer)
            self._follower.close()


def run_gate(settings: Settings, status: StageStatus) -> None:
    status.stop_on_signals()
    GateRunner(settings, status).run()
