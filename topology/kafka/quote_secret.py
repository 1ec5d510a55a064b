"""A random secret that Hexhail stores for itself, where the settings give none.

It signs quotes if the broker gives no topic ids, and tracking links if all logins are an identity provider's.

The secret is the key of a record on `driver-holds`. That is the one internal topic that dispatchers may write
and the API may read. Dispatchers that start together may each write a secret, and the first in the partition
counts. No two secrets have the same key, so compaction keeps the first.
"""

import secrets
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException

from processors.schema.drivers import DRIVER, Driver
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_HOLDS
from topology.kafka.admin import Admin
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.offsets import whole_span
from topology.kafka.reading import Follower
from topology.kafka.sender import Sender
from topology.settings import Settings

_PARTITION = 0
_KEY_PREFIX = b"\0quote-secret:"
_BATCH = 2000


def links_need_stored_secret(settings: Settings) -> bool:
    """An API with no login needs none, since each of its callers may read every ride anyway."""
    return settings.has_login and not (settings.api_key or settings.quote_key)


def ensure_secret(settings: Settings, admin: Admin) -> None:
    """For a starting dispatcher, since the API may not write the topic."""
    with closing(SecretSearch(settings, admin)) as search:
        if search.read():
            return
    key = _KEY_PREFIX + secrets.token_hex(32).encode()
    # The value is the record of no driver, which every reader of the topic can take.
    (sender := Sender(settings)).send([Outgoing(DRIVER_HOLDS, key, DRIVER.encode(Driver("")), _PARTITION)])
    sender.flush(REQUEST_TIMEOUT_S)


class SecretSearch:
    """Reads the partition from its start until the secret comes."""

    def __init__(self, settings: Settings, admin: Admin) -> None:
        self.secret: bytes | None = None
        self._follower = Follower(settings, "shards", {"fetch.wait.max.ms": 50})
        self._follower.follow(whole_span(admin, [(settings.topic(DRIVER_HOLDS), _PARTITION)]))

    def look(self) -> bool:
        """Whether the search is over. If it ends with no `secret`, this process may not read the topic.

        The first call reads the whole partition. Later calls do not wait.
        """
        try:
            self.secret = self.read()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            return True
        return self.secret is not None

    def read(self) -> bytes | None:
        """Raises `KafkaException` if this process may not read the topic."""
        follower = self._follower
        while (messages := follower.take(_BATCH, 0.02 if follower.behind else 0)) or follower.behind:
            for message in messages:
                if (key := message.key() or b"").startswith(_KEY_PREFIX):
                    return key.removeprefix(_KEY_PREFIX)
        return None

    def close(self) -> None:
        self._follower.close()
