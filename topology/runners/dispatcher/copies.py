"""Judges the store's copies of the changelogs' partitions: which to go on from, and which to wipe."""

from collections.abc import Collection, Mapping

from confluent_kafka import KafkaError, KafkaException

from processors.migration.drivers import read_driver
from processors.rules import to_ms
from processors.schema.commands import SetSuspension, command_record
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, RIDE_EVENTS, RIDE_STATE
from topology.clock import now_ms
from topology.kafka.admin import Admin
from topology.kafka.clients import REQUEST_TIMEOUT_S, log
from topology.kafka.identities import identities, made_anew
from topology.kafka.offsets import TopicAndPartition
from topology.kafka.register import MADE_ANEW, NO_OFFSETS, Committed, Losses, has_records, refuse
from topology.kafka.sender import Sender
from topology.kafka.topics import tombstones_kept_ms
from topology.settings import Settings
from topology.stores.rides import Checkpoint, RocksRideStore

CHANGELOGS = (RIDE_STATE, DRIVER_HOLDS)


class LocalCopies:
    def __init__(self, settings: Settings, admin: Admin, store: RocksRideStore) -> None:
        self._settings = settings
        self._admin = admin
        self._store = store

    def checkpoints(
        self, partitions: Collection[int], ends: Mapping[TopicAndPartition, int], committed: Committed
    ) -> dict[int, Checkpoint]:
        """Where to restore each partition from. It wipes each copy that cannot be trusted.

        A copy may be the only sign that a topic is lost. Then this raises `LostTopicError`, and wipes none.
        """
        self._retire_repaired(committed.repaired_at)
        saved = {each: copy for each in partitions if (copy := self._store.checkpoint(each))}
        foreign = self._of_other_topics(saved)
        for partition, copy in saved.items():
            if partition not in foreign:
                refuse(self._settings, self._missing_from_kafka(partition, copy, ends, committed))
            # A register vouches for the topics of today. With none, rides show that Kafka is not all new.
            elif (
                not committed.registers and has_records(self._admin, self._settings, RIDE_EVENTS) is not False
            ):
                refuse(self._settings, foreign[partition])
        if foreign:
            log.warning("discarding the local state of %d partitions: its topics are gone", len(foreign))
        # A copy that is older than this may have missed a tombstone that has since been compacted away.
        oldest_at = now_ms() - tombstones_kept_ms(self._admin, [self._settings.topic(RIDE_STATE)]) / 2
        usable = {
            each: copy for each, copy in saved.items() if each not in foreign and copy.current_at >= oldest_at
        }
        for partition in saved.keys() - usable.keys():
            self._store.wipe(partition)
        ids = identities(self._admin, [*map(self._settings.topic, CHANGELOGS)])
        repaired_at = committed.repaired_at if committed.registers else None
        return {
            each: usable.get(each)
            or Checkpoint(ids, dict.fromkeys(CHANGELOGS, 0), now_ms(), repaired_at, True)
            for each in partitions
        }

    def _of_other_topics(self, saved: Mapping[int, Checkpoint]) -> dict[int, Losses]:
        found = {}
        for partition, copy in saved.items():
            if gone := made_anew(self._admin, copy.topic_ids):
                found[partition] = {
                    name: MADE_ANEW for name in CHANGELOGS if self._settings.topic(name) in gone
                }
        return found

    def _missing_from_kafka(
        self, partition: int, copy: Checkpoint, ends: Mapping[TopicAndPartition, int], committed: Committed
    ) -> Losses:
        losses = {
            name: "it ends before this dispatcher's copy does"
            for name in CHANGELOGS
            if copy.offsets[name] > ends[self._settings.topic(name), partition]
        }
        if copy.repaired_at is not None and not committed.offsets:
            losses[DISPATCH_COMMANDS] = NO_OFFSETS
        return losses

    def _retire_repaired(self, repaired_at: int) -> None:
        """Wipes every copy from before that repair, once it has passed on the suspensions that it holds."""
        for partition in range(self._settings.partitions) if repaired_at else ():
            if (copy := self._store.checkpoint(partition)) and copy.repaired_at != repaired_at:
                self._pass_on_suspensions(partition, copy)
                self._store.wipe(partition)

    def _pass_on_suspensions(self, partition: int, copy: Checkpoint) -> None:
        """A suspension can outlast its record on `ride-actions`, and then only a copy has it.

        A driver's machine keeps the latest word. A copy is passed over if a later word may be gone too.
        """
        if now_ms() - copy.current_at > to_ms(self._settings.stream_retention_s):
            return
        stored = self._store.records(DRIVER_HOLDS, partition)
        drivers = (read_driver(value, self._settings) for _, value in stored)
        words = [
            command_record(SetSuspension(each.driver_id, each.suspension))
            for each in drivers
            if each.suspension
        ]
        if words:
            (sender := Sender(self._settings)).send(words)
            if not sender.flush(REQUEST_TIMEOUT_S):
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
