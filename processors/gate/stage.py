"""The gate: checks users' records, and sends each on to the partitions that need it."""

from collections import Counter

from processors.gate.actions import route_action
from processors.gate.admission import LIMITS, Admission, BacklogLimits
from processors.gate.requests import is_hail, route_request
from processors.gate.shed import ShedQueue
from processors.gate.zones import ZoneReporter
from processors.kernel import PingRouter, received_ms
from processors.pricing.statuses import condensed
from processors.published import Published
from processors.rules import Rules, to_ms
from processors.schema.commands import OPEN_DELAY_MS, LateStatuses, command_record
from processors.schema.inputs import DEFAULT_PRODUCT
from processors.schema.marks import StatusMark
from processors.schema.records import (
    MAX_DEAD_LETTER_BYTES,
    Bulk,
    Incoming,
    InvalidRecordError,
    Outgoing,
    dead_letter,
)
from processors.schema.topics import DRIVER_EVENTS, DRIVER_LOCATIONS, RIDE_ACTIONS, RIDER_REQUESTS
from processors.stage import Outputs, Records, block_of

MAX_RECENT_DRIVERS = 2_000_000
_OPENS_PER_TICK = 2000


class GateStage:
    def __init__(
        self, rules: Rules, published: Published, counts: Counter[str], limits: BacklogLimits = LIMITS
    ) -> None:
        self._rules = rules
        self._published = published
        self._counts = counts
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        self._pings = PingRouter(rules.partitions, self._ttl_ms, rules.max_accuracy_m, DEFAULT_PRODUCT)
        self._zones = ZoneReporter(published.policy, self._pings)
        self.admission = Admission(limits)
        self.shed = ShedQueue()
        self._forgot_at = self._earlier_drivers = 0
        self._opens: dict[bytes | None, Outgoing] = {}
        self._opens_since = 0

    def take(self, records: Records, now_ms: int) -> Outputs:
        if records.topic == DRIVER_EVENTS:
            return self._route_pings(records, now_ms)
        are_actions, outputs = records.topic == RIDE_ACTIONS, Outputs()
        for position, record in enumerate(records):
            try:
                outputs += (
                    self._route_action(record, now_ms) if are_actions else self._route_request(record, now_ms)
                )
            except InvalidRecordError as error:
                outputs.append(self.reject(records[position], str(error)))
        self._counts["actions" if are_actions else "requests"] += len(records)
        return outputs

    def tick(self, now_ms: int) -> Outputs:
        # A silent driver is remembered for a TTL at least, while there is room.
        is_due = abs(now_ms - self._forgot_at) >= 4 * self._ttl_ms
        if is_due or self._pings.recent_drivers >= MAX_RECENT_DRIVERS:
            self._forgot_at, self._earlier_drivers = now_ms, self._pings.recent_drivers
            self._pings.forget()
        opens = self.flush() if abs(now_ms - self._opens_since) >= OPEN_DELAY_MS else []
        while self.shed and len(opens) < _OPENS_PER_TICK and self.admission.has_room_for_the_shed(now_ms):
            opens += (shed := self.shed.pop())
            self.admission.count_shed_sent(len(shed))
        return [*opens, *self.zones.report(now_ms)]

    @property
    def zones(self) -> ZoneReporter:
        if self._zones.policy is not self._published.policy:
            self._zones.follow(self._published.policy)
        return self._zones

    @property
    def is_idle(self) -> bool:
        return not (self._opens or self.shed or self._pings.has_visits)

    def wants(self, topic: str, now_ms: int) -> bool:
        """Only requests are ever held back."""
        if topic != RIDER_REQUESTS:
            return True
        if self.shed.is_full:
            self.admission.hold_back(now_ms)
            return False
        return self.admission.has_room(now_ms)

    def flush(self) -> Outputs:
        """The `Open`s of admitted requests. Send them before the input's offsets are committed."""
        opens, self._opens = self._opens, {}
        return [*opens.values()]

    def _route_request(self, record: Incoming, now_ms: int) -> list[Outgoing]:
        self._rules.check_age(received_at := received_ms(record.time_ms, now_ms), now_ms)
        is_admitted = self.admission.admits(received_at, now_ms)
        opening, enriched = route_request(record, self._published, now_ms, is_admitted)
        if first := self._opens.pop(opening.key, None):
            # Of two requests for one ride, the first should count.
            return [first, opening, enriched]
        if is_hail(enriched):
            return [opening, enriched]
        if not is_admitted:
            self._counts["shed_requests"] += 1
            self.shed.add(record, opening)
            return [enriched]
        if not self._opens:
            self._opens_since = now_ms
        self._opens[opening.key] = opening
        return [enriched]

    def _route_action(self, record: Incoming, now_ms: int) -> list[Outgoing]:
        [action] = route_action(record, now_ms)
        opening = self._opens.pop(action.key, None)
        return [opening, action] if opening else [action]

    def _route_pings(self, records: Records, now_ms: int) -> Outputs:
        partitioner, zones = self._published.partitioner(now_ms), self.zones
        routed, buffers, refused = self._pings.route(block_of(records), now_ms, partitioner)
        self._counts.update(self._pings.take_counts(), pings=len(records))
        outputs: Outputs = [Bulk(DRIVER_LOCATIONS, partition, run) for partition, run in routed]
        zones.note_pings(max(self._pings.recent_drivers, self._earlier_drivers), now_ms)
        outputs += zones.report(now_ms)
        are_statuses_read = buffers and any(self._published.policy.every("pings_carry_trips"))
        for driver_id, oldest_at, statuses, track in buffers:
            marks = condensed(StatusMark(*each) for each in statuses) if are_statuses_read else []
            if marks or track:
                outputs.append(command_record(LateStatuses(driver_id, marks, None, track, oldest_at)))
        return outputs + [self.reject(records[position], reason) for position, reason in refused]

    def reject(self, record: Incoming, reason: str) -> Outgoing:
        self._counts["dead_letters"] += 1
        return dead_letter(record, reason, MAX_DEAD_LETTER_BYTES)
