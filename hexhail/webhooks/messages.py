"""The body and the headers that an endpoint gets for an event."""

from collections.abc import Set
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
from standardwebhooks import Webhook

from hexhail.webhooks.events import Event
from processors.erasures import digest_of
from processors.schema.audiences import About, fields_marked
from processors.schema.events import RideEvent

_EPOCH = datetime.fromtimestamp(0, UTC)


def body_of(event: Event, erased: Set[str]) -> bytes:
    """`erased` holds the digests of the erased people's ids."""
    data: object = orjson.Fragment(event.value)
    if erased and (changes := _erasing(fields := orjson.loads(event.value), erased)):
        data = fields | changes
    timestamp = (_EPOCH + timedelta(milliseconds=event.at)).isoformat(timespec="milliseconds")
    return orjson.dumps({"type": event.type, "timestamp": timestamp.replace("+00:00", "Z"), "data": data})


def headers_of(event: Event, body: bytes, signer: Webhook, now: datetime) -> dict[str, str]:
    webhook_id = event.webhook_id
    return {
        "content-type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(webhook_id, now, body),
    }


def _erasing(fields: dict[str, Any], erased: Set[str]) -> dict[str, Any]:
    """The changes that take erased people out of an event, as the API does."""

    def is_erased(role: str | None, who: str | None) -> bool:
        return role is not None and who is not None and digest_of(role, who) in erased

    changes: dict[str, Any] = {}
    for name in ("excludedDriverIds", "broadcastTo"):
        if drivers := fields.get(name):
            changes[name] = [each for each in drivers if not is_erased("driver", each)]
    if any(is_erased("driver", each) for each in (fields.get("queueTurn") or {}).get("passedOver", ())):
        changes["queueTurn"] = None
    people = {
        About.ACTOR: (fields.get("actorRole"), fields.get("actorId")),
        About.DRIVER: ("driver", fields.get("driverId") or fields.get("hailedDriverId")),
        About.RIDER: ("rider", fields.get("riderId")),
    }
    for mark, person in people.items():
        if is_erased(*person):
            changes |= dict.fromkeys(fields.keys() & fields_marked(RideEvent, mark))
    return changes
