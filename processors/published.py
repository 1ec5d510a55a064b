"""What all processes follow on `shard-map`: the shard map and the policy, and the routing that they give."""

import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from pydantic import ValidationError

from partitioners.regions import Partitioner
from processors.parts import PART_PREFIX, Parts
from processors.policy.former import FORMER_RADII, FormerRadii
from processors.policy.policy import Plan, Policy
from processors.policy.reach import PolicyPartitioner
from processors.rules import Rules
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.topics import SHARD_MAP
from processors.schema.wire import Codec, Versioned
from processors.shards import NO_MAP, read_switch

POLICY_KEY = b"policy"
FORMER_POLICY_KEY = b"former-policy"
MAX_POLICY_BYTES = 8_000_000
"""The limit on a compressed policy. A policy of over a megabyte is published in parts."""


@dataclass(slots=True)
class Publication(Versioned):
    """The value under `POLICY_KEY`."""

    at: int
    """When it was published."""
    packed: str | None = None
    """The compressed policy. If it is None, each process uses its own settings."""

    def plan(self) -> Plan | None:
        try:
            return Plan.model_validate_json(zlib.decompress(b64decode(self.packed))) if self.packed else None
        except ValidationError as error:
            raise InvalidRecordError(f"not a policy: {error.errors()[0]['loc']}") from None
        except (ValueError, zlib.error) as error:
            raise InvalidRecordError(f"not a policy: {error}") from None


PUBLICATION = Codec[Publication](Publication)


def policy_record(key: bytes, plan: Plan | None, at: int) -> Outgoing:
    text = plan.model_dump_json(exclude_unset=True) if plan else None
    packed = text and b64encode(zlib.compress(text.encode(), 9)).decode()
    return Outgoing(SHARD_MAP, key, PUBLICATION.encode(Publication(at, packed)), 0)


class _Routing(NamedTuple):
    partitioner: Partitioner
    since: float
    until: float


class Published:
    def __init__(self, rules: Rules, own_plan: Plan | None = None, quote_key: bytes = b"") -> None:
        """`own_plan` comes from the process's settings, and applies until a policy is published."""
        self._rules = rules
        self._own = self.policy = Policy(rules, own_plan)
        self.policy_at: int | None = None
        """When the policy in force was published."""
        self.quote_key = quote_key
        self.switch = NO_MAP
        self.former = FormerRadii()
        self.parts = Parts()
        self._routing = self._routing_at(0)

    def take(self, key: bytes | None, value: bytes | None) -> None:
        """Raises `InvalidRecordError`."""
        if key and key.startswith(PART_PREFIX):
            self.parts.take(key, value)
            return
        if key == POLICY_KEY:
            publication = PUBLICATION.decode(self.parts.whole(value))
            self.policy = Policy(self._rules, plan) if (plan := publication.plan()) else self._own
            self.policy_at = publication.at if plan else None
        elif key == FORMER_POLICY_KEY:
            self.former = FORMER_RADII.decode(value)
        else:
            self.switch = read_switch(value, self._rules.partitions)
        self._routing = self._routing._replace(until=0)

    def former_record(self, next_plan: Plan | None, now_ms: int) -> Outgoing:
        """Publish this just before the next policy, so that pings are still copied for the open rides."""
        before = None if self.policy is self._own else self.policy
        former = self.former.after_change(before, next_plan, now_ms)
        return Outgoing(SHARD_MAP, FORMER_POLICY_KEY, FORMER_RADII.encode(former), 0)

    def partitioner(self, now_ms: int) -> Partitioner:
        """Returns the same object for as long as the routing stays the same."""
        if not self._routing.since <= now_ms < self._routing.until:
            self._routing = self._routing_at(now_ms)
        return self._routing.partitioner

    def _routing_at(self, now_ms: int) -> _Routing:
        """During a switch, pings follow both maps. Searches follow the map whose partitioner is built
        last."""
        switch, partitioner = self.switch, None
        former = self.former.with_own(self._own, self.policy)
        in_force = [each for each in former if each.until > now_ms]
        maps = [switch.previous, switch.pieces] if now_ms < switch.settled_at else [switch.pieces]
        for pieces in maps[::-1] if now_ms < switch.switch_at else maps:
            partitioner = PolicyPartitioner(self.policy, pieces, partitioner, in_force)
        assert partitioner is not None
        changes = (-inf, switch.switch_at, switch.settled_at, *(each.until for each in former), inf)
        return _Routing(
            partitioner, max(at for at in changes if at <= now_ms), min(at for at in changes if at > now_ms)
        )
