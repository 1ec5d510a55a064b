"""The dead letter of an event that was given up. It only points to the ledger, so it names no person."""

from typing import NamedTuple

from hexhail.webhooks.events import Event
from processors.schema.records import Headers, Incoming, Outgoing, dead_letter


class GivenUp(NamedTuple):
    webhook_id: str
    ride_id: str
    partition: int
    offset: int


def letter_of(name: str, ledger: str, event: Event, failure: str) -> Outgoing:
    """`name` is the webhook's, and `ledger` the topic's name on the broker."""
    pointer = Incoming(ledger, event.partition, event.offset, event.at, event.ride_id.encode(), None)
    letter = dead_letter(pointer, f"webhook {name} did not take this {event.type} event: {failure}")
    own = [("webhook", name.encode()), ("webhook-id", event.webhook_id.encode())]
    return letter._replace(headers=[*letter.headers, *own])


def given_up_in(key: bytes | None, headers: Headers, name: str) -> GivenUp | None:
    """None for a dead letter of another webhook, or of a stage."""
    values = dict(headers)
    if values.get("webhook") != name.encode():
        return None
    ride_id = (key or b"").decode(errors="replace")
    return GivenUp(values["webhook-id"].decode(), ride_id, int(values["partition"]), int(values["offset"]))
