"""Ends a running stage when a topic that holds hard state is deleted or made anew."""

import threading
import time
from contextlib import suppress

from confluent_kafka import KafkaException

from topology.kafka.admin import Admin
from topology.kafka.identities import identities, made_anew
from topology.kafka.register import MADE_ANEW, REGISTERED, refuse
from topology.settings import Settings
from topology.telemetry.status import StageStatus

_INTERVAL_S = 1
_SECOND_LOOK_S = 0.3


class TopicWatch:
    def __init__(self, settings: Settings, admin: Admin) -> None:
        self._settings = settings
        self._admin = admin
        self._names = {settings.topic(name): name for name in REGISTERED}
        self._known = identities(admin, self._names)

    @property
    def identities(self) -> dict[str, str]:
        """The identities of the topics that the stage started with, by topic name without the prefix."""
        return {self._names[topic]: identity for topic, identity in self._known.items()}

    def start(self, status: StageStatus) -> None:
        threading.Thread(target=self._watch, args=[status], name="topics", daemon=True).start()

    def check(self) -> None:
        """Raises `LostTopicError`."""
        # Read the identities before comparing. Otherwise a topic could pass the comparison, be replaced, and
        # have its successor's identity stored.
        known, present = self._known, identities(self._admin, self._names)
        if present == known:
            return
        if made_anew(self._admin, known):
            # A broker that has just started may not know of every topic yet.
            time.sleep(_SECOND_LOOK_S)
            refuse(self._settings, {self._names[each]: MADE_ANEW for each in made_anew(self._admin, known)})
        else:
            self._known = known | present

    def _watch(self, status: StageStatus) -> None:
        try:
            while True:
                time.sleep(_INTERVAL_S)
                with suppress(KafkaException):
                    self.check()
        except Exception as error:
            status.failure = error
