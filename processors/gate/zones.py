"""Tells each zone's machine of the drivers whom the kernel has seen there."""

from collections import defaultdict
from collections.abc import Iterator
from zlib import crc32

from msgspec import Raw

from processors.kernel import PingRouter
from processors.policy.policy import Policy, rings_of
from processors.rules import to_ms
from processors.schema.commands import Sighting, Sightings, command_record
from processors.schema.records import Outgoing

_MACHINES_WITHOUT_A_QUEUE = 4
"""A zone with no queue needs no order among its drivers, so it is spread over several machines. Each driver
who enters or leaves then touches less state."""
_REPORTS_PER_LIMIT = 3
SIGHTINGS_PER_COMMAND = 200
BYTES_PER_COMMAND = 200_000
"""The most bytes of pings in one command. One ping may have 16 KiB."""
_GAP_TOLD_FOR_MS = 900_000
_FLEET = 3
"""If this many drivers are all silent for a TTL, suspect the feed of pings."""
_PAUSE_MS_PER_SIGHTING, _LONGEST_PAUSE_MS = 20, 1000
"""The pause between reports grows with the number of sightings. So a trickle goes at once, and a stream goes
in batches. Each report costs the broker a transaction."""


class ZoneReporter:
    def __init__(self, policy: Policy, router: PingRouter) -> None:
        self._router = router
        self._gap_until = self._heard_at = self._fleet = 0
        self.follow(policy)

    def follow(self, policy: Policy) -> None:
        self.policy = policy
        self._zones = [
            (name, zone.policy == "fifo", to_ms(zone.leave_grace_s))
            for name, zone in policy.plan.zones.items()
        ]
        self._reported_at = self._pause_ms = 0
        self._ttl_ms = ttl_ms = to_ms(min(policy.every("driver_ttl_s")))
        areas = (policy.plan.shapes[zone.holding_outline] for zone in policy.plan.zones.values())
        # A queue must know in time that a driver is still there, and also that the ping is still fresh.
        periods_ms = [
            (min(grace_ms, ttl_ms) if has_queue else grace_ms) // _REPORTS_PER_LIMIT
            for _, has_queue, grace_ms in self._zones
        ]
        self._longest_pause_ms = min([_LONGEST_PAUSE_MS, *(each // 4 for each in periods_ms)])
        graces_ms = (grace_ms for *_, grace_ms in self._zones)
        self._router.set_zones([*zip(map(rings_of, areas), graces_ms, periods_ms, strict=True)])

    def note_gap(self, now_ms: int) -> None:
        """Call when pings have been skipped."""
        self._gap_until = now_ms

    def note_pings(self, fleet: int, now_ms: int) -> None:
        """Call after each batch, with the number of drivers who have lately pinged."""
        if self._fleet >= _FLEET and abs(now_ms - self._heard_at) > self._ttl_ms:
            self.note_gap(now_ms)
        self._heard_at, self._fleet = now_ms, fleet

    def report(self, now_ms: int) -> list[Outgoing]:
        # A gate that has just started cannot know how long pings went unread, so it reports a gap.
        self._gap_until = self._gap_until or now_ms
        if 0 <= now_ms - self._reported_at < self._pause_ms:
            return []
        by_machine = defaultdict[tuple[int, str], list[Sighting]](list)
        sightings = self._router.take_sightings(now_ms)
        self._reported_at = now_ms
        self._pause_ms = min(_PAUSE_MS_PER_SIGHTING * len(sightings), self._longest_pause_ms)
        for number, driver_id, fields, ping in sightings:
            name, has_queue, _ = self._zones[number]
            machine = name if has_queue else f"{name}#{crc32(driver_id.encode()) % _MACHINES_WITHOUT_A_QUEUE}"
            by_machine[number, machine].append(Sighting(driver_id, *fields, Raw(ping)))
        gap_until = self._gap_until if 0 <= now_ms - self._gap_until < _GAP_TOLD_FOR_MS else 0
        return [
            command_record(Sightings(machine, some, self._zones[number][2], gap_until))
            for (number, machine), seen in by_machine.items()
            for some in _in_parts(seen)
        ]


def _in_parts(sightings: list[Sighting]) -> Iterator[list[Sighting]]:
    part, part_bytes = list[Sighting](), 0
    for sighting in sightings:
        part_bytes += len(sighting.ping)
        if part and (len(part) == SIGHTINGS_PER_COMMAND or part_bytes > BYTES_PER_COMMAND):
            yield part
            part, part_bytes = [], len(sighting.ping)
        part.append(sighting)
    yield part
