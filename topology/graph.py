"""The graph: every topic, and which process reads and writes it.

Topics are created from this, and the in-memory cluster is wired from it. Tests hold the docs' diagram,
table of topics and table of ACLs to it, and run the real processes with only those ACLs.
"""

from typing import Literal, NamedTuple

from processors.schema.topics import (
    DEAD_LETTERS,
    DISPATCH_COMMANDS,
    DRIVER_EVENTS,
    DRIVER_HOLDS,
    DRIVER_INBOX,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    INQUIRIES,
    INQUIRY_REPLIES,
    MATCHED_RIDES,
    PLACES,
    RIDE_ACTIONS,
    RIDE_EVENTS,
    RIDE_SEARCHES,
    RIDE_STATE,
    RIDER_REQUESTS,
    SHARD_MAP,
    SURGE_PRICES,
    ZONE_EVENTS,
)

Retention = Literal["pings", "stream", "ledger", "inquiries", "compacted"]
"""The first three are set by `ping_retention_s`, `stream_retention_s` and `ledger_retention_s`."""


class Topic(NamedTuple):
    role: Literal["input", "output", "internal"]
    """Users write the inputs, and may read the outputs."""
    key: str | None
    """The field of the value that is also the key. An input's key is the user's to choose."""
    retention: Retention
    needs_zones: bool = False
    """Whether the topic exists only once there are zones."""


TOPICS = {
    DRIVER_EVENTS: Topic("input", None, "pings"),
    RIDER_REQUESTS: Topic("input", None, "stream"),
    RIDE_ACTIONS: Topic("input", None, "stream"),
    # Partitioned by the key's region, so that these are co-partitioned.
    DRIVER_LOCATIONS: Topic("output", "h3Key", "pings"),
    ENRICHED_REQUESTS: Topic("output", "h3Key", "stream"),
    MATCHED_RIDES: Topic("output", "h3Key", "stream"),
    RIDE_SEARCHES: Topic("internal", "request.h3Key", "stream"),
    # Partitioned by murmur2 of the key.
    RIDE_EVENTS: Topic("output", "rideId", "ledger"),
    DRIVER_INBOX: Topic("output", "driverId", "stream"),
    SURGE_PRICES: Topic("output", "h3Key", "compacted"),
    ZONE_EVENTS: Topic("output", "zone", "stream", needs_zones=True),
    DEAD_LETTERS: Topic("output", None, "stream"),
    DISPATCH_COMMANDS: Topic("internal", "rideId or driverId", "stream"),
    RIDE_STATE: Topic("internal", "request.rideId", "compacted"),
    DRIVER_HOLDS: Topic("internal", "driverId", "compacted"),
    PLACES: Topic("internal", "placeId", "compacted"),
    # Partitioned by their writers.
    SHARD_MAP: Topic("internal", None, "compacted"),
    INQUIRIES: Topic("internal", None, "inquiries"),
    INQUIRY_REPLIES: Topic("internal", None, "inquiries"),
}
INPUTS = tuple(name for name, topic in TOPICS.items() if topic.role == "input")


class Node(NamedTuple):
    """One kind of process. If records wait on several of its topics, it reads the earlier listed first."""

    follows: tuple[str, ...]
    """Every process of this kind reads all partitions of these topics."""
    shares: tuple[str, ...]
    """The processes of this kind divide the partitions of these topics among themselves."""
    writes: tuple[str, ...]
    joins_groups: tuple[str, ...]
    describes_groups: tuple[str, ...]


WEBHOOKS = "webhooks"
"""This process runs only where a webhook is set, and has a group for each."""
NODES = {
    "gate": Node(
        follows=(SHARD_MAP,),
        shares=INPUTS,
        writes=(DRIVER_LOCATIONS, ENRICHED_REQUESTS, DISPATCH_COMMANDS, DEAD_LETTERS),
        joins_groups=("gate-pings", "gate-requests"),
        describes_groups=("shards", "dispatcher"),
    ),
    "matcher": Node(
        follows=(SHARD_MAP, DRIVER_HOLDS, SURGE_PRICES, ENRICHED_REQUESTS, RIDE_SEARCHES),
        shares=(DRIVER_LOCATIONS, ENRICHED_REQUESTS, RIDE_SEARCHES, INQUIRIES),
        writes=(DISPATCH_COMMANDS, INQUIRY_REPLIES, SURGE_PRICES, DRIVER_INBOX, DEAD_LETTERS),
        joins_groups=("matcher",),
        describes_groups=("matcher-feed", "shards"),
    ),
    "dispatcher": Node(
        follows=(SHARD_MAP,),
        shares=(RIDE_STATE, DRIVER_HOLDS, DISPATCH_COMMANDS),
        writes=(
            *(DISPATCH_COMMANDS, RIDE_STATE, DRIVER_HOLDS, RIDE_SEARCHES),
            *(MATCHED_RIDES, RIDE_EVENTS, DRIVER_INBOX, ZONE_EVENTS, DEAD_LETTERS),
        ),
        joins_groups=("dispatcher",),
        describes_groups=("dispatcher-restore", "shards"),
    ),
    "api": Node(
        follows=(
            *(SHARD_MAP, RIDER_REQUESTS, DRIVER_LOCATIONS, RIDE_EVENTS),
            *(DRIVER_INBOX, SURGE_PRICES, ZONE_EVENTS, DRIVER_HOLDS, PLACES, INQUIRY_REPLIES),
        ),
        shares=(),
        writes=(*INPUTS, PLACES, INQUIRIES),
        joins_groups=(),
        describes_groups=("api", "shards"),
    ),
    WEBHOOKS: Node(
        follows=(SHARD_MAP,),
        shares=(RIDE_EVENTS,),
        writes=(DEAD_LETTERS,),
        joins_groups=("webhooks-*",),
        describes_groups=("shards",),
    ),
}
STAGES = ("gate", "matcher", "dispatcher")
