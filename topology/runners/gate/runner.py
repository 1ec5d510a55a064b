"""Runs the gate. At least once: offsets are committed only after what they produced is stored."""

import threading
import time
from importlib.util import find_spec
from typing import TYPE_CHECKING

from confluent_kafka import KafkaException

from processors.gate.stage import GateStage
from processors.kernel import RecordBlock
from processors.schema.topics import DRIVER_EVENTS, RIDE_ACTIONS, RIDER_REQUESTS
from processors.stage import Fetched
from topology.clock import Every, Pace, now_ms
from topology.errors import HexhailError
from topology.kafka.fetcher import Fetcher
from topology.kafka.pings import PingFetcher
from topology.kafka.published import PublishedFollower
from topology.kafka.sender import Sender
from topology.kafka.unreadable import REASON
from topology.runners.gate.dispatcher_progress import ProgressWatcher
from topology.runners.gate.member import Member
from topology.runners.gate.removed import removed_inputs
from topology.settings import Settings
from topology.telemetry.status import StageStatus

if TYPE_CHECKING:
    from topology.runners.gate.decoding import Decoder, Sifted

_BATCH = 2000
_PING_BATCH = 10_000
# Each Fetch leads to a Produce and to a turn of a matcher, whose costs hardly depend on their size.
_PING_PACE = Pace(shortest_s=0.02, per_record_s=0.001, longest_s=0.15)
_REQUEST_PACE = Pace(shortest_s=0.03, per_record_s=0.002, longest_s=0.06)
_ACTION_PACE = Pace(shortest_s=0.02, per_record_s=0.006, longest_s=0.1)
_COMMIT_INTERVAL_S = 0.5
_IDLE_WAIT_S = 0.02
_ROOM_WAIT_S = 0.005
_REVOKE_WAIT_S = 1
_SHUTDOWN_WAIT_S = 3
_STUCK_AFTER_S = 5
_STUCK = "Kafka stores no pings on some partition of driver-locations or dead-letters: check their leaders"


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
        self._ping_decoder = new_decoder(settings, DRIVER_EVENTS)
        self._request_decoder = new_decoder(settings, RIDER_REQUESTS, RIDE_ACTIONS)
        # Pings have their own group and connections, so that a backlog of them delays no request.
        self._ping_sender = Sender(settings, batching=status.batching)
        self._sender = Sender(settings, batching=status.batching)
        self._report_removed(settings)
        self._has_news = threading.Event()
        wake = self._has_news.set
        self._pings = PingFetcher(settings, DRIVER_EVENTS, _PING_PACE, wake, status.counts)
        self._requests = Fetcher(settings, RIDER_REQUESTS, _REQUEST_PACE, wake)
        self._actions = Fetcher(settings, RIDE_ACTIONS, _ACTION_PACE, wake)
        self._ping_member = self._join(settings, "gate-pings", self._pings)
        self._request_member = self._join(settings, "gate-requests", self._requests, self._actions)
        self._members = self._ping_member, self._request_member
        self._progress = ProgressWatcher(settings)
        self._pings_stuck_since: float | None = None
        self._ping_wait_due = Every(_STUCK_AFTER_S)
        self._ping_seconds, self._request_seconds = map(status.batch_seconds.labels, ("pings", "requests"))

    def run(self) -> None:
        commit_due, chores_due = Every(_COMMIT_INTERVAL_S), Every(_IDLE_WAIT_S)
        while not self._status.stopping:
            self._has_news.clear()
            self._status.beat()
            if chores_due():
                self._do_chores()
            has_more = self._route_pings()
            if self._wants_requests():
                has_more |= self._route_rides(self._requests)
            has_more |= self._route_rides(self._actions)
            self._sender.send(self._gate.tick(now_ms()))
            if commit_due():
                self._commit_patiently()
            if not has_more:
                self._has_news.wait(_IDLE_WAIT_S)
        self._finish()

    def _do_chores(self) -> None:
        self._follower.poll()
        self._release_held()
        for member in self._members:
            member.poll()

    def _join(self, settings: Settings, group: str, *fetchers: Fetcher) -> Member:
        member = Member(settings, group, fetchers, self._announce, lambda: self._commit(_REVOKE_WAIT_S))
        self._status.positions.sources[group] = member.offsets
        return member

    @property
    def _has_joined(self) -> bool:
        return all(member.partitions is not None for member in self._members)

    def _announce(self) -> None:
        if self._has_joined:
            self._status.serve(f"{sum(member.partitions or 0 for member in self._members)} input partitions")

    def _route_pings(self) -> bool:
        """Routes one batch if there is room for it. Returns whether to come back at once."""
        if not self._can_hold_pings():
            return False
        if self._pings.has_more and not self._ping_sender.has_room(_ROOM_WAIT_S):
            return True
        skipped = self._status.counts["skipped_pings"]
        block = self._pings.take(_PING_BATCH)
        if self._status.counts["skipped_pings"] > skipped:
            self._gate.zones.note_gap(now_ms())
        if block:
            with self._ping_seconds.time():
                self._route(DRIVER_EVENTS, block, self._ping_decoder, self._ping_sender)
        self._reject_unreadable(self._pings)
        return self._pings.has_more

    def _route_rides(self, fetcher: Fetcher) -> bool:
        """Routes one batch of requests or of actions. Returns whether more are waiting."""
        if self._request_decoder and self._request_decoder.is_full:
            return False
        if block := fetcher.take(_BATCH):
            with self._request_seconds.time():
                self._route(fetcher.name, block, self._request_decoder, self._sender)
            self._progress.count(len(block))
        self._reject_unreadable(fetcher)
        return fetcher.has_more

    def _route(self, name: str, block: RecordBlock, decoder: "Decoder | None", sender: Sender) -> None:
        if decoder:
            self._route_decoded(decoder.sift_block(name, block), sender)
        else:
            sender.send(self._gate.take(Fetched(name, block), now_ms()))

    def _route_decoded(self, sifted: "Sifted", sender: Sender) -> None:
        sender.send([out for run in sifted.runs for out in self._gate.take(run, now_ms())])
        sender.send([self._gate.reject(record, reason) for record, reason in sifted.refused])

    def _release_held(self) -> None:
        if not (self._ping_decoder and self._request_decoder):
            return
        for decoder, sender in (
            (self._ping_decoder, self._ping_sender),
            (self._request_decoder, self._sender),
        ):
            if sifted := decoder.release():
                self._route_decoded(sifted, sender)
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

    def _reject_unreadable(self, fetcher: Fetcher) -> None:
        if fetcher.unreadable:
            self._sender.send([self._gate.reject(record, REASON) for record in fetcher.unreadable])
            fetcher.unreadable.clear()

    def _report_removed(self, settings: Settings) -> None:
        """Writes a dead letter for each gap of deleted inputs. No repair can bring those inputs back."""
        for first, reason in removed_inputs(settings):
            self._status.log.error("offset %d of %s partition %d: %s", first.offset, *first[:2], reason)
            self._sender.send([self._gate.reject(first, reason)])

    def _wants_requests(self) -> bool:
        """Requests stay on their topic while the gate has no room for them. Actions go on."""
        gate, now = self._gate, now_ms()
        if progress := self._progress.news():
            gate.admission.observe(progress, now)
        wants_requests = gate.wants(RIDER_REQUESTS, now)
        if gate.shed or not wants_requests:
            self._progress.keep_watching()
        return wants_requests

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
        ready = self._members if self._flush_pings(wait_s) else (self._request_member,)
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
            for member in self._members:
                member.close()
            self._follower.close()


def run_gate(settings: Settings, status: StageStatus) -> None:
    status.stop_on_signals()
    GateRunner(settings, status).run()
