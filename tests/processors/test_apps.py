"""What apps need of a ride: texts for the driver, word that the car is near, and the route that it took."""

import pytest

from hexhail.tools.audit.promises import Promises
from partitioners.cells import distance_m, point_at
from processors.dispatcher.ride.metering import MAX_ROUTE_POINTS
from processors.schema.topics import DRIVER_HOLDS, DRIVER_INBOX, MATCHED_RIDES, RIDE_STATE
from tests.processors.company import HERE, Company, to
from tests.processors.test_sharing import SHARING, north, share
from tests.simulation.losses import lose_and_repair

TEXTS = {
    "pickupAddress": "350 5th Ave",
    "dropoffAddress": "Žižkov, <b>1</b>",
    "note": "Ring twice.\nBlue door.",
}


def test_addresses_and_a_note_reach_the_driver_as_they_were_written():
    company = Company()
    company.park("d")

    event = company.request("ride", **to(north(900)), **TEXTS)

    for record in (event, *company.values(MATCHED_RIDES), *company.values(DRIVER_INBOX)):
        assert {name: record[name] for name in TEXTS} == TEXTS


@pytest.mark.parametrize(("field", "most"), [("pickupAddress", 200), ("dropoffAddress", 200), ("note", 500)])
def test_a_text_past_its_limit_is_refused_by_name(field, most):
    company = Company()

    assert company.request("long", **{field: "é" * most})[field] == "é" * most
    assert company.request("too long", **{field: "é" * (most + 1)}) is None
    assert company.dead_letters() == [f"{field} is over {most} characters"]


@pytest.mark.parametrize(
    ("change", "address"),
    [
        (to(north(500)), None),
        (to(north(500)) | {"dropoffAddress": "Pier 17"}, "Pier 17"),
        ({"stops": [{"latitude": HERE[0], "longitude": HERE[1]}]}, TEXTS["dropoffAddress"]),
    ],
)
def test_a_new_dropoff_never_keeps_the_former_address(change, address):
    company = Company()
    company.park("d")
    company.request("ride", **to(north(900)), **TEXTS)

    rerouted = company.act("ride", "reroute", riderId="rider-ride", **change)

    assert (rerouted["type"], rerouted["dropoffAddress"]) == ("rerouted", address)


def drive(company, driver, *places, **fields):
    for place in places:
        company.park(driver, place, **fields)
        company.wait(20)


@pytest.mark.parametrize(("rules", "times"), [({}, 0), ({"approaching_s": 60}, 1)])
def test_the_rider_is_told_once_that_the_car_is_near(rules, times):
    company = Company(**rules)
    company.park("d", north(1000))
    company.request("ride")

    drive(company, "d", north(700), north(430))
    assert company.story("ride") == ["requested", "matched"]
    drive(company, "d", north(400), north(600), north(100))

    assert company.story("ride") == ["requested", "matched", *["approaching"] * times]
    assert company.ride("ride")["status"] == "matched"


def test_an_offer_is_no_approach_and_a_second_driver_has_one_too():
    company = Company(approaching_s=60, mode="offer")
    company.park("first", north(100))
    company.park("second", north(200))
    company.request("ride")
    company.wait(5)
    assert company.story("ride") == ["requested", "offered"]

    for verb in ("accept", "cancel", "accept"):
        company.act("ride", verb)
        company.wait(2)

    near = [each["driverId"] for each in company.events("ride") if each["type"] == "approaching"]
    assert near == ["first", "second"]


def test_a_car_that_passes_by_on_its_way_to_an_earlier_stop_is_not_near():
    company = Company(approaching_s=30)
    company.park("d", north(100), **SHARING)
    share(company, "a", -200, 5000)
    assert share(company, "b", 150, 4000)["stopOrder"] == [*"abba"]

    company.wait(10)

    assert "approaching" not in company.story("b")


@pytest.mark.parametrize("lost", [RIDE_STATE, DRIVER_HOLDS])
def test_a_repair_neither_repeats_nor_loses_the_word(lost):
    company = Company(approaching_s=60)
    company.park("near", north(100))
    company.request("told")
    company.park("far", north(1000))
    company.request("untold")
    company.wait(2)

    lose_and_repair(company.cluster, [lost])
    drive(company, "far", north(300), north(200))

    assert [company.story(each).count("approaching") for each in ("told", "untold")] == [1, 1]


def trip_along(places, figures=None, **rules):
    company = Company(**rules)
    company.park("d")
    company.request("ride")
    company.act("ride", "start")
    company.silence()
    for place in places:
        company.send_ping("d", place, status="ON_TRIP")
        company.wait(3)
    company.send_action("ride", "complete", driverId="d", **figures or {})
    company.wait(3)
    return company


def route_of(company):
    return [(each["latitude"], each["longitude"]) for each in company.ride("ride")["route"]]


AROUND_A_CORNER = [*(north(m) for m in range(0, 600, 30)), *(north(600, m) for m in range(0, 630, 30))]


@pytest.mark.parametrize("figures", [{}, {"fareCents": 900, "tripDistanceM": 1200}])
def test_a_route_keeps_the_corners_and_no_wild_fix(figures):
    places = [*AROUND_A_CORNER[:10], north(300, 3000), *AROUND_A_CORNER[11:]]

    route = route_of(trip_along(places, figures, keep_routes=True))

    corners = [HERE, north(600), north(600, 600)]
    assert [round(distance_m(*pair) / 10) for pair in zip(route, corners, strict=True)] == [0, 0, 0]


def test_a_route_outlasts_a_correction_of_the_trips_end():
    company = trip_along(AROUND_A_CORNER, keep_routes=True)
    route = route_of(company)

    company.act("ride", "complete", operatorId="o", occurredAt=company.now_ms - 4000)

    assert (company.ride("ride")["type"], route_of(company)) == ("adjusted", route)


def test_no_route_is_kept_unless_asked_for():
    assert trip_along(AROUND_A_CORNER).ride("ride")["route"] is None


def test_a_winding_route_is_cut_to_its_limit_and_outlasts_a_repair_and_a_tip():
    places = [point_at(north(15 * step), 90, 60 * abs(step % 6 - 3)) for step in range(600)]
    company = trip_along(places, keep_routes=True)
    route = route_of(company)
    assert 2 <= len(route) <= MAX_ROUTE_POINTS
    assert distance_m(route[-1], places[-1]) < 2

    lose_and_repair(company.cluster, [RIDE_STATE])
    company.act("ride", "tip", riderId="rider-ride", tipCents=100)

    assert (company.ride("ride")["type"], route_of(company)) == ("adjusted", route)


def test_the_audit_finds_a_second_word_for_one_match():
    company, promises = Company(approaching_s=60), Promises()
    company.park("d", north(100))
    company.request("ride")
    events = company.events("ride")

    assert [each for event in events for each in promises.see(event)] == []
    assert [*promises.see(events[-1])] == [("answered", "ride ride was told twice that d is approaching")]
