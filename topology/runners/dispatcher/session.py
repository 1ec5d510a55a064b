"""One consumer and one transactional producer, used until something goes wrong."""

import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from processors.dispatcher.batch import Change
from processors.dispatcher.stage import DispatcherStage
from processors.migration.records import rewrite
from processors.rules import to_ms
from processors.schema.records import BY_KEY, Incoming, Outgoing
from processors.schema.topics import DISPATCH_COMMANDS
from processors.schema.wire import FORMAT_VERSION
from topology.clock import Every, Pace, is_in_doubt, now_ms
from topology.kafka.admin import Admin
from topology.kafka.broker_clock import BrokerClock
from topology.kafka.clients import (
    LARGE_BATCH_BYTES,
    ON_DEMAND,
    REFETCH_WAIT_S,
    close_consumer,
    new_consumer,
    new_producer,
    send_offsets,
)
from topology.kafka.lifeline import GroupLifeline
from topology.kafka.messages import incoming, tolerate, witness_newest
from topology.kafka.published import PublishedFollower
from topology.kafka.register import Register, registered_offsets
from topology.kafka.sender import Sender
from topology.runners.dispatcher.budget import Budget
from topology.runners.dispatcher.copies import CHANGELOGS
from topology.runners.dispatcher.restore import Restorer
from topology.runners.topic_watch import TopicWatch
from topology.settings import Settings
from topology.stores.rides import Checkpoint, RocksRideStore
from topology.telemetry.positions import Offsets, consumer_positions
from topology.telemetry.status import StageStatus

_BATCH = 3000
_TIMER_INTERVAL_S = 0.05
_SETTLE_INTERVAL_S = 1
_CHECKPOINT_INTERVAL_S = 60
_PLACE_OF = attrgetter("topic", "partition")


class Session:
    def __init__(
        self,
        settings: Settings,
        status: StageStatus,
        admin: Admin,
        store: RocksRideStore,
        restorer: Restorer,
        watch: TopicWatch,
        follower: PublishedFollower,
        search_sender: Sender,
        budget: Budget,
        identity: str,
    ) -> None:
        self._settings = settings
        self._status = status
        self._store = store
        self._restorer = restorer
        self._watch = watch
        self._search_sender = search_sender
        self._follower = follower
        self._stage = DispatcherStage(follower.published, store)
        self._broker_clock = BrokerClock(settings, admin)
        self._lifeline = GroupLifeline(settings)
        self._commands = settings.topic(DISPATCH_COMMANDS)
        self._budget = budget
        self._topic = cache(settings.topic)
        # With the same two ids, a restart aborts its predecessor's transaction and takes its place at once.
        name = f"{settings.group('dispatcher')}-{identity}"
        self._producer = new_producer(
            settings,
            {
                "transactional.id": name,
                "transaction.timeout.ms": to_ms(settings.transaction_timeout_s),
                # A commit flushes, so lingering only fills batches. The queue holds a whole transaction.
                "linger.ms": 10,
                "batch.size": LARGE_BATCH_BYTES,
                "queue.buffering.max.kbytes": 1 << 20,
                **status.batching.producer_config(),
            },
        )
        self._consumer = new_consumer(
            settings,
            "dispatcher",
            {
                "group.instance.id": name,
                "partition.assignment.strategy": "range",
                # Kafka may delete commands that are unread. The next session's restore then refuses.
                "auto.offset.reset": "error",
                **ON_DEMAND,
                # A fetch holds a batch that is larger than this for one partition only.
                "max.partition.fetch.bytes": LARGE_BATCH_BYTES,
            },
        )
        self._records: deque[Incoming] = deque()
        self._is_closing = False
        self._owned: dict[int, Checkpoint] = {}
        self._next_offsets: dict[int, int] = {}
        self._register = Register({})
        self._generation: Any = None
        self._batch_seconds = status.batch_seconds.labels("commands")
        self._timers_due = Every(_TIMER_INTERVAL_S)
        self._settling_due = Every(_SETTLE_INTERVAL_S)
        self._checkpoints_due = Every(_CHECKPOINT_INTERVAL_S)

    def run(self) -> None:
        """Until told to stop. After a `KafkaException` nothing of the session can be used again."""
        self._producer.init_transactions(10)
        self._consumer.subscribe([self._commands], on_assign=self._on_assign, on_revoke=self._on_revoke)
        self._lifeline.note_joining()
        self._status.positions.sources["dispatcher"] = self._positions
        # A transaction costs the broker about the same whatever it holds.
        pace = Pace(shortest_s=0.025, per_record_s=0.0004, longest_s=0.09, full_batch=_BATCH)
        while not self._status.stopping:
            self._status.beat()
            self._producer.poll(0)
            if self._lifeline.is_cut(self._consumer):
                raise KafkaException(KafkaError(KafkaError._ALL_BROKERS_DOWN, "cut off from its group"))
            if not self._records:
                time.sleep(pace.left_s())
            self._poll()
            pace.took(len(self._records))
            self._turn()
            if self._settling_due():
                self._settle()
        self._poll()
        self._settle()

    def close(self, leave: bool) -> None:
        """A static member keeps its partitions when it closes, unless it has first left the group."""
        self._is_closing, self._status.serving = True, False
        self._status.positions.sources.clear()
        if leave:
            # A fenced consumer refuses, and has no place left to give up.
            with suppress(KafkaException):
                self._consumer.unsubscribe()
                for _ in range(10):
                    self._consumer.poll(0.02)
        close_consumer(self._consumer)
        with suppress(KafkaException):
            self._producer.purge(blocking=False)
        # Not `close`, which waits without limit to abort. The next producer, or the timeout, does that.
        del self._producer

    def _positions(self) -> Offsets:
        """Commands that are fetched and not yet run count as lag too."""
        waiting = {(self._commands, each.partition): each.offset for each in reversed(self._records)}
        return {**consumer_positions(self._consumer), **waiting}

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Taken with the assignment, never later: with fresher metadata a zombie's batch would commit.
        self._generation = consumer.consumer_group_metadata()
        self._lifeline.note_joined()
        if self._is_closing:
            return
        restored = self._restorer.restore(consumer, [each.partition for each in partitions])
        self._next_offsets, self._owned, repaired_at = restored
        self._register = Register(self._watch.identities, repaired_at)
        self._record_register()
        for partition, checkpoint in self._owned.items():
            if not checkpoint.is_migrated:
                self._migrate(partition, checkpoint)
        consumer.assign(
            [TopicPartition(self._commands, *position) for position in self._next_offsets.items()]
        )
        self._status.serve(f"partitions {sorted(self._owned)}")

    def _migrate(self, partition: int, checkpoint: Checkpoint) -> None:
        """Rewrites the records of an older format. Each says its own format, so this can be cut short."""
        self._status.log.info("migrating partition %d to format %d", partition, FORMAT_VERSION)
        policy, offsets = self._follower.policy(), {partition: self._next_offsets[partition]}
        for topic in CHANGELOGS:
            stored = self._store.records(topic, partition)
            while (rewritten := rewrite(topic, stored, policy, self._budget.bytes)).changes:
                self._restorer.carry_on()
                changes = [Change.read(topic, partition, *each) for each in rewritten.changes.items()]
                with self._budget.spending(
                    rewritten.old_bytes, self._partitions_in(rewritten.commands, changes)
                ):
                    self._commit(rewritten.commands, changes, offsets)
                self._store.write(changes, {partition: checkpoint})
                self._status.counts["migrated_records"] += rewritten.old_records
        checkpoint.is_migrated = True
        self._store.write([], {partition: checkpoint})

    def _on_revoke(self, *_: object) -> None:
        self._records.clear()
        self._owned = {}
        self._status.serving = False
        self._lifeline.note_joining()

    def _poll(self) -> None:
        # One record at a time, so that a revocation is ordered against the records that it discards.
        records, were_waiting = self._records, self._poll_for(0)
        if len(records) < _BATCH:
            self._poll_for(REFETCH_WAIT_S if were_waiting else 0 if records else _TIMER_INTERVAL_S)

    def _poll_for(self, wait_s: float) -> bool:
        """Whether anything came."""
        before = len(self._records)
        while len(self._records) < _BATCH and (message := self._consumer.poll(wait_s)) is not None:
            wait_s = 0
            if (error := message.error()) is None:
                self._records.append(incoming(message))
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise KafkaException(error)
            else:
                tolerate(error)
        return len(self._records) > before

    def _turn(self) -> None:
        self._follower.poll()
        if self._records and is_in_doubt():
            witness_newest(self._consumer, self._records)
        self._broker_clock.check(self._producer, self._owned)
        now, began_at = now_ms(), time.perf_counter()
        self._status.command_wait_s = max(now - self._records[0].time_ms, 0) / 1000 if self._records else 0
        transaction = self._stage.take(self._records, self._owned, self._budget.bytes, now)
        records = transaction.records + (self._stage.tick(self._owned, now) if self._timers_due() else [])
        if not (transaction.next_offsets or records):
            return
        self._next_offsets |= transaction.next_offsets
        changed = {each.partition for each in transaction.changes}
        # Also of those that only a neighbour's command changed: a new owner waits for pending offsets.
        offsets = {each: self._next_offsets[each] for each in changed.union(transaction.next_offsets)}
        with self._budget.spending(
            transaction.weight_bytes, self._partitions_in(records, transaction.changes)
        ):
            self._commit(records, transaction.changes, offsets)

        moved = self._owned if offsets and self._checkpoints_due() else changed
        for partition in moved:
            self._owned[partition].current_at = now
        self._store.write(transaction.changes, {partition: self._owned[partition] for partition in moved})
        self._search_sender.send(transaction.searches)
        if (failure := self._search_sender.take_failure()) and failure.fatal():
            raise KafkaException(failure)
        self._status.counts.update(transaction.counts)
        self._batch_seconds.observe(time.perf_counter() - began_at)

    def _settle(self) -> None:
        """Commits what no command would: a new identity, and the markers that follow the last command.

        Without the markers, a partition that retention has emptied would seem to have lost unread commands.
        """
        if (identities := self._watch.identities) != self._register.identities:
            self._register = Register(identities, self._register.repaired_at)
            self._record_register()
        if self._records or not self._owned:
            return
        read = {partition: at for (_, partition), at in consumer_positions(self._consumer).items()}
        if passed := {
            each: read[each] for each in self._owned if read.get(each, 0) > self._next_offsets[each]
        }:
            self._next_offsets |= passed
            self._commit([], [], passed)

    def _record_register(self) -> None:
        """In the offsets and in the checkpoints of all its partitions."""
        if not self._owned:
            return
        self._commit([], [], self._next_offsets)
        for checkpoint in self._owned.values():
            checkpoint.topic_ids = {self._topic(name): self._register.identities[name] for name in CHANGELOGS}
            checkpoint.repaired_at = self._register.repaired_at
        self._store.write([], self._owned)

    def _partitions_in(self, records: list[Outgoing], changes: list[Change]) -> int:
        """About how many a transaction touches. Records that go by key are taken to spread evenly."""
        placed = Counter(map(_PLACE_OF, records)) + Counter(map(_PLACE_OF, changes))
        most = self._settings.partitions
        return sum(min(count, most) if partition == BY_KEY else 1 for (_, partition), count in placed.items())

    def _commit(self, records: list[Outgoing], changes: list[Change], offsets: dict[int, int]) -> None:
        producer, timeout_s = self._producer, self._settings.transaction_timeout_s
        # librdkafka would read the wall clock. If that stepped meanwhile, our own commands would confirm it.
        time_ms = now_ms()
        producer.begin_transaction()
        # Changelogs first: one that is empty beside a ledger that is not is taken for lost.
        last = {change[:2]: change for change in changes}
        for change in changes:
            topic, on_delivery = self._topic(change.topic), None
            if last[change[:2]] is change:
                on_delivery = self._offset_recorder(change)
            producer.produce(topic, change.value, change.key, change.partition, on_delivery, None, time_ms)
        for name, key, value, partition, headers in records:
            producer.produce(
                self._topic(name), value, key, partition, None, None, time_ms, [*headers] or None
            )
        if offsets:
            consumed = registered_offsets(self._settings, offsets, self._register)
            send_offsets(producer, consumed, self._generation, timeout_s)
        producer.commit_transaction(timeout_s)

    def _offset_recorder(self, change: Change) -> Callable[[KafkaError | None, Message], None]:
        offsets = self._owned[change.partition].offsets

        def record(error: KafkaError | None, message: Message) -> None:
            if error is None and (offset := message.offset()) is not None and offset >= 0:
                offsets[change.topic] = offset + 1

        return record
