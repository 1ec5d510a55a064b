"""Asks Kafka once a second whether it is there, and how far behind the stage is.

The clients' own statistics would not do: they learn of a partition's end only by fetching, so they freeze
just when a stage falls behind.
"""

import threading
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from processors.records import DEAD_LETTERS
from topology.clients import REQUEST_TIMEOUT_S, new_consumer
from topology.offsets import Place, end_offsets, first_offsets
from topology.positions import Offsets
from topology.settings import Settings
from topology.status import Backlog, StageStatus

_INTERVAL_S = 1.0
_LOOP_WAIT_S = 0.25
_BROKER_WAIT_S = 3.0


class LagWatcher:
    def __init__(self, settings: Settings, status: StageStatus, admin: AdminClient) -> None:
        self._settings = settings
        self._status = status
        self._admin = admin
        self._places: list[Place] = []
        self._onlookers: dict[str, Consumer] = {}

    def start(self) -> None:
        threading.Thread(target=self._watch, name="lag", daemon=True).start()

    def _watch(self) -> None:
        while True:
            try:
                self._admin.poll(0)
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

    def measure(self) -> dict[Place, Backlog]:
        # Ends first: the other way round, all that arrived in between would count as lag.
        ends = end_offsets(self._admin, self._places)
        groups = self._status.positions.ask(_LOOP_WAIT_S)
        self._places = [place for positions in groups.values() for place in positions]
        firsts = first_offsets(self._admin, ends)
        return {
            place: Backlog(ends[place], max(0, ends[place] - max(position, firsts[place])))
            for group, positions in groups.items()
            for place, position in self._or_committed(group, positions).items()
            if place in ends
        }

    def _or_committed(self, group: str, positions: Offsets) -> Offsets:
        unread = [TopicPartition(*place) for place, position in positions.items() if position < 0]
        if not unread:
            return positions
        # A consumer that never joins. The admin client's requests to a group's coordinator can abort the
        # process when that broker goes away (confluentinc/librdkafka#4605).
        if group not in self._onlookers:
            self._onlookers[group] = new_consumer(self._settings, group, {"log_level": 0})
        onlooker = self._onlookers[group]
        onlooker.poll(0)
        committed = onlooker.committed(unread, REQUEST_TIMEOUT_S)
        return {**positions, **{(at.topic, at.partition): at.offset for at in committed}}
