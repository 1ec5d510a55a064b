"""Riders and drivers who are erased. Only a digest of each id is kept."""

import hashlib
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from processors.schema.audiences import About, fields_marked
from processors.schema.events import RideEvent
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


_recent_digest_of = lru_cache(maxsize=20_000)(digest_of)


def is_erased(role: str | None, who: str | None, erased: Set[str]) -> bool:
    """`erased` holds the digests."""
    return role is not None and who is not None and _recent_digest_of(role, who) in erased


def erasing_changes(event: dict[str, Any], erased: Set[str]) -> dict[str, Any]:
    """The new values of the fields that tell of erased people, in a value of `ride-events`."""
    changes: dict[str, Any] = {}
    for name in ("excludedDriverIds", "broadcastTo"):
        listed = event.get(name) or []
        if (kept := [each for each in listed if not is_erased("driver", each, erased)]) != listed:
            changes[name] = kept
    passed_over = (event.get("queueTurn") or {}).get("passedOver", ())
    if any(is_erased("driver", each, erased) for each in passed_over):
        changes["queueTurn"] = None
    people = {
        About.ACTOR: (event.get("actorRole"), event.get("actorId")),
        About.DRIVER: ("driver", event.get("driverId") or event.get("hailedDriverId")),
        About.RIDER: ("rider", event.get("riderId")),
    }
    for mark, person in people.items():
        if is_erased(*person, erased):
            changes |= dict.fromkeys(event.keys() & fields_marked(RideEvent, mark))
    return changes


def erasure_record(digest: str, now_ms: int) -> Outgoing:
    return Outgoing(SHARD_MAP, ERASED_PREFIX + digest.encode(), _ERASURE.encode(Erasure(now_ms)), 0)
