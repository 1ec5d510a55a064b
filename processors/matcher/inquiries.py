"""Answers the API's inquiries. A quote may have to wait for the road router."""

from collections import Counter
from concurrent.futures import Future
from typing import NamedTuple

from processors.kernel import Found
from processors.matcher.roads import RoadQuery, RoadTimes, Routers
from processors.matcher.searcher import Searcher
from processors.matcher.shortlist import pickup_cost_s, road_seconds
from processors.published import Published
from processors.schema.inquiries import (
    INQUIRY,
    PATIENCE_MS,
    REPLY,
    CountInquiry,
    CountReply,
    Probe,
    ProbeReply,
    QuoteInquiry,
    QuoteReply,
    Reply,
)
from processors.schema.records import Incoming, InvalidRecordError, Outgoing
from processors.schema.topics import INQUIRY_REPLIES

_MOST_QUOTES_AT_THE_ROUTER = 2
"""Any further quote goes by straight line, so that quotes cannot keep the road router from searches."""


class _Quote(NamedTuple):
    key: bytes | None
    reply_to: int
    found: list[Found]
    surge: float
    seconds_per_m: float
    due_at: int


class InquiryHandler:
    def __init__(
        self, published: Published, searcher: Searcher, roads: Routers, counts: Counter[str]
    ) -> None:
        self._published = published
        self._searcher = searcher
        self._roads = roads
        self._counts = counts
        self._at_router: dict[Future[RoadTimes], _Quote] = {}

    @property
    def busy(self) -> bool:
        return bool(self._at_router)

    def take(self, record: Incoming, now_ms: int) -> list[Outgoing]:
        """Raises `InvalidRecordError`."""
        if now_ms - record.time_ms > 2 * PATIENCE_MS:
            self._counts["stale_inquiries"] += 1
            return []
        asked = INQUIRY.decode(record.value)
        if asked.reply_to >= self._published.policy.rules.partitions:
            raise InvalidRecordError(f"partition {asked.reply_to} does not exist")
        self._counts["inquiries"] += 1
        match asked:
            case QuoteInquiry():
                return self._quote(record.key, asked, now_ms)
            case CountInquiry():
                counts = self._searcher.count(asked, now_ms)
                return [_reply_record(record.key, asked.reply_to, CountReply(counts))]
            case Probe():
                return [_reply_record(record.key, asked.reply_to, ProbeReply())]

    def turn(self, now_ms: int) -> list[Outgoing]:
        replies = []
        for future, quote in [*self._at_router.items()]:
            if future.done() or not 0 < quote.due_at - now_ms <= PATIENCE_MS:
                routed = future.result() if future.done() and not future.exception() else RoadTimes(None)
                replies.append(self._finish(self._at_router.pop(future), routed))
                future.cancel()
        return replies

    def _quote(self, key: bytes | None, asked: QuoteInquiry, now_ms: int) -> list[Outgoing]:
        searcher, product = self._searcher, asked.product
        roads = self._roads(rules := self._published.policy.city_at(asked.point).rules)
        found = searcher.free_drivers(
            asked.point, product, rules.max_pickup_m, rules.max_candidates, now_ms, asked.passengers
        )
        surge = searcher.surge.of_quote(asked.point, product, asked.rider_id, now_ms)
        quote = _Quote(key, asked.reply_to, found, surge, rules.seconds_per_m, now_ms + PATIENCE_MS // 2)
        if roads and (found or asked.dropoff) and len(self._at_router) < _MOST_QUOTES_AT_THE_ROUTER:
            query = RoadQuery(asked.point, [each.origin for each in found], asked.dropoff, now_ms, asked.via)
            self._at_router[roads.ask(query)] = quote
            return []
        return [self._finish(quote, RoadTimes(None))]

    def _finish(self, quote: _Quote, routed: RoadTimes) -> Outgoing:
        reply, per_m = QuoteReply(quote.surge, trip=routed.trip), quote.seconds_per_m
        road_s = {} if routed.pickup_s is None else road_seconds(quote.found, routed.pickup_s)
        if quote.found:
            best = min(quote.found, key=lambda found: pickup_cost_s(found, road_s, per_m))
            reply.eta_s = round(pickup_cost_s(best, road_s, per_m))
            reply.eta_source = "road" if road_s else "straight_line"
        return _reply_record(quote.key, quote.reply_to, reply)


def _reply_record(key: bytes | None, partition: int, reply: Reply) -> Outgoing:
    return Outgoing(INQUIRY_REPLIES, key, REPLY.encode(reply), partition)
