"""An airport's queue, and zones without one."""

import pytest

from harness.territory import box
from partitioners.cells import point_at, point_to_cell
from processors.schema.commands import ZONE_KEY
from processors.schema.topics import ZONE_EVENTS
from tests.processors.company import HERE, Company

LOT = point_at(HERE, 90, 5000)
"""Further from the terminal than any search looks."""
OUTSIDE = point_at(LOT, 90, 1100)
SHAPES = {"terminal": [[box(HERE, 300)]], "lot": [[box(LOT, 1000)]]}
AIRPORT = {"boundary": "terminal", "holding_area": "lot", "policy": "fifo", "surcharge_cents": 500}
both_modes = pytest.mark.parametrize("mode", ["assign", "offer"])


def airport(*drivers, **rules):
    """They join in this order, each nearer to the terminal than the one before."""
    company = Company(SHAPES, zones={"airport": AIRPORT}, region_resolution=9, **rules)
    for number, driver in enumerate(drivers):
        company.park(driver, point_at(LOT, 270, -900 + 600 * number))
    return company


def served(company, rides, **fields):
    drivers = [company.request(f"{company.now_ms}", **fields)["driverId"] for _ in range(rides)]
    assert company.queue_breaches() == []
    return drivers


def told(company, driver):
    return [
        (each["type"], each["reason"]) for each in company.values(ZONE_EVENTS) if each["driverId"] == driver
    ]


@both_modes
def test_the_longest_waiting_goes_first_across_regions_and_then_the_nearest(mode):
    company = airport("c", "a", "b", mode=mode)
    company.park("at the kerb", HERE)

    assert served(company, 4) == ["c", "a", "b", "at the kerb"]
    cells = (point_to_cell(*point_at(LOT, 270, metres)) for metres in (-900, -300, 300))
    assert len({*map(company.cluster.rules.partitioner().cell_to_partition, cells)}) > 1


def test_a_ride_outside_the_zone_takes_the_nearest_even_from_the_queue():
    company = airport("first", "second")

    ride = company.request("r", point_at(LOT, 270, 1100))

    assert (ride["driverId"], ride["zone"], ride["queueTurn"]) == ("second", None, None)


def test_a_driver_who_does_not_fit_is_passed_over_and_keeps_the_place():
    company = airport("small", "shunned")
    company.park("van", LOT, seats=7)

    van = company.request("r1", minSeats=6)
    other = company.request("r2", excludedDriverIds=["small"])

    assert (van["driverId"], van["queueTurn"]["passedOver"]) == (
        "van",
        {"small": "unfit", "shunned": "unfit"},
    )
    assert (other["driverId"], other["queueTurn"]["passedOver"]) == ("shunned", {"small": "excluded"})
    assert served(company, 1) == ["small"]


def test_jitter_on_the_edge_keeps_the_place_and_makes_no_event():
    company = airport("first", "second")
    for _ in range(10):
        company.park("first", OUTSIDE)
        company.wait(20)
        company.park("first", LOT)

    assert told(company, "first") == [("entered", None)]
    assert served(company, 2) == ["first", "second"]


@pytest.mark.parametrize(
    ("leave", "reason"),
    [
        (lambda company: company.park("first", OUTSIDE), "away"),
        (lambda company: company.silence("first"), "silent"),
        (lambda company: company.park("first", LOT, status="OFFLINE"), "offline"),
    ],
)
@pytest.mark.parametrize(("seconds", "order"), [(50, ["first", "second"]), (70, ["second", "first"])])
def test_the_place_is_lost_after_the_grace_and_not_before(leave, reason, seconds, order):
    company = airport("first", "second")

    leave(company)
    company.wait(seconds)
    company.park("first", LOT)

    assert (("left", reason) in told(company, "first")) == (seconds > 60)
    assert served(company, 2) == order


@pytest.mark.parametrize(
    ("end", "order"),
    [
        (lambda company: company.cancel("r"), ["first", "second"]),
        (lambda company: (company.act("r", "accept"), company.cancel("r")), ["first", "second"]),
        (lambda company: (company.act("r", "decline"), company.cancel("r")), ["second", "first"]),
        (lambda company: (company.wait(16), company.cancel("r")), ["second", "first"]),
        (lambda company: (company.act("r", "accept"), company.act("r", "complete")), ["second", "first"]),
    ],
)
def test_a_riders_cancel_gives_the_place_back_and_a_refusal_or_a_trip_does_not(end, order):
    company = airport("first", "second", mode="offer")
    assert company.request("r")["driverId"] == "first"

    end(company)
    company.wait(25)

    assert served(company, 2) == order


def test_a_street_hail_loses_the_place():
    company = airport("first", "second")

    company.park("first", LOT, status="ON_TRIP")
    company.park("first", LOT, status="AVAILABLE")

    assert served(company, 2) == ["second", "first"]


def test_a_ride_that_found_nobody_gets_the_first_to_join():
    company = airport()
    company.request("r")

    company.park("late", LOT)

    assert company.ride("r")["driverId"] == "late"


def test_the_order_survives_a_restart_of_every_process():
    company = airport("c", "a", "b")
    cluster = company.cluster

    for process in (cluster.gate, *cluster.matchers, *cluster.dispatchers):
        process.restart(90_000 if process in cluster.dispatchers else 5000)
    company.wait(95)

    assert served(company, 3) == ["c", "a", "b"]


def test_the_audit_sees_a_driver_who_jumped_the_queue():
    company = airport("first", "second")
    company.request("r")
    since = company.values(ZONE_EVENTS)[1]["since"]

    def jump(event):
        return event | {"driverId": "second", "queueTurn": event["queueTurn"] | {"since": since}}

    assert company.queue_breaches(jump) == [
        "in zone airport, ride r got second, though first had waited longer"
    ]
    assert (
        "did not have that place" in company.queue_breaches(lambda event: event | {"driverId": "second"})[0]
    )


def test_the_surcharge_is_added_after_the_surge():
    company = airport(
        "first", "second", surge_min_demand=1, tariffs={"default": {"currency": "USD", "base_cents": 1000}}
    )
    company.request("other")

    ride = company.request("r", dropoffLat=HERE[0] + 0.1, dropoffLon=HERE[1])

    assert (ride["surge"], ride["quotedFareCents"]) == (1.5, 2000)
    company.act("r", "arrive")
    assert company.act("r", "complete")["fareCents"] == 2000


@both_modes
def test_a_zone_with_no_pickup_refuses_at_once_but_not_in_its_hole(mode):
    shapes = {"park": [[box(HERE, 300), box(HERE, 50)]]}
    company = Company(shapes, zones={"park": {"boundary": "park", "policy": "no_pickup"}}, mode=mode)
    company.park("d")

    company.request("on the grass", point_at(HERE, 0, 100))

    assert company.story("on the grass") == ["requested", "unmatched:no_pickup_zone"]
    assert company.request("at the gate")["driverId"] == "d"


def test_a_zone_with_no_queue_tells_who_enters_and_leaves():
    company = Company(SHAPES, zones={"lot": {"boundary": "lot", "leave_grace_s": 10}})
    company.park("d", LOT, status="ON_TRIP")
    company.wait(30)
    company.park("d", OUTSIDE)
    company.wait(15)

    assert told(company, "d") == [("entered", None), ("left", "away")]


TOWN, STATION = point_at(HERE, 0, 15_000), point_at(HERE, 270, 10_000)


def test_a_ride_in_town_that_is_cancelled_does_not_bring_back_a_lost_place():
    company = airport("a", "b")
    company.park("a", TOWN)
    company.wait(600)
    company.request("in town", TOWN)
    company.wait(200)
    company.cancel("in town")
    company.park("a", LOT)

    assert served(company, 2) == ["b", "a"]


def with_a_station():
    zones = {"airport": AIRPORT, "station": {"boundary": "station", "policy": "fifo"}}
    company = Company(SHAPES | {"station": [[box(STATION, 300)]]}, zones=zones, trips_follow_pings=False)
    company.park("a", LOT)
    company.park("b", LOT)
    return company


def test_a_trip_that_ends_in_another_queue_loses_the_place_in_the_first():
    company = with_a_station()
    company.request("r")
    company.park("a", HERE)
    company.wait(200)
    company.park("a", STATION)
    company.act("r", "complete")
    company.park("a", LOT)

    assert served(company, 2) == ["b", "a"]


def test_a_driver_reinstated_at_another_queue_can_join_the_first():
    company = with_a_station()
    company.suspend("a")
    company.park("a", STATION)
    company.suspend("a", "reinstate")
    company.park("a", LOT)

    assert served(company, 2) == ["b", "a"]


def test_a_zone_admits_no_more_once_its_records_fill_two_megabytes():
    company, names = airport(), [f"{number:0120}" for number in range(100)]
    for number in range(90):
        company.request(f"r{number}", excludedDriverIds=names, product="none has it")
    for number in range(600):
        company.send_ping(f"d{number}", LOT, attributes=[name[60:] for name in names[:32]])
    company.wait(2)

    stored = {
        each.key: len(each.value or b"")
        for each in company.cluster.broker.history
        if each.topic == "ride-state" and each.key.startswith(ZONE_KEY)
    }
    assert max(stored.values()) < 13_000
    assert sum(stored.values()) == pytest.approx(2_000_000, rel=0.01)
    assert company.cluster.counts["crowded_out_drivers"] > 0
    assert served(company, 1)[0] is not None
