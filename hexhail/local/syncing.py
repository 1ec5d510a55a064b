"""What the local Kafka writes to disk before it confirms a record.

Kafka usually counts on replicas, and leaves the disk to the operating system. The local Kafka has no replica.
So it syncs every topic, its own offsets and transactions too, and only the soft topics are exempt.
"""

from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from topology.clock import Every
from topology.graph import TOPICS
from topology.kafka.admin import Admin
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.settings import Settings

SYNC_EVERY_WRITE = {"log.flush.interval.messages": 1}
"""The broker's setting. Unlike a topic's, it also covers the topics that exist already."""
_SOFT = [name for name, topic in TOPICS.items() if topic.retention in ("pings", "inquiries")]
"""Their records are stale within seconds. No transaction writes to them, so none can lose its marker."""
_NEVER = str((1 << 63) - 1)
_LOOK_EVERY_S = 5


class SoftTopics:
    """Exempts each soft topic from syncing, once it exists. Another process may be the one to create it."""

    def __init__(self, admin: Admin, settings: Settings) -> None:
        self._admin = admin
        self._left = {settings.topic(name) for name in _SOFT}
        self._look_due = Every(_LOOK_EVERY_S)

    def check(self) -> None:
        if self._left and self._look_due():
            with suppress(KafkaException):
                for topic in self._left & self._admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics.keys():
                    self._exempt(topic)
                    self._left.remove(topic)

    def _exempt(self, topic: str) -> None:
        entry = ConfigEntry("flush.messages", _NEVER, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
        self._admin.incremental_alter_configs([resource], request_timeout=REQUEST_TIMEOUT_S)[
            resource
        ].result()
