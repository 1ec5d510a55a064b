"""The secret that signs quotes if the broker gives no topic ids and `quote_key` is not set.

The secret is the key of a record on `driver-holds`. That is the one internal topic that dispatchers may write
and the API may read. Dispatchers that start together may each write a secret, and the first in the partition
counts. No two secrets have the same key, so compaction keeps the first.
"""

import secrets

from processors.schema.topics import DRIVER_HOLDS
from topology.kafka.admin import Admin
from topology.kafka.offsets import whole_span
from topology.kafka.reading import Follower
from topology.settings import Settings

SECRET_PARTITION = 0
_KEY_PREFIX = b"\0quote-secret:"
_BATCH = 2000


def new_secret_key() -> bytes:
    return _KEY_PREFIX + secrets.token_hex(32).encode()


class SecretSearch:
    """Reads the partition from its start until the secret comes."""

    def __init__(self, settings: Settings, admin: Admin) -> None:
        self._follower = Follower(settings, "shards", {"fetch.wait.max.ms": 50})
        self._follower.follow(whole_span(admin, [(settings.topic(DRIVER_HOLDS), SECRET_PARTITION)]))

    def look(self) -> bytes | None:
        """The secret, if it is there. The first call reads the whole partition. Later calls do not wait."""
        follower = self._follower
        while (messages := follower.take(_BATCH, 0.02 if follower.behind else 0)) or follower.behind:
            for message in messages:
                if (key := message.key() or b"").startswith(_KEY_PREFIX):
                    return key.removeprefix(_KEY_PREFIX)
        return None

    def close(self) -> None:
        self._follower.close()
