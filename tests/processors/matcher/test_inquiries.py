from collections import Counter
from concurrent.futures import Future

import pytest

from partitioners.cells import point_at
from processors.matcher.inquiries import InquiryHandler
from processors.matcher.roads import RoadTimes
from processors.schema.events import SearchCounts
from processors.schema.inquiries import INQUIRY, CountInquiry, CountReply, Probe, ProbeReply, QuoteInquiry
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.topics import INQUIRIES
from tests.processors.matcher.matching import Matching

HERE = 40.758, -73.9855


def test_a_count_tells_of_the_drivers_that_a_search_would_find_and_pass_over():
    cluster = Matching()
    cluster.ping("free", point_at(HERE, 0, 300))
    cluster.ping("declined", HERE)

    replies = cluster.inquire(CountInquiry(0, HERE, "standard", [], 0, ["declined"]))

    assert replies == [CountReply(SearchCounts(candidates=1, excluded=1))]


def test_a_quote_has_the_time_of_a_licensed_driver_behind_unlicensed_ones():
    cluster = Matching(require_profile=True, max_candidates=1)
    cluster.ping("unlicensed", HERE)
    cluster.ping("licensed", point_at(HERE, 0, 1500))
    assert cluster.quote(HERE).eta_s is None

    cluster.register("licensed")

    assert cluster.quote(HERE).eta_s == round(1500 * cluster.rules.seconds_per_m)


def test_a_probe_is_answered():
    assert Matching().inquire(Probe(0, (0.0, 0.0))) == [ProbeReply()]


@pytest.mark.parametrize("asked", [Probe(-1, HERE), QuoteInquiry(0, (91, 0), "standard")])
def test_an_inquiry_out_of_range_is_refused(asked):
    with pytest.raises(InvalidRecordError, match="Expected"):
        INQUIRY.decode(INQUIRY.encode(asked))


def test_a_quote_earmarks_no_driver_and_has_the_surge_that_the_ride_then_gets():
    cluster = Matching(workers=1, surge_min_demand=1)
    cluster.search(HERE, "earlier", riderId="another")
    cluster.ping("near", point_at(HERE, 0, 250))

    quote = cluster.quote(HERE)

    assert not cluster.matchers[0].is_earmarked("near", "ride")
    proposal = cluster.search(HERE)
    assert (quote.surge, quote.eta_s) == (proposal.surge, proposal.candidates[0].eta_s) == (1.5, 36)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (RoadTimes([300, 120], (5000, 600)), (120, "road", (5000, 600))),
        (RoadTimes([None, 120]), (120, "road", None)),
        (RoadTimes([None, None]), (36, "straight_line", None)),
        (RoadTimes(None), (36, "straight_line", None)),
        (OSError(), (36, "straight_line", None)),
        (None, (36, "straight_line", None)),
    ],
)
def test_a_quote_goes_by_road_unless_the_router_cannot_say(outcome, expected):
    class RoadRouter:
        def ask(self, _):
            future = Future()
            if outcome:
                (future.set_exception if isinstance(outcome, OSError) else future.set_result)(outcome)
            return future

    cluster = Matching()
    cluster.ping("near", point_at(HERE, 0, 250))
    cluster.ping("far", point_at(HERE, 0, 500))

    quote = cluster.quote(HERE, roads=RoadRouter(), dropoff=(40.7, -74.0))

    assert (quote.eta_s, quote.eta_source, quote.trip) == expected


def test_an_old_inquiry_is_dropped_and_one_with_no_way_back_is_refused():
    cluster, counts = Matching(), Counter()
    scheduler = InquiryHandler(cluster.published, cluster.matchers[0], lambda _: None, counts)
    record = Incoming(INQUIRIES, 0, 0, 1000, b"key", INQUIRY.encode(Probe(12, HERE)))

    assert (scheduler.take(record, 3001), counts) == ([], {"stale_inquiries": 1})
    with pytest.raises(InvalidRecordError, match="partition 12"):
        scheduler.take(record, 3000)
