"""Asks Kafka once a second whether it is there, and how far behind the stage is.

The clients' own statistics would not do: they learn of a partition's end only by fetching, so they freeze
just when a stage falls behind.
"""

import threading
import time

from confluent_kafka import KafkaException

from processors.schema.topics import DEAD_LETTERS
from topology.kafka.admin import Admin
from topology.kafka.groups import GroupOffsets
from topology.kafka.offsets import TopicAndPartition, end_offsets, first_offsets
from topology.settings import Settings
from topology.telemetry.positions import Offsets
from topology.telemetry.status import Backlog, StageStatus

_INTERVAL_S = 1.0
_LOOP_WAIT_S = 0.25
_BROKER_WAIT_S = 3.0


class LagWatcher:
    def __init__(self, settings: Settings, status: StageStatus, admin: Admin) -> None:
        self._settings = settings
        self._status = status
        self._admin = admin
        self._tps: list[TopicAndPartition] = []
        self._groups: dict[str, GroupOffsets] = {}

    def start(self) -> None:
        threading.Thread(target=self._watch, name="lag", daemon=True).start()

    def _watch(self) -> None:
        while True:
            try:
                self._admin.list_topics(self._settings.topic(DEAD_LETTERS), timeout=_BROKER_WAIT_S)
                self._status.heard_from_kafka()
                self._status.backlogs = self.measure()
            except KafkaException as error:
                self._status.backlogs = {}
                self._status.log.debug("lag is unknown: %s", error.args[0].str())
            except Exception as error:
                self._status.failure = error
                return
            time.sleep(_INTERVAL_S)

    def measure(self) -> dict[TopicAndPartition, Backlog]:
        # Read the ends before the positions. Otherwise records that arrived in between would count as lag.
        ends = end_offsets(self._admin, self._tps)
        groups = self._status.positions.ask(_LOOP_WAIT_S)
        self._tps = [tp for positions in groups.values() for tp in positions]
        firsts = first_offsets(self._admin, ends)
        return {
            tp: Backlog(ends[tp], max(0, ends[tp] - max(position, firsts[tp])))
            for group, positions in groups.items()
            for tp, position in self._or_committed(group, positions).items()
            if tp in ends
        }

    def _or_committed(self, group: str, positions: Offsets) -> Offsets:
        if not (unread := [tp for tp, position in positions.items() if position < 0]):
            return positions
        if group not in self._groups:
            self._groups[group] = GroupOffsets(self._settings, group)
        return {**positions, **self._groups[group].committed(unread)}
