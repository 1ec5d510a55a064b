"""Tells the API's replicas who is erased, and says what Kafka still holds of them."""

from collections import defaultdict
from collections.abc import Collection, Set
from contextlib import closing
from datetime import UTC, datetime

from confluent_kafka import KafkaException
from confluent_kafka.admin import ConfigResource, ResourceType

from processors.erasures import erasure_record
from processors.schema import topics
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import Admin, connect
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.published import PublishedFollower
from topology.kafka.sender import Sender
from topology.kafka.topics import require_topics
from topology.settings import Settings
from topology.settings.warehouse import WarehouseSettings

_OF_RIDES = (
    *(topics.RIDER_REQUESTS, topics.RIDE_ACTIONS, topics.ENRICHED_REQUESTS, topics.RIDE_SEARCHES),
    *(topics.DISPATCH_COMMANDS, topics.MATCHED_RIDES, topics.RIDE_EVENTS, topics.DRIVER_INBOX),
    *(topics.INQUIRIES, topics.INQUIRY_REPLIES, topics.DEAD_LETTERS),
)
_STREAMS_OF = {
    "rider": _OF_RIDES,
    "driver": (*_OF_RIDES, topics.DRIVER_EVENTS, topics.DRIVER_LOCATIONS, topics.ZONE_EVENTS),
}
_HOUR_MS = 3_600_000
_CENTURY_MS = 100 * 365 * 24 * _HOUR_MS


def publish_erasures(settings: Settings, digests: Set[str]) -> None:
    settings = settings.model_copy(update={"cities": {}, "zones": {}})
    require_topics(connect(settings), settings)
    with closing(PublishedFollower(settings, keeps_erasures=True)) as follower:
        new = digests - follower.erased
    sender = Sender(settings, patience_s=REQUEST_TIMEOUT_S / 2)
    sender.send(erasure_record(digest, now_ms()) for digest in sorted(new))
    if not sender.flush(REQUEST_TIMEOUT_S):
        raise HexhailError("Kafka did not confirm the erasure")


def remains_in_kafka(settings: WarehouseSettings, roles: Collection[str]) -> list[str]:
    """A sentence on each place that can still hold a person of these roles, with when that ends."""
    streams = {settings.topic(name) for role in roles for name in _STREAMS_OF[role]}
    streams |= {settings.trips_topic, *(city.orders_topic or "" for city in settings.cities.values())}
    admin, by_end = connect(settings), defaultdict[str, list[str]](list)
    existing = streams & admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics.keys()
    for topic, end in _ends_of(admin, sorted(existing)).items():
        by_end[end].append(topic)
    remains = [
        "The API keeps a ride that is booked or under way whole, until it ends.",
        "A replica of the API that is down keeps everything until it has started again.",
        *(f"Kafka keeps their records on {', '.join(by_end[end])} {end}." for end in sorted(by_end)),
        f"The dispatchers and {settings.topic(topics.RIDE_STATE)} keep each ride for "
        f"{settings.dedupe_window_s / 3600:g} hours after it ends, and then until Kafka compacts the topic.",
    ]
    if "driver" in roles:
        holds = settings.topic(topics.DRIVER_HOLDS)
        remains.append(
            f"The dispatchers and {holds} keep the driver's id, and any suspension with its reason, for good."
        )
    return remains


def _ends_of(admin: Admin, names: list[str]) -> dict[str, str]:
    """In words, until when each topic keeps what it holds now, by the broker's own settings."""
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    ends, now = {}, now_ms()
    for resource, outcome in admin.describe_configs(resources, request_timeout=REQUEST_TIMEOUT_S).items():
        try:
            config = {name: entry.value for name, entry in outcome.result().items()}
            retention_ms, is_deleted = int(config["retention.ms"]), "delete" in config["cleanup.policy"]
            # Kafka deletes a segment when its newest record has expired.
            kept_ms = retention_ms + int(config["segment.ms"])
        except (KafkaException, KeyError):
            ends[resource.name] = "until their retention ends, which Kafka did not show"
            continue
        if is_deleted and retention_ms >= 0 and kept_ms < _CENTURY_MS:
            # Rounded up, which also covers the minutes between Kafka's checks.
            end = datetime.fromtimestamp(((now + kept_ms) // _HOUR_MS + 2) * 3600, UTC)
            ends[resource.name] = f"until {end:%Y-%m-%d %H:%M} UTC"
        else:
            ends[resource.name] = "until you delete them"
    return ends
