"""Reads the public topics for the judge."""

from contextlib import closing

import orjson
from confluent_kafka import Message

from hexhail.audit.judge import Judge, Limits, Verdict
from processors.records import DEAD_LETTERS, ENRICHED_REQUESTS, MATCHED_RIDES, RIDE_EVENTS, RIDER_REQUESTS
from processors.rules import to_ms
from topology.clients import connect, incoming, new_consumer
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.offsets import end_offsets, offsets_at, read_until, to_partitions, unfinished
from topology.settings import Settings
from topology.topics import places_of, require_topics

DEFAULT_HOURS = 24.0
DEFAULT_GRACE_S = 5.0
_TOPICS = (RIDER_REQUESTS, DEAD_LETTERS, ENRICHED_REQUESTS, MATCHED_RIDES, RIDE_EVENTS)
_STUCK_MS = 90_000
_MOST_LINES = 20


def limits_of(settings: Settings, grace_s: float) -> Limits:
    return Limits(
        search_ms=to_ms(settings.search_timeout_s),
        pickup_ms=to_ms(settings.pickup_timeout_s),
        trip_ms=to_ms(settings.trip_timeout_s),
        dedupe_ms=to_ms(settings.dedupe_window_s),
        grace_ms=to_ms(grace_s),
        offer_ms=to_ms(settings.offer_timeout_s) if settings.mode == "offer" else 0,
    )


def audit(settings: Settings, hours: float = DEFAULT_HOURS, grace_s: float = DEFAULT_GRACE_S) -> Verdict:
    admin = connect(settings)
    require_topics(admin, settings)
    names = {settings.topic(name): name for name in _TOPICS}
    places = places_of(admin, names)
    limits = limits_of(settings, grace_s)
    began_at = now_ms()
    since_ms = began_at - to_ms(min(hours * 3600, settings.stream_retention_s, settings.ledger_retention_s))
    judge = Judge(limits, since_ms)

    ends = end_offsets(admin, places)
    # A request in the window may repeat a ride that began and ended before it.
    lookback_ms = limits.dedupe_ms + limits.search_ms + limits.pickup_ms + limits.trip_ms
    ledger = {place: end for place, end in ends.items() if names[place[0]] == RIDE_EVENTS}
    starts = offsets_at(admin, ends, since_ms) | offsets_at(admin, ledger, since_ms - lookback_ms)
    with closing(new_consumer(settings, "audit", {"fetch.wait.max.ms": 10})) as consumer:
        consumer.assign(to_partitions(starts))
        for final_round in (False, True):
            moved_at = now_ms()
            for messages in read_until(
                consumer, unfinished(starts, end_offsets(admin, places) if final_round else ends)
            ):
                for message in messages:
                    record = incoming(message)
                    judge.judging = record.offset < ends[record.topic, record.partition]
                    _show(judge, names[record.topic], message, settings)
                if messages:
                    moved_at = now_ms()
                elif now_ms() - moved_at > _STUCK_MS:
                    raise HexhailError(
                        "cannot read to the end: a broker is down, or a transaction stays open"
                    )
    return judge.verdict(began_at)


def _show(judge: Judge, name: str, message: Message, settings: Settings) -> None:
    record = incoming(message)
    headers = {
        header: value.decode(errors="replace")
        for header, value in dict(message.headers() or ()).items()
        if isinstance(value, bytes)
    }
    try:
        if name == RIDER_REQUESTS:
            judge.see_input(f"{record.partition}:{record.offset}", record.time_ms)
        elif name == DEAD_LETTERS:
            if headers.get("topic") == settings.topic(RIDER_REQUESTS):
                judge.see_dead_letter(f"{headers['partition']}:{headers['offset']}")
        elif name == ENRICHED_REQUESTS:
            judge.see_enriched(orjson.loads(record.value or b""), headers.get("source", ""), record.time_ms)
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
        f"[AUDIT] {verdict.matches:,} matches to {verdict.drivers:,} drivers",
        *(f"[AUDIT] breach of {promise}: {detail}" for promise, detail in verdict.breaches[:_MOST_LINES]),
    ]
    if verdict.breaches:
        return [*lines, f"[AUDIT] FAIL: {len(verdict.breaches):,} breaches"]
    return [*lines, "[AUDIT] PASS: no driver in two rides, no request unanswered or answered twice"]
