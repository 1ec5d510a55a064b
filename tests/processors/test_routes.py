"""Stops on the way, and a new route."""

from concurrent.futures import Future

import pytest

from harness.territory import box
from partitioners.cells import distance_m, point_at
from processors.matcher.roads import RoadTimes
from processors.schema.topics import DRIVER_HOLDS, DRIVER_INBOX
from tests.processors.company import HERE, Company, stop, to

NORTH, CORNER, EAST = (
    point_at(HERE, 0, 2000),
    point_at(point_at(HERE, 0, 2000), 90, 2000),
    point_at(HERE, 90, 2000),
)
RIDER = {"riderId": "rider-a"}


def fare_by_hand(metres, seconds):
    return round(250 + 0.15 * metres + 35 * seconds / 60)


def quote_by_hand(straight_m):
    return pytest.approx(fare_by_hand(1.3 * straight_m, 1.3 * straight_m * 3.6 / 25), abs=1)


def under_way(stops=(NORTH, CORNER), dropoff=EAST, **rules):
    company = Company(trips_follow_pings=False, **rules)
    company.park("d")
    company.request("a", stops=[*map(stop, stops)], **to(dropoff))
    company.act("a", "start")
    return company


def drive(company, start, end, pings=True):
    """At 10 m/s, along a meridian or a parallel."""
    steps = round(distance_m(start, end) / 40)
    company.silence()
    for step in range(1, steps + 1):
        company.wait(4)
        if pings or step == steps:
            company.send_ping(
                "d", [one + (other - one) * step / steps for one, other in zip(start, end, strict=True)]
            )


def plans(company):
    told = (each for each in company.values(DRIVER_INBOX) if each["type"] == "plan")
    return [[(each["kind"], each["etaS"]) for each in plan["stops"]] for plan in told]


def test_stops_are_quoted_and_planned_leg_by_leg():
    company = under_way()
    reached = [company.act("a", "reach_stop", stopIndex=index) for index in (0, 1)]
    company.act("a", "complete")

    assert company.events("a")[1]["quotedFareCents"] == quote_by_hand(6000)
    assert [(each["type"], each["stopIndex"], each["stopsReached"]) for each in reached] == [
        ("stop_reached", 0, 1),
        ("stop_reached", 1, 2),
    ]
    # A leg of 2 km takes 374 s.
    assert plans(company) == [
        [("pickup", 0), ("via", 374), ("via", 749), ("dropoff", 1123)],
        [("via", 374), ("via", 749), ("dropoff", 1123)],
        [("via", 374), ("dropoff", 749)],
        [("dropoff", 374)],
        [],
    ]


def test_a_ride_with_no_stops_sends_no_plan():
    company = under_way(stops=())
    company.act("a", "complete")

    assert [each["type"] for each in company.values(DRIVER_INBOX)] == ["assigned"]


def test_a_later_stop_passes_over_the_earlier_and_none_is_reached_twice():
    company = under_way()

    verdicts = [company.act("a", "reach_stop", stopIndex=index)["reason"] for index in (2, 1, 0, 1)]

    assert verdicts == ["no_such_stop", None, "already_reached", "already_reached"]
    assert [each["kind"] for each in company.values(DRIVER_HOLDS)[-1]["stops"]] == ["dropoff"]


@pytest.mark.parametrize(
    ("pings", "reports_stops", "metres", "source"),
    [(True, True, 6000, "pings"), (True, False, 6000, "pings"), (False, True, 7800, "estimate")],
)
def test_the_meter_goes_by_way_of_the_stops(pings, reports_stops, metres, source):
    company = under_way()
    for index, leg in enumerate([(HERE, NORTH), (NORTH, CORNER), (CORNER, EAST)]):
        drive(company, *leg, pings)
        if reports_stops and index < 2:
            company.act("a", "reach_stop", stopIndex=index)
    company.send_action("a", "complete", driverId="d")
    company.wait(3)

    done = company.ride("a")
    assert (done["tripDistanceM"], done["distanceSource"]) == (pytest.approx(metres, rel=0.02), source)
    assert done["fareCents"] == fare_by_hand(done["tripDistanceM"], done["tripDurationS"])


@pytest.mark.parametrize("reports_stops", [True, False])
def test_a_phone_that_is_silent_from_the_start_to_the_end_does_not_cut_the_stops_out(reports_stops):
    company = under_way()
    company.silence()
    for index in range(3):
        company.wait(200)
        if reports_stops and index < 2:
            company.act("a", "reach_stop", stopIndex=index)
    company.send_ping("d", EAST)
    company.send_action("a", "complete", driverId="d")
    company.wait(3)

    assert company.ride("a")["tripDistanceM"] == pytest.approx(7800, rel=0.02)


def test_a_new_dropoff_is_quoted_as_the_way_driven_and_the_way_to_go():
    company = under_way(stops=(), dropoff=point_at(HERE, 0, 9000), fare_policy="upfront")
    drive(company, HERE, NORTH)

    event = company.act("a", "reroute", **RIDER, **to(CORNER))

    assert (event["type"], event["dropoffLatitude"]) == ("rerouted", CORNER[0])
    assert event["quotedFareCents"] == pytest.approx(fare_by_hand(2000 + 2600, 201 + 374), abs=4)
    assert plans(company) == [[("dropoff", 374)]]
    assert company.act("a", "complete", tripDistanceM=1, fareCents=1)["fareCents"] == event["quotedFareCents"]


def test_a_new_route_keeps_the_surge():
    company = Company(surge_min_demand=0)
    for number in range(5):
        company.request(f"other{number}")
    company.request("a", **to(NORTH))

    event = company.act("a", "reroute", **RIDER, **to(point_at(HERE, 0, 4000)))

    assert event["surge"] == 3
    assert event["quotedFareCents"] == pytest.approx(3 * fare_by_hand(5200, 749), abs=2)


@pytest.mark.parametrize(
    ("given", "stops"),
    [
        ([EAST], [NORTH, EAST]),
        ([NORTH, EAST], [NORTH, EAST]),
        ([], [NORTH]),
        ([NORTH, NORTH], [NORTH, NORTH]),
    ],
)
def test_new_stops_replace_those_ahead(given, stops):
    company = under_way()
    company.act("a", "reach_stop", stopIndex=0)

    event = company.act("a", "reroute", **RIDER, stops=[*map(stop, given)])

    assert (event["stops"], event["stopsReached"]) == ([*map(stop, stops)], 1)


def test_a_route_that_cannot_be_followed_is_rejected():
    company = under_way()
    company.act("a", "reach_stop", stopIndex=0)
    company.request("open")

    assert company.act("a", "reroute", **RIDER, stops=[stop(EAST)] * 8)["reason"] == "too_many_stops"
    assert company.act("open", "reroute", operatorId="o", stops=[stop(EAST)])["reason"] == "no_dropoff"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"stops": [stop(NORTH)]}, "stops need a drop-off: give the last place as the drop-off"),
        ({"stops": [stop(NORTH)] * 9, **to(EAST)}, "stops lists over 8"),
        ({"stops": [{"lat": 1}], **to(EAST)}, "stops point 1: longitude is missing"),
        ({"stops": [stop((0, 0))], **to(EAST)}, "stops point 1 is 0, 0: a receiver without a fix"),
        (
            {"stops": [[1, 2]], **to(EAST)},
            "stops point 1 must be an object with latitude and longitude, not [1, 2]",
        ),
    ],
)
def test_bad_stops_are_a_dead_letter(fields, reason):
    company = Company()
    company.request("a", **fields)

    assert company.dead_letters() == [reason]


def test_with_no_matcher_a_reroute_is_still_answered():
    company = under_way()
    for matcher in company.cluster.matchers:
        matcher.restart(60_000)
    company.send_action("a", "reroute", **RIDER, stops=[])
    company.wait(3)

    assert company.ride("a")["type"] == "rerouted"
    assert company.ride("a")["quotedFareCents"] == pytest.approx(fare_by_hand(2600, 374 + 3), abs=2)


def test_a_route_goes_by_road_where_there_are_roads():
    class Roads:
        capacity = 1

        def ask(self, query):
            legs = 1 + len(query.via)
            (future := Future()).set_result(RoadTimes([60] * len(query.origins), (5000 * legs, 600 * legs)))
            return future

    company = Company(router=Roads())
    company.park("d")

    assert company.request("a", stops=[stop(NORTH)], **to(EAST))["quotedFareCents"] == fare_by_hand(
        10_000, 1200
    )
    assert company.act("a", "reroute", **RIDER, stops=[])["quotedFareCents"] == fare_by_hand(5000, 600)


def test_a_flat_fare_is_only_for_the_direct_trip():
    shapes = {"town": [[box(HERE, 500)]], "airport": [[box(EAST, 500)]]}
    flat = {
        "currency": "USD",
        "per_km_cents": 100,
        "flat_fares": [{"name": "flat", "between": [*shapes], "cents": 99}],
    }
    company = Company(
        shapes, fare_areas={name: {"boundary": name} for name in shapes}, tariffs={"default": flat}
    )
    company.park("d")

    assert company.request("a", **to(EAST))["quotedFareCents"] == 99
    assert company.act("a", "reroute", **RIDER, stops=[stop(NORTH), stop(CORNER)])["quotedFareCents"] == 780
    assert company.act("a", "reroute", **RIDER, stops=[])["quotedFareCents"] == 99


@pytest.mark.parametrize("sent", [[CORNER], [NORTH, CORNER]], ids=["those ahead", "the whole list"])
def test_an_edit_neither_drops_nor_charges_again_a_stop_that_only_the_track_shows(sent):
    company = under_way(stops=[NORTH])
    drive(company, HERE, NORTH)
    company.park("d", NORTH)
    company.wait(60)
    drive(company, NORTH, point_at(NORTH, 90, 1000))

    company.send_action("a", "reroute", **RIDER, stops=[*map(stop, sent)])
    company.wait(3)

    rerouted, to_go_m = company.ride("a"), 1.3 * 3000
    assert (rerouted["stops"], rerouted["stopsReached"]) == ([stop(NORTH), stop(CORNER)], 1)
    by_hand = fare_by_hand(3000 + to_go_m, 360 + to_go_m * 3.6 / 25)
    assert rerouted["quotedFareCents"] == pytest.approx(by_hand, rel=0.02)


def chained_behind_a_reroute():
    company = under_way(stops=(), dropoff=point_at(HERE, 0, 300), chain_within_s=120)
    first = company.request("b", point_at(HERE, 0, 400))
    assert first["afterRideId"] == "a"
    return company, first


def test_a_chained_ride_hears_of_its_new_time():
    company, first = chained_behind_a_reroute()

    company.act("a", "reroute", **RIDER, **to(NORTH))

    news = company.ride("b")
    assert (news["type"], news["driverId"], news["matchedAt"]) == ("eta_changed", "d", first["matchedAt"])
    # 2 km with the rider, and 1.6 km back.
    assert news["etaS"] == pytest.approx(374 + 230, abs=3)


def test_a_chained_ride_leaves_a_trip_that_has_grown_for_a_sooner_car():
    company, _ = chained_behind_a_reroute()
    company.park("spare", point_at(HERE, 180, 1000))

    company.act("a", "reroute", **RIDER, stops=[stop(NORTH)])
    company.wait(1)

    assert company.story("b")[-2:] == ["requested:previous_trip_rerouted", "matched"]
    assert company.ride("b")["driverId"] == "spare"


def test_if_sequence_guards_against_a_new_status_or_driver_and_nothing_else():
    company = Company()
    company.park("d")
    seen = company.request("a", **to(NORTH))["sequence"]
    company.act("a", "accept")

    rerouted = company.act("a", "reroute", **RIDER, **to(EAST), ifSequence=seen)
    company.act("a", "assign", operatorId="o", driverId="other", ifSequence=seen)
    late = company.act("a", "cancel", operatorId="o", ifSequence=seen)

    assert (rerouted["type"], late["reason"], late["driverId"]) == ("rerouted", "ride_changed", "other")
