"""Follows `shard-map`, which has the shard map, the policy and the erasures."""

import logging
import secrets
from contextlib import closing

from partitioners.regions import Partitioner
from processors.erasures import ERASED_PREFIX
from processors.policy.policy import Policy
from processors.published import Published
from processors.schema.records import InvalidRecordError
from processors.schema.topics import DRIVER_HOLDS, SHARD_MAP
from topology.clock import now_ms
from topology.kafka.admin import connect
from topology.kafka.identities import NO_ID, topic_id
from topology.kafka.offsets import whole_span
from topology.kafka.quote_secret import SecretSearch
from topology.kafka.reading import Follower
from topology.settings import Settings
from topology.settings.boundaries import read_plan

log = logging.getLogger("hexhail.shards")

_NO_IDS = "Kafka gives no topic ids, so quotes need a secret"


class PublishedFollower:
    def __init__(self, settings: Settings, keeps_erasures: bool = False, uses_quotes: bool = False) -> None:
        """Reads the topic to its end. Raises `HexhailError` if a boundary in the settings is faulty."""
        own, admin, topic = read_plan(settings), connect(settings), settings.topic(SHARD_MAP)
        # Until the real quote key is known, use a random key that nobody can guess.
        self.published = Published(settings, own, secrets.token_bytes())
        self.why_no_quote_key: str | None = None
        """With `uses_quotes`: why other processes would not honour a quote that this one signs."""
        self._secret_search: SecretSearch | None = None
        # A topic's id is random, the same for every process, and shown only to Kafka's own clients.
        random_id, own_key = topic_id(admin, topic), settings.quote_key
        if random_id != NO_ID or own_key:
            self.published.quote_key = (random_id + (own_key.get_secret_value() if own_key else "")).encode()
        elif uses_quotes:
            self._secret_search = SecretSearch(settings, admin)
            self.why_no_quote_key = f"{_NO_IDS}, and no dispatcher has stored it yet"
        self.erased: set[str] = set()
        """The digests of erased people. Filled only with `keeps_erasures`."""
        self._keeps_erasures = keeps_erasures
        self._follower = Follower(settings, "shards")
        self._follower.follow(whole_span(admin, [(topic, 0)]))
        while self._follower.behind:
            self.poll(0.02)
        self.poll()

    def poll(self, wait_s: float = 0) -> None:
        if self._secret_search:
            self._look_for_secret(self._secret_search)
        for message in self._follower.take(1000, wait_s):
            if (key := message.key() or b"").startswith(ERASED_PREFIX):
                if self._keeps_erasures:
                    self.erased.add(key.removeprefix(ERASED_PREFIX).decode(errors="replace"))
                continue
            try:
                self.published.take(message.key(), message.value())
            except InvalidRecordError as error:
                log.warning("ignoring offset %d of %s: %s", message.offset(), SHARD_MAP, error)

    def _look_for_secret(self, search: SecretSearch) -> None:
        if not search.look():
            return
        if search.secret is not None:
            self.published.quote_key, self.why_no_quote_key = search.secret, None
        else:
            self.why_no_quote_key = f"{_NO_IDS}: set quote_key, or let this process read {DRIVER_HOLDS}"
        search.close()
        self._secret_search = None

    def partitioner(self) -> Partitioner:
        self.poll()
        return self.published.partitioner(now_ms())

    def policy(self) -> Policy:
        self.poll()
        return self.published.policy

    def close(self) -> None:
        self._follower.close()
        if self._secret_search:
            self._secret_search.close()


def policy_in_force(settings: Settings) -> Policy:
    with closing(PublishedFollower(settings)) as follower:
        return follower.policy()
