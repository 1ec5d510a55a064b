"""Creates the graph's topics, and checks that existing ones fit."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from processors.policy.policy import Policy
from processors.schema.records import MAX_DEAD_LETTER_BYTES
from processors.schema.topics import DEAD_LETTERS
from topology.errors import HexhailError
from topology.graph import INPUTS, TOPICS, Retention
from topology.kafka.admin import Admin
from topology.kafka.clients import REQUEST_TIMEOUT_S, log
from topology.kafka.offsets import TopicAndPartition, end_offsets
from topology.kafka.register import REGISTERED, emptied, refuse
from topology.settings import Settings

_DAY_MS = 86_400_000
_INQUIRY_RETENTION_S = 600
_NEEDED = ("cleanup.policy", "retention.ms")
_REFUSED_TUNING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)


class TopicReport(NamedTuple):
    created: list[str]
    existing: list[str]


def _stream(retention_s: int) -> dict[str, str]:
    # Kafka deletes only closed segments, so a short retention works only with short segments.
    retention_ms = retention_s * 1000
    return {
        "cleanup.policy": "delete",
        "retention.ms": str(retention_ms),
        "segment.ms": str(min(retention_ms // 6, _DAY_MS)),
    }


# Only closed segments are compacted; small ones keep a restore near the size of the live state.
_CHANGELOG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 << 20),
    "segment.ms": str(_DAY_MS // 24),
    "max.compaction.lag.ms": str(_DAY_MS),
    "delete.retention.ms": str(_DAY_MS),
}


def topic_configs(settings: Settings) -> dict[str, dict[str, str]]:
    kept: dict[Retention, dict[str, str]] = {
        "pings": _stream(settings.ping_retention_s),
        "stream": _stream(settings.stream_retention_s),
        "ledger": _stream(settings.ledger_retention_s),
        "inquiries": _stream(_INQUIRY_RETENTION_S),
        "compacted": _CHANGELOG,
    }
    configs = {
        name: kept[topic.retention]
        for name, topic in TOPICS.items()
        if settings.zones or not topic.needs_zones
    }
    # A dead letter holds a whole input record and more.
    configs[DEAD_LETTERS] = configs[DEAD_LETTERS] | {"max.message.bytes": str(MAX_DEAD_LETTER_BYTES)}
    # With three copies, two can confirm each write while one broker is down.
    durable = {"min.insync.replicas": "2"} if (settings.replication_factor or 0) >= 3 else {}
    return {name: config | durable for name, config in configs.items()}


def ensure_topics(admin: Admin, settings: Settings, despite_losses: bool = False) -> TopicReport:
    """Creates what is missing, unless something that exists does not fit, or a topic has been lost."""
    configs = topic_configs(settings)
    if len({settings.topic(name) for name in configs}) < len(configs):
        raise HexhailError("each input needs a topic of its own, and not one that Hexhail writes")
    missing = _missing_or_refuse(admin, settings)
    foreign = [
        settings.topic(name) for name in missing if settings.topic(name) != settings.topic_prefix + name
    ]
    if foreign and settings.mode == "shadow":
        raise HexhailError(f"a shadow reads another dispatcher's topics, and there is no topic {foreign[0]}")
    if not despite_losses:
        refuse(settings, emptied(admin, settings, missing))
    if missing:
        _create(admin, settings, {settings.topic(name): configs[name] for name in missing})
        _await_leaders(admin, settings)
    created = [settings.topic(name) for name in missing]
    return TopicReport(created, [settings.topic(name) for name in configs if name not in missing])


def _create(admin: Admin, settings: Settings, configs: dict[str, dict[str, str]]) -> None:
    """Creates the topics. If a hosted Kafka refuses a topic's tuning, tries that topic again with less."""
    for tune in (dict, _within_usual_limits, _only(*_NEEDED, "min.insync.replicas"), _only(*_NEEDED)):
        replicas, refusals = settings.replication_factor or -1, {}
        wanted = [
            NewTopic(topic, settings.partitions, replicas, config=tune(own)) for topic, own in configs.items()
        ]
        for topic, outcome in admin.create_topics(wanted).items():
            if isinstance(error := outcome.exception(), KafkaException):
                refusals[topic] = error.args[0]
        configs = {topic: configs[topic] for topic, why in refusals.items() if why.code() in _REFUSED_TUNING}
        for topic, why in refusals.items():
            if topic not in configs and why.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise HexhailError(f"cannot create the topic {topic}: {why.str()}")
        if not configs:
            return
        topic = next(iter(configs))
        log.warning("Kafka refuses the tuning of %d topics: %s", len(configs), refusals[topic].str())
    raise HexhailError(f"cannot create the topic {topic}: {refusals[topic].str()}")


def _within_usual_limits(config: dict[str, str]) -> dict[str, str]:
    limits = {
        "segment.bytes": (max, 50 << 20),
        "segment.ms": (max, 600_000),
        "max.message.bytes": (min, 8 << 20),
    }
    return config | {
        name: str(pick(int(config[name]), limit)) for name, (pick, limit) in limits.items() if name in config
    }


def _only(*names: str) -> Callable[[dict[str, str]], dict[str, str]]:
    return lambda config: {name: value for name, value in config.items() if name in names}


def require_topics(admin: Admin, settings: Settings) -> None:
    if missing := _missing_or_refuse(admin, settings):
        raise HexhailError(
            f"{settings.bootstrap} has no topic {settings.topic(missing[0])}: "
            "run `hexhail up` or `hexhail topics`, or check --topic-prefix"
        )


def partitions_of(admin: Admin, topics: Iterable[str]) -> list[TopicAndPartition]:
    known = admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics
    return [(topic, partition) for topic in topics for partition in known[topic].partitions]


def broker_values(admin: Admin, topics: list[str], option: str, default: str = "") -> dict[str, str]:
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    described = admin.describe_configs(resources, request_timeout=REQUEST_TIMEOUT_S) if topics else {}
    found = {resource.name: outcome.result().get(option) for resource, outcome in described.items()}
    return {topic: default if entry is None else entry.value for topic, entry in found.items()}


def tombstones_kept_ms(admin: Admin, topics: list[str]) -> int:
    """The topics' shortest `delete.retention.ms`. If a hosted service hides it, assume Kafka's default."""
    return min(map(int, broker_values(admin, topics, "delete.retention.ms", str(_DAY_MS)).values()))


def misfits(admin: Admin, settings: Settings) -> dict[str, str]:
    """What is wrong with each of Hexhail's own topics that exists and does not fit the settings."""
    configs = topic_configs(settings)
    known = admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics
    ours = {
        settings.topic(name): name for name in configs if name not in INPUTS and settings.topic(name) in known
    }
    problems = {}
    for topic, policy in broker_values(admin, list(ours), "cleanup.policy").items():
        name, partitions = ours[topic], len(known[topic].partitions)
        if partitions != settings.partitions:
            problems[name] = f"{topic} has {partitions} partitions, not {settings.partitions}"
        elif policy != (wanted := configs[name]["cleanup.policy"]):
            problems[name] = f"{topic} has cleanup.policy={policy}, not {wanted}"
    return problems


def _missing_or_refuse(admin: Admin, settings: Settings) -> list[str]:
    if problems := misfits(admin, settings):
        advice = "Set --partitions to match, or use another --topic-prefix."
        if problems.keys() <= {*REGISTERED}:
            advice = f"If it was deleted and made anew, run `hexhail repair`. {advice}"
        raise HexhailError(f"topics do not fit the settings: {'; '.join(problems.values())}. {advice}")
    known = admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics
    return [name for name in topic_configs(settings) if settings.topic(name) not in known]


def delete_topics(admin: Admin, topics: list[str]) -> None:
    for outcome in admin.delete_topics(topics).values() if topics else ():
        outcome.result()
    deadline = time.monotonic() + 60
    while left := admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics.keys() & topics:
        if time.monotonic() > deadline:
            raise HexhailError(
                f"{min(left)} was deleted, and is back: stop the client that has Kafka create it"
            )
        time.sleep(0.1)


def _await_leaders(admin: Admin, settings: Settings) -> None:
    """A topic is reported as created before its partitions can be used."""
    topics = [settings.topic(name) for name in topic_configs(settings)]
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        try:
            if not _missing_or_refuse(admin, settings) and end_offsets(admin, partitions_of(admin, topics)):
                return
        except KafkaException:
            pass
        time.sleep(0.1)
    raise HexhailError("the new topics have no leaders after a minute: check the brokers' logs")


def ensure_zone_topic(admin: Admin, settings: Settings, policy: Policy) -> None:
    """Creates `zone-events` if the published policy has zones and the settings have none."""
    if policy.plan.zones and not settings.zones:
        ensure_topics(admin, settings.model_copy(update={"zones": policy.plan.zones}), despite_losses=True)
