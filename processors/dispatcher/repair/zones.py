"""Restores the zones' queues from `zone-events`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from partitioners.murmur2 import key_to_partition
from processors.dispatcher.zone.state import Head, Visitor, Zone
from processors.policy.policy import Policy
from processors.rules import to_ms
from processors.schema.commands import ZONE_KEY, Enlist, command_record
from processors.schema.events import ZoneEvent
from processors.schema.records import Outgoing
from processors.schema.topics import RIDE_STATE


def stored_zones(records: Mapping[bytes, bytes]) -> dict[bytes, Zone]:
    by_zone = defaultdict[bytes, dict[bytes, bytes]](dict)
    for key, value in records.items():
        by_zone[key.partition(b"\0")[0]][key] = value
    return {key: Zone.of(key, own) for key, own in by_zone.items() if key in own}


def strays(records: Mapping[bytes, bytes], partitions: int) -> Iterator[Outgoing]:
    """Deletes the records whose zone has lost its own, since no timer would."""
    for key in records:
        if (zone_key := key.partition(b"\0")[0]) not in records:
            yield Outgoing(RIDE_STATE, key, None, key_to_partition(zone_key, partitions))


class Queues:
    def __init__(self, policy: Policy, now_ms: int) -> None:
        self._policy, self._now_ms = policy, now_ms
        self._told: dict[str, Zone] = {}

    def see(self, event: ZoneEvent) -> None:
        if event.since is None or (settings := self._policy.plan.zones.get(event.zone)) is None:
            return
        grace_ms = to_ms(settings.leave_grace_s)
        zone = self._told.setdefault(event.zone, Zone(Head(event.zone, grace_ms)))
        zone.head.revision = event.revision
        zone.visitors.pop(event.driver_id, None)
        if event.type == "entered":
            # The next ping says the rest.
            zone.visitors[event.driver_id] = Visitor(
                event.since, event.revision, self._now_ms + grace_ms, is_inside=True
            )
        elif not zone.visitors:
            # A zone that remembers nobody has no state, and its revision could then go back.
            zone.visitors[event.driver_id] = Visitor(leaves_at=self._now_ms)

    def mend(self, stored: Mapping[bytes, Zone]) -> Iterator[Outgoing]:
        """A queue and its drivers' machines may have lost what they told each other, so all say it again."""
        for name, told in self._told.items():
            key = ZONE_KEY + name.encode()
            zone = stored.get(key, told)
            # A topic that was made anew has only the drivers who changed before the dispatchers noticed.
            lost = {
                who: each
                for who, each in told.visitors.items()
                if each.is_listed and who not in zone.visitors
            }
            if lost or key not in stored:
                zone.visitors |= lost
                partition = key_to_partition(key, self._policy.rules.partitions)
                yield from (Outgoing(RIDE_STATE, *each, partition) for each in zone.records(key).items())
            yield from (command_record(Enlist(driver_id, name)) for driver_id in zone.visitors)
