"""Tells when a librdkafka client has lost all brokers for good, so that its owner can replace it.

As the last broker shuts down, it may report a cluster with no brokers. A client then forgets all brokers, and
sometimes never looks for one again (confluentinc/librdkafka#5301). No setting prevents that, and the client
may not report it. So a thread watches for outages, and every client is tested once after each outage.
"""

import math
import threading
import time
import weakref
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from processors.schema.topics import DEAD_LETTERS
from topology.errors import HexhailError
from topology.kafka.clients import log, new_admin, reach_kafka
from topology.kafka.security import librdkafka_security
from topology.settings import Settings

_WATCH_EVERY_S = 1
_SILENCE_S = 5
_RECONNECT_S = 1.5
"""A healthy client reconnects within this time after a broker comes up."""
_ANSWER_WAIT_S = 2
_JOIN_WAIT_S = 20
"""Beyond the session timeout, for which a group waits for a member that has crashed."""


class _Outages:
    """Counts one cluster's outages as they end. Its thread runs for as long as a lifeline refers to it."""

    def __init__(self, settings: Settings) -> None:
        self.ended = 0
        threading.Thread(
            target=_watch, args=(settings, weakref.ref(self)), name="outages", daemon=True
        ).start()


_outages: weakref.WeakValueDictionary[Hashable, _Outages] = weakref.WeakValueDictionary()


class Lifeline:
    """Watches over one client, and over each client that replaces it."""

    def __init__(self, settings: Settings) -> None:
        cluster = settings.bootstrap, *librdkafka_security(settings).items()
        self._outages = _outages[cluster] = _outages.get(cluster) or _Outages(settings)
        self._survived = self._outages.ended
        self._topic = settings.topic(DEAD_LETTERS)

    def is_cut(self, client: Any) -> bool:
        """Whether the client must be replaced. Call before each use. Blocks only once after an outage."""
        if self._survived == self._outages.ended:
            return False
        self._survived = self._outages.ended
        try:
            client.list_topics(self._topic, timeout=_ANSWER_WAIT_S)
        except KafkaException:
            log.warning("a client has not found Kafka again after an outage: making it anew")
            return True
        return False


class GroupLifeline(Lifeline):
    """Also gives up a consumer that waits too long for its place in its group.

    Just after its restart a broker may leave a request to join unanswered, and librdkafka would wait five
    minutes. A lower `max.poll.interval.ms` shortens that wait, but a dispatcher needs the time to restore.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._patience_s = settings.session_timeout_s + _JOIN_WAIT_S
        self._join_by = math.inf

    def note_joining(self) -> None:
        self._join_by = time.monotonic() + self._patience_s

    def note_joined(self) -> None:
        self._join_by = math.inf

    def is_cut(self, client: Any) -> bool:
        if time.monotonic() < self._join_by:
            return super().is_cut(client)
        log.warning("a consumer has not joined its group in %g s: making it anew", self._patience_s)
        return True


def _watch(settings: Settings, outages: weakref.ref[_Outages]) -> None:
    while outages():
        _await_outage(settings, outages)
        while outages() and not _answers(settings):
            time.sleep(_WATCH_EVERY_S)
        time.sleep(_RECONNECT_S)
        if counter := outages():
            counter.ended += 1
        del counter


def _await_outage(settings: Settings, outages: weakref.ref[_Outages]) -> None:
    errors: set[int] = set()
    admin = new_admin(settings, {"error_cb": lambda error: errors.add(error.code())})
    with suppress(KafkaException):
        while outages() and KafkaError._ALL_BROKERS_DOWN not in errors:
            if not admin.list_topics(settings.topic(DEAD_LETTERS), timeout=_SILENCE_S).brokers:
                return
            time.sleep(_WATCH_EVERY_S)
            admin.poll(0)


def _answers(settings: Settings) -> bool:
    try:
        reach_kafka(settings, _ANSWER_WAIT_S)
    except HexhailError:
        return False
    return True
