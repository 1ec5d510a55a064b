"""Riders and drivers who are erased. Only a digest of each id is kept."""

import hashlib
from dataclasses import dataclass

from processors.schema.records import Outgoing
from processors.schema.topics import SHARD_MAP
from processors.schema.wire import Codec, Versioned

ERASED_PREFIX = b"erased:"
"""An erasure's key on `shard-map` is this prefix, followed by the digest."""


@dataclass(slots=True)
class Erasure(Versioned):
    at: int


_ERASURE = Codec[Erasure](Erasure)


def digest_of(role: str, who: str) -> str:
    return hashlib.sha256(f"{role}:{who}".encode(errors="replace")).hexdigest()


def erasure_record(digest: str, now_ms: int) -> Outgoing:
    return Outgoing(SHARD_MAP, ERASED_PREFIX + digest.encode(), _ERASURE.encode(Erasure(now_ms)), 0)
