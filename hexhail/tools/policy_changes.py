"""Says what a change of policy will lose, before it is published."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from confluent_kafka import KafkaException

from processors.policy.policy import Plan
from processors.schema.events import ZONE_EVENT
from processors.schema.topics import ZONE_EVENTS
from topology.clock import now_ms
from topology.kafka.admin import connect
from topology.kafka.clients import REQUEST_TIMEOUT_S, log
from topology.kafka.offsets import span_since
from topology.kafka.reading import scan
from topology.kafka.topics import partitions_of
from topology.settings import Settings

_LONGEST_WAIT_MS = 86_400_000
"""How far back to look for drivers who entered a queue."""


def queue_lengths(settings: Settings) -> dict[str, int]:
    """Counts the queues from `zone-events`, since the stages may run with other settings."""
    admin, topic = connect(settings), settings.topic(ZONE_EVENTS)
    waiting = defaultdict[str, set[str]](set)
    if topic not in admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics:
        return {}
    try:
        span = span_since(admin, partitions_of(admin, [topic]), now_ms() - _LONGEST_WAIT_MS, committed=True)
        for messages in scan(settings, "shards", span):
            for event in (ZONE_EVENT.decode(message.value()) for message in messages):
                if event.type == "entered" and event.since is not None:
                    waiting[event.zone].add(event.driver_id)
                else:
                    waiting[event.zone].discard(event.driver_id)
    except KafkaException as error:
        log.warning(
            "cannot tell who waits in the queues, since %s cannot be read: %s", topic, error.args[0].str()
        )
        return {}
    return {zone: len(drivers) for zone, drivers in waiting.items() if drivers}


def losses(before: Plan, after: Plan, waiting: Mapping[str, int]) -> Iterator[str]:
    """`waiting` has the number of drivers in each queue."""
    former, kept = _queues(before), _queues(after)
    for name in sorted(former.keys() | waiting.keys()):
        drivers = f" Drivers who wait there now: {waiting[name]:,}." if name in waiting else ""
        if name not in kept:
            yield f"The queue of the zone {name} ends, and its order is lost.{drivers}"
        elif name in former and former[name] != kept[name]:
            yield f"The holding area of {name} changes. Whoever is then outside it loses the place.{drivers}"
    for name, zone in sorted(after.zones.items()):
        if zone.policy == "no_pickup" and name in before.zones and before.zones[name].policy != "no_pickup":
            yield f"The zone {name} allows no new pickups. Open and booked rides there are still served."
    for name in sorted(before.cities.keys() - after.cities.keys()):
        yield f"The city {name} ends. New rides there no longer get its rules and prices."
    for name, area in sorted(before.fare_areas.items()):
        if name not in after.fare_areas:
            yield f"The fare area {name} ends. Open and booked rides that end there lose its prices."
        elif before.shapes[area.outline] != after.shapes[after.fare_areas[name].outline]:
            yield f"The fare area {name} changes. Its new outline counts for open rides' drop-offs too."
    for city in (None, *sorted(before.cities.keys() & after.cities.keys())):
        if "default" not in (products := _products(after, city)):
            where = f"in {city}" if city else "outside the cities"
            for product in sorted(_products(before, city) - products):
                yield f"The tariff {product} ends {where}, and there is no default. Such rides get no fare."


def _queues(plan: Plan) -> dict[str, object]:
    """The holding area of each zone that has a queue."""
    return {
        name: plan.shapes[zone.holding_outline] for name, zone in plan.zones.items() if zone.policy == "fifo"
    }


def _products(plan: Plan, city: str | None) -> set[str]:
    return {*(plan.cities[city].overrides.get("tariffs", plan.tariffs) if city else plan.tariffs)}
