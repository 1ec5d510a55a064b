"""The body and the headers that an endpoint gets for an event."""

from collections.abc import Set
from datetime import UTC, datetime, timedelta

import orjson
from standardwebhooks import Webhook

from hexhail.webhooks.events import Event
from processors.erasures import erasing_changes

_EPOCH = datetime.fromtimestamp(0, UTC)


def body_of(event: Event, erased: Set[str]) -> bytes:
    """`erased` holds the digests of the erased people's ids."""
    data: object = orjson.Fragment(event.value)
    if erased and (changes := erasing_changes(fields := orjson.loads(event.value), erased)):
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
