"""Publishes the settings' cities, zones and tariffs to all running processes, and shows those in force."""

import time
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import tomli_w

from processors.parts import in_parts
from processors.policy.policy import Plan
from processors.published import MAX_POLICY_BYTES, POLICY_KEY, Published, policy_record
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.published import PublishedFollower
from topology.kafka.sender import Sender
from topology.kafka.topics import ensure_topics, require_topics
from topology.settings import Settings

_HEARING_S = 1
"""How long `publish` waits, so that every process has read the policy when it returns."""


def in_force(settings: Settings) -> Published:
    require_topics(connect(settings), settings.model_copy(update={"zones": {}}))
    with closing(PublishedFollower(settings)) as follower:
        return follower.published


def publish(settings: Settings, plan: Plan | None) -> None:
    """A `plan` of None withdraws the policy, so each process goes by its own settings again."""
    record = policy_record(POLICY_KEY, plan, now_ms())
    if (size := len(record.value or b"")) > MAX_POLICY_BYTES:
        raise HexhailError(
            f"the policy packs to {size:,} bytes, over the limit of {MAX_POLICY_BYTES:,}: "
            "give the boundaries fewer corners, or the cities fewer tariffs"
        )
    before = in_force(settings)
    if plan:
        ensure_topics(connect(settings), settings)
    parts, record = in_parts(record)
    replaced = [record._replace(key=key, value=None) for key in before.parts.used]
    sender = Sender(settings, patience_s=REQUEST_TIMEOUT_S / 2)
    # Each step is stored before the next is sent, so the policy in force never lacks a part.
    for step in (parts, [before.former_record(plan, now_ms()), record], replaced):
        sender.send(step)
        if not sender.flush(REQUEST_TIMEOUT_S):
            raise HexhailError("Kafka did not confirm the policy: run the command again")
    time.sleep(_HEARING_S)


def describe(published: Published) -> str:
    """The cities, zones, fare areas and tariffs, as TOML in the form of the settings' file."""
    if published.policy_at is None:
        title = (
            "# No policy is published, so each process goes by its own settings. These are this command's."
        )
    else:
        title = f"# Published {datetime.fromtimestamp(published.policy_at / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
    tables = published.policy.plan.model_dump(include={"cities", "zones", "fare_areas", "tariffs"})
    return f"{title}\n\n" + tomli_w.dumps(_without_unset(tables))


def _without_unset(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null."""
    return {
        name: _without_unset(value) if isinstance(value, dict) else value
        for name, value in table.items()
        if value not in (None, {})
    }
