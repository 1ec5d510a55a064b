"""Reads the public topics for the judge."""

import orjson
from confluent_kafka import Message

from hexhail.tools.audit.judge import CLOCK_SKEW_MS, Judge, Limits, Verdict
from processors.kernel import received_ms
from processors.rules import Rules, to_ms
from processors.schema.records import TOO_OLD
from processors.schema.topics import (
    DEAD_LETTERS,
    ENRICHED_REQUESTS,
    MATCHED_RIDES,
    RIDE_EVENTS,
    RIDER_REQUESTS,
    ZONE_EVENTS,
)
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.messages import headers_of, incoming
from topology.kafka.offsets import Span, end_offsets, first_offsets, offsets_at
from topology.kafka.published import policy_in_force
from topology.kafka.reading import scan
from topology.kafka.topics import partitions_of, require_topics
from topology.settings import Settings

DEFAULT_HOURS = 24.0
DEFAULT_GRACE_S = 5.0
_TOPICS = (RIDER_REQUESTS, DEAD_LETTERS, ENRICHED_REQUESTS, MATCHED_RIDES, RIDE_EVENTS, ZONE_EVENTS)
_STUCK_MS = 90_000
_MOST_LINES = 20


def limits_of(settings: Rules, grace_s: float, clock_skew_ms: int) -> Limits:
    return Limits(
        search_ms=to_ms(settings.search_timeout_s),
        pickup_ms=to_ms(settings.pickup_timeout_s),
        trip_ms=to_ms(settings.trip_timeout_s),
        dedupe_ms=to_ms(settings.dedupe_window_s),
        grace_ms=to_ms(grace_s),
        clock_skew_ms=clock_skew_ms,
        offer_ms=to_ms(settings.offer_timeout_s) if settings.mode == "offer" else 0,
        no_show_ms=to_ms(settings.no_show_wait_s),
    )


def audit(
    settings: Settings,
    hours: float = DEFAULT_HOURS,
    grace_s: float = DEFAULT_GRACE_S,
    clock_skew_ms: int = CLOCK_SKEW_MS,
) -> Verdict:
    """If all stages share one clock, pass a `clock_skew_ms` of 0. Any overlap of rides is then a breach."""
    admin = connect(settings)
    require_topics(admin, settings)
    policy = policy_in_force(settings)
    names = {settings.topic(name): name for name in _TOPICS if policy.plan.zones or name != ZONE_EVENTS}
    tps = partitions_of(admin, names)
    limits = limits_of(settings, grace_s, clock_skew_ms)
    began_at = now_ms()
    since_ms = began_at - to_ms(min(hours * 3600, settings.stream_retention_s, settings.ledger_retention_s))
    by_city = {
        city: limits_of(each.rules, grace_s, clock_skew_ms)
        for city, each in policy.localities.items()
        if city
    }
    judge = Judge(limits, since_ms, by_city)

    ends = end_offsets(admin, tps)
    # A request in the window may repeat a ride that began and ended before it.
    lookback_ms = limits.dedupe_ms + max(
        each.search_ms + each.pickup_ms + each.trip_ms for each in (limits, *by_city.values())
    )
    ledger = {tp: end for tp, end in ends.items() if names[tp[0]] == RIDE_EVENTS}
    starts = offsets_at(admin, ends, since_ms) | offsets_at(admin, ledger, since_ms - lookback_ms)
    _read(judge, settings, Span(starts, ends))
    # Records that were written meanwhile are not judged, but may answer a request that is being judged.
    judge.judging = False
    _read(judge, settings, Span(ends, end_offsets(admin, tps)))
    if unopened := {ride_id.encode() for ride_id in judge.unopened_bookings()}:
        earlier = Span(first_offsets(admin, ledger), {tp: starts[tp] for tp in ledger})
        for messages in scan(settings, "audit", earlier):
            for key in unopened.intersection(map(Message.key, messages)):
                judge.see_earlier_ride(key.decode())
    return judge.verdict(began_at)


def _read(judge: Judge, settings: Settings, span: Span) -> None:
    names, moved_at = {settings.topic(name): name for name in _TOPICS}, now_ms()
    for messages in scan(settings, "audit", span):
        for message in messages:
            _show(judge, names[message.topic() or ""], message, settings)
        if messages:
            moved_at = now_ms()
        elif now_ms() - moved_at > _STUCK_MS:
            raise HexhailError("cannot read to the end: a broker is down, or a transaction stays open")


def _show(judge: Judge, name: str, message: Message, settings: Settings) -> None:
    record = incoming(message)
    headers = {
        header: value.decode(errors="replace")
        for header, value in headers_of(message)
        if isinstance(value, bytes)
    }
    try:
        if name == RIDER_REQUESTS:
            judge.see_input(f"{record.partition}:{record.offset}", received_ms(record.time_ms, now_ms()))
        elif name == DEAD_LETTERS:
            is_too_old = headers.get("reason", "").startswith(TOO_OLD)
            if headers.get("topic") == settings.topic(RIDER_REQUESTS):
                judge.see_dead_letter(f"{headers['partition']}:{headers['offset']}", is_too_old)
            elif is_too_old and "request" in orjson.loads(record.value or b""):
                judge.see_outdated((record.key or b"").decode())
        elif name == ENRICHED_REQUESTS:
            judge.see_enriched(orjson.loads(record.value or b""), headers.get("source", ""), record.time_ms)
        elif name == ZONE_EVENTS:
            judge.queues.see_zone_event(orjson.loads(record.value or b""))
        elif name == MATCHED_RIDES:
            judge.see_match(orjson.loads(record.value or b""))
        else:
            judge.see_event(orjson.loads(record.value or b""))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        judge.breach("format", f"{record.topic} {record.partition}:{record.offset} is unreadable: {error!r}")


def verdict_lines(verdict: Verdict) -> list[str]:
    rides = ", ".join(f"{count:,} {status}" for status, count in verdict.rides.most_common())
    lines = [
        f"[AUDIT] {verdict.requests:,} request records, {verdict.dead_letters:,} of them dead letters"
        + (f" and {verdict.too_old:,} older than dedupe_window_s" if verdict.too_old else ""),
        f"[AUDIT] {verdict.rides.total():,} rides" + (f": {rides}" if rides else ""),
        f"[AUDIT] {verdict.matches:,} matches to {verdict.drivers:,} drivers"
        + (f", {verdict.chained:,} of them as a next ride" if verdict.chained else "")
        + (f", {verdict.joined:,} of them to a car with other riders" if verdict.joined else ""),
        *(
            f"[AUDIT] {kept[stop]:,} shared {title}: {kept[f'late {stop}']:,} later than promised, "
            f"{kept[f'very late {stop}']:,} by over a minute"
            for stop, title in (("pickup", "pickups"), ("dropoff", "drop-offs"))
            if (kept := verdict.promises)[stop]
        ),
        *([f"[AUDIT] {verdict.queue_turns:,} turns of zones' queues"] if verdict.queue_turns else []),
        *(f"[AUDIT] breach of {promise}: {detail}" for promise, detail in verdict.breaches[:_MOST_LINES]),
    ]
    if verdict.breaches:
        return [*lines, f"[AUDIT] FAIL: {len(verdict.breaches):,} breaches"]
    if not (verdict.requests or verdict.matches):
        return [*lines, "[AUDIT] PASS: nothing to judge in this window"]
    return [*lines, "[AUDIT] PASS: no driver in two rides, no request overdue or answered twice"]
