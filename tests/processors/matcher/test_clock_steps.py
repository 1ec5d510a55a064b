"""A matcher whose clock is eight hours fast for a moment, and is then put right."""

from contextlib import contextmanager

from partitioners.cells import point_to_cell
from processors.matcher.repositioning.needs import RecentRiders
from processors.matcher.waitlist import LEASE_MS
from processors.shards import Switch, switch_record
from tests.partitioners.globe import MIDTOWN
from tests.processors.matcher.test_scheduler import Office, Roads
from tests.processors.matcher.test_stage import Stand
from tests.processors.matcher.test_surge import HERE, Market

STEP_MS = 8 * 3_600_000


@contextmanager
def fast_clock(cluster):
    cluster.now_ms += STEP_MS
    yield
    cluster.now_ms -= STEP_MS


def test_an_earmark_and_a_lease_still_end():
    stand = Stand()
    searcher = stand.stage.searcher
    with fast_clock(stand):
        stand.request("waits")
        stand.proposals()
        searcher.earmarks.earmark("other", "d", stand.now_ms)

    stand.proposals(100)
    assert ("waits" in searcher.waitlist, searcher.earmarks.ride_of) == (True, {})
    stand.proposals(LEASE_MS)
    assert "waits" not in searcher.waitlist


def test_a_batch_is_still_solved():
    office = Office(batch_window_ms=6000)
    office.cars(only=100)
    with fast_clock(office):
        office.ask("a")

    assert office.drivers(6000) == {"a": ["only"]}


def test_a_silent_router_is_still_given_up():
    office = Office(Roads(), driver_ttl_s=3600)
    with fast_clock(office):
        office.cars(only=100)
        office.ask("a")
        assert office.drivers() == {}

    assert office.drivers(1500) == {"a": ["only"]}


def test_requests_that_are_dated_ahead_neither_count_nor_hide_their_riders_next():
    market = Market()
    with fast_clock(market):
        market.rides(5)

    assert [market.ride("again", riderId="r0"), market.ride("other")] == [1.0, 1.5]


def test_doubt_of_the_supply_still_ends():
    market = Market(driver_ttl_s=15)
    market.ping("d", HERE)
    with fast_clock(market):
        market.new_prices()
    for _ in range(4):
        market.ping("d", HERE)
        market.new_prices()

    assert market.rides(2) == [1.0, 1.5]


def test_repositioning_forgets_riders_who_are_dated_ahead():
    riders = RecentRiders()
    riders.add("r", "standard", point_to_cell(*MIDTOWN), STEP_MS)

    assert (riders.pickups(0), bool(riders)) == ({}, False)


def test_a_switch_of_shard_maps_keeps_its_time():
    stand, cell = Stand(), point_to_cell(*MIDTOWN)
    home = stand.partitioner.cell_to_partition(cell)
    pieces = {stand.partitioner.cell_to_region(cell): ((home + 1) % 12,)}
    stand.published.take(
        *switch_record(Switch(pieces, {}, stand.now_ms + 18_000, stand.now_ms + 28_000))[1:3]
    )
    with fast_clock(stand):
        assert stand.partitioner.cell_to_partition(cell) != home

    assert stand.partitioner.cell_to_partition(cell) == home
