"""Brings a new owner's store level with the changelogs."""

from collections.abc import Collection
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from processors.dispatcher.batch import Change
from processors.rules import to_ms
from processors.schema.topics import DISPATCH_COMMANDS
from processors.schema.wire import OlderFormatError
from topology.clock import now_ms
from topology.kafka.admin import Admin
from topology.kafka.messages import incoming
from topology.kafka.offsets import (
    Span,
    end_offsets,
    first_offsets,
    refresh,
)
from topology.kafka.reading import scan
from topology.kafka.register import read_committed, refuse, replaced, unread_removed
from topology.runners.dispatcher.copies import CHANGELOGS, LocalCopies
from topology.runners.topic_watch import TopicWatch
from topology.settings import Settings
from topology.stores.rides import Checkpoint, RocksRideStore
from topology.telemetry.status import StageStatus

_OVERDUE_MS = 30_000


class StoppedError(Exception):
    """The stage was told to stop before the restore was done."""


class Restored(NamedTuple):
    next_offsets: dict[int, int]
    """On `dispatch-commands`."""
    checkpoints: dict[int, Checkpoint]
    repaired_at: int


class Restorer:
    def __init__(
        self, settings: Settings, status: StageStatus, admin: Admin, store: RocksRideStore, watch: TopicWatch
    ) -> None:
        self._settings = settings
        self._status = status
        self._admin = admin
        self._store = store
        self._watch = watch
        self._copies = LocalCopies(settings, admin, store)
        self._names = {settings.topic(name): name for name in CHANGELOGS}

    def restore(self, group: Consumer, partitions: Collection[int]) -> Restored:
        """The order matters: a zombie that has sent its offsets can still commit after a takeover.

        Raises `LostTopicError`, before it has changed the store.
        """
        if not partitions:
            return Restored({}, {}, 0)
        next_offsets = self._await_pending_offsets(group, partitions)
        committed = read_committed(self._settings)
        self._watch.check()
        refuse(self._settings, replaced(self._admin, self._settings, committed))
        refuse(self._settings, unread_removed(self._admin, self._settings, next_offsets, committed))
        started_at = now_ms()
        tps = [(topic, partition) for topic in self._names for partition in partitions]
        refresh(self._admin, self._names)
        ends = end_offsets(self._admin, tps)
        checkpoints = self._copies.checkpoints(partitions, ends, committed)
        firsts = first_offsets(self._admin, tps)
        starts = {
            (topic, partition): max(first, checkpoints[partition].offsets[self._names[topic]])
            for (topic, partition), first in firsts.items()
        }
        self._replay(Span(starts, ends), checkpoints)
        for (topic, partition), end in ends.items():
            offsets = checkpoints[partition].offsets
            offsets[self._names[topic]] = max(end, offsets[self._names[topic]])
            checkpoints[partition].current_at = started_at
        self._store.write([], checkpoints)
        self._store.rearm()
        return Restored(next_offsets, checkpoints, committed.repaired_at)

    def carry_on(self) -> None:
        """Call often during long work. Raises `StoppedError`."""
        self._status.beat()
        if self._status.stopping:
            raise StoppedError

    def _await_pending_offsets(self, group: Consumer, partitions: Collection[int]) -> dict[int, int]:
        commands = [TopicPartition(self._settings.topic(DISPATCH_COMMANDS), each) for each in partitions]
        overdue_at = now_ms() + _OVERDUE_MS + to_ms(self._settings.transaction_timeout_s)
        while True:
            self.carry_on()
            if now_ms() > overdue_at:
                self._status.log.warning(
                    "still waiting for an earlier transaction to end: "
                    "if Kafka is up, look for it with `kafka-transactions.sh find-hanging`"
                )
                # The next session's consumer is new, in case this one has lost all brokers.
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            try:
                answers = group.committed(commands, timeout=1)
                if not any(answer.error for answer in answers):
                    return {answer.partition: max(0, answer.offset) for answer in answers}
            except KafkaException as error:
                if error.args[0].code() not in (KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT):
                    raise

    def _replay(self, span: Span, checkpoints: dict[int, Checkpoint]) -> None:
        for messages in scan(self._settings, "dispatcher-restore", span):
            self.carry_on()
            latest = {}
            for topic, partition, offset, _, key, value, _ in map(incoming, messages):
                latest[self._names[topic], partition, key or b""] = value
                checkpoints[partition].offsets[self._names[topic]] = offset + 1
            self._store.write(
                [_to_change(*where, value, checkpoints) for where, value in latest.items()], checkpoints
            )
            self._status.counts["restored_records"] += len(messages)


def _to_change(
    topic: str, partition: int, key: bytes, value: bytes | None, checkpoints: dict[int, Checkpoint]
) -> Change:
    try:
        return Change.read(topic, partition, key, value)
    except OlderFormatError:
        checkpoints[partition].is_migrated = False
        return Change(topic, partition, key, value)
