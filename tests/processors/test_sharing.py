"""Rides that share a car, on the in-memory cluster."""

from concurrent.futures import Future

import pytest

from partitioners.cells import distance_m, point_at
from processors import sharing
from processors.matcher.roads import RoadTimes
from processors.pricing import fares
from processors.pricing.quote_ids import Subject, sign
from processors.schema.commands import Placement
from processors.schema.drivers import MAX_SHARED_RIDES, Booking, Driver, SetOut, Share, Stop, Watch
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, DRIVER_INBOX, RIDE_STATE
from tests.processors.company import HERE, Company, stop, to
from tests.simulation.losses import lose_and_repair

SHARING = {"attributes": ["sharing"]}
S_PER_M = 1.3 * 3.6 / 25


def north(metres, east_m=0):
    return point_at(point_at(HERE, 0, metres), 90, east_m)


def share(company, ride, from_m, to_m, east_m=0, **fields):
    return company.request(ride, north(from_m, east_m), shared=True, **to(north(to_m, east_m)) | fields)


def plan_of(company, driver="d"):
    """A pickup is its ride's id, and a drop-off is that in capitals."""
    stops = company.record_of(driver)["stops"]
    return "".join(each["rideId"] if each["kind"] == "pickup" else each["rideId"].upper() for each in stops)


def two_riders(**rules):
    company = Company(**rules)
    company.park("d", **SHARING)
    for ride, ends in (("a", (100, 5000)), ("b", (600, 4000, 300))):
        if share(company, ride, *ends)["type"] == "offered":
            company.act(ride, "accept")
    return company


@pytest.mark.parametrize("rules", [{}, {"mode": "offer"}, {"batch_window_ms": 200}])
def test_a_ride_on_the_way_joins_the_car_and_not_a_nearer_free_one(rules):
    company = two_riders(**rules)
    company.park("free", north(1000), **SHARING)

    joined = share(company, "c", 1000, 3000)

    assert (joined["driverId"], joined["sharedSeats"], plan_of(company)) == ("d", 4, "abcCBA")
    assert joined["stopOrder"] == [*"abccba"]


def test_the_promises_are_the_longest_wait_and_the_allowed_detour():
    company = Company()
    company.park("d", **SHARING)

    match = share(company, "a", 1000, 5000)

    assert match["promisedPickupAt"] == match["receivedAt"] + 420_000
    assert (match["etaS"], match["dropoffEtaS"]) == (round(1000 * S_PER_M), round(5000 * S_PER_M))
    allowed_s = 1000 * S_PER_M + 1.4 * 4000 * S_PER_M + 120
    assert match["promisedDropoffAt"] == pytest.approx(match["matchedAt"] + 1000 * allowed_s, abs=100)


@pytest.mark.parametrize(
    ("car", "first", "second"),
    [
        ({}, {"shared": True}, {"shared": True}),
        (SHARING, {}, {"shared": True}),
        (SHARING, {"shared": True}, {}),
        (SHARING, {"shared": True, "passengers": 3}, {"shared": True, "passengers": 2}),
        (SHARING | {"seats": 1}, {"shared": True}, {"shared": True}),
        (SHARING, {"shared": True}, {"shared": True, "product": "xl"}),
        (SHARING, {"shared": True}, {"shared": True, "excludedDriverIds": ["d"]}),
    ],
)
def test_nobody_joins_without_all_consents_and_a_seat(car, first, second):
    company = Company()
    company.park("d", **car)

    drivers = [
        company.request(ride, **to(north(5000)), **asked)["driverId"]
        for ride, asked in (("a", first), ("b", second))
    ]

    assert drivers == ["d", None]


def test_seats_that_are_left_before_the_pickup_count():
    company = Company()
    company.park("d", **SHARING)
    share(company, "a", 0, 800, passengers=4)

    assert (share(company, "b", 900, 3000, passengers=4)["driverId"], plan_of(company)) == ("d", "aAbB")


@pytest.mark.parametrize("shared", [False, True])
def test_a_party_gets_no_car_that_is_too_small(shared):
    company = Company()
    company.park("car", **SHARING)
    company.park("van", north(900), seats=6)

    assert company.request("a", shared=shared, passengers=5, **to(north(3000)))["driverId"] == "van"


@pytest.mark.parametrize(("east_m", "driver"), [(1450, "d"), (1500, None)])
def test_nobody_joins_who_would_break_a_promise(east_m, driver):
    company = Company()
    company.park("d", **SHARING)
    share(company, "a", 0, 3000)

    assert company.request("b", north(0, east_m), shared=True, **to(north(3000)))["driverId"] == driver


def test_a_free_car_that_cannot_come_within_the_longest_wait_is_not_sent():
    company = Company(share_max_wait_s=200, widen_after_s=0)
    company.park("far", north(-1200), **SHARING)
    share(company, "a", 0, 3000)
    company.wait(10)
    assert company.ride("a")["driverId"] is None

    company.park("near", north(-900))

    assert company.ride("a")["driverId"] == "near"


def test_a_waiting_ride_joins_a_car_that_comes_into_range():
    company = Company()
    company.park("d", north(-2500), **SHARING)
    share(company, "a", -2500, 5000)
    company.act("a", "start")
    share(company, "b", 0, 4000)
    company.wait(40)

    company.park("d", north(-1500), **SHARING)
    company.wait(5)

    assert company.ride("b")["driverId"] == "d"


def test_two_matchers_that_fill_one_car_at_once_do_not_overfill_it():
    company = Company(matchers=12, region_resolution=9)
    company.park("d", **SHARING)
    share(company, "a", 0, 5000, passengers=2)
    company.cluster.conditions.delay_ms = lambda: 100
    for number in range(6):
        company.send_request(f"r{number}", north(300 * number), shared=True, passengers=2, **to(north(5000)))
    company.wait(10)

    assert [each["share"]["party"] for each in company.record_of("d")["bookings"]] == [2, 2]
    assert company.cluster.counts["refused_claims"] > 0


def test_a_claim_that_is_slow_is_judged_by_the_time_that_has_passed():
    aboard = Booking("a", 1, "aboard", Watch(), share=Share(1, 4))
    driver = Driver("d", bookings=[aboard], stops=[Stop("a", "dropoff", *HERE, latest_at=100_000)])
    new = [Stop("b", kind, *HERE, latest_at=10**6) for kind in ("pickup", "dropoff")]
    placement = Placement(4, 0, 0, 1, [10_000, 80_000, 5000], SetOut(HERE, 0))

    assert [sharing.placed(driver, new, 1, placement, now_ms) is None for now_ms in (11_000, 13_000)] == [
        False,
        True,
    ]


def test_a_plan_has_a_limit_of_rides():
    company = Company()
    company.park("d", seats=20, **SHARING)

    drivers = [share(company, f"r{number}", 0, 3000)["driverId"] for number in range(MAX_SHARED_RIDES + 1)]

    assert drivers == ["d"] * MAX_SHARED_RIDES + [None]


def test_the_driver_hears_each_plan_and_the_riders_their_new_times():
    company = two_riders()
    alone = next(each for each in company.events("a") if each["type"] == "matched")
    delayed = company.ride("a")
    assert (company.story("a")[-1], delayed["etaS"]) == ("eta_changed:plan_changed", alone["etaS"] + 1)
    assert delayed["dropoffEtaS"] > alone["dropoffEtaS"] + 15
    assert delayed["promisedDropoffAt"] == alone["promisedDropoffAt"]

    company.cancel("b")

    assert company.ride("a")["dropoffEtaS"] == pytest.approx(alone["dropoffEtaS"], abs=3)
    company.act("a", "start")
    company.act("a", "complete")
    plans = [each["stops"] for each in company.values(DRIVER_INBOX) if each["type"] == "plan"]
    assert ["".join(each["rideId"] for each in plan) for plan in plans] == ["aa", "abba", "aa", "a", ""]
    assert plans[0][1]["etaS"] == alone["dropoffEtaS"]


def test_a_no_show_leaves_the_plan():
    company = two_riders(no_show_wait_s=0)
    company.act("a", "arrive")

    company.act("a", "no_show")

    assert (company.story("a")[-1], plan_of(company)) == ("cancelled:no_show", "bB")


@pytest.mark.parametrize("how", ["cancel", "offline", "silent"])
def test_a_driver_who_leaves_keeps_only_the_riders_aboard(how):
    company = two_riders()
    share(company, "c", 1000, 3000)
    company.act("a", "start")
    company.park("other", north(500), **SHARING)
    if how == "cancel":
        company.act("b", "cancel")
        company.act("c", "cancel")
    elif how == "offline":
        company.park("d", status="OFFLINE")
    else:
        company.silence("d")
        company.wait(130)
    company.wait(6)

    assert (plan_of(company), plan_of(company, "other")) == ("A", "bcCB")


def test_a_stop_out_of_order_puts_off_a_party_that_no_longer_fits():
    company = Company()
    company.park("d", **SHARING)
    share(company, "a", 0, 800, passengers=3)
    share(company, "b", 900, 3000, passengers=3)
    first_eta_s = company.ride("a")["etaS"]

    company.act("b", "start")

    assert plan_of(company) == "BaA"
    assert company.ride("a")["etaS"] == pytest.approx(first_eta_s + (2100 + 3000) * S_PER_M, abs=5)


@pytest.mark.parametrize(("car", "status"), [(SHARING, "matched"), ({}, "completed")])
def test_pings_carry_only_a_ride_that_has_the_car_alone(car, status):
    company = Company()
    company.park("d", **car)
    share(company, "a", 0, 1000)

    company.park("d", status="ON_TRIP", **car)
    company.wait(60)
    company.park("d", north(1000), status="AVAILABLE", **car)
    company.wait(30)

    assert company.ride("a")["status"] == status


def test_the_fare_is_the_quote_less_the_discount_however_far_the_car_goes():
    tariff = {"currency": "USD", "base_cents": 300, "per_km_cents": 100, "shared_discount_percent": 25}
    company = two_riders(tariffs={"default": tariff | {"extras": [{"name": "tax", "cents": 50}]}})
    for ride in "ab":
        company.act(ride, "start")
    company.park("d", north(900, 900), **SHARING)
    company.wait(200)

    bill = company.act("a", "complete", fareCents=9999)

    lines = {each["name"]: each["cents"] for each in bill["fareLines"]}
    assert lines == {"base": 300, "distance": 637, "shared_discount": -234, "tax": 50}
    assert (bill["fareCents"], bill["fareSource"], plan_of(company)) == (753, "quote", "B")


@pytest.mark.parametrize("quoted", [False, True])
@pytest.mark.parametrize("asked", [False, True])
def test_a_quote_serves_only_the_same_choice(quoted, asked):
    company, end = Company(), north(3000)
    quote = fares.quote(
        company.cluster.published.policy.at(HERE), "standard", HERE, end, 1, None, company.now_ms
    )
    quote.is_shared = quoted
    quote_id = sign(b"", Subject(HERE, end, "standard", None), quote, company.now_ms + 9000)

    reason = company.request("a", shared=asked, quoteId=quote_id, **to(end))["reason"]

    assert reason == (None if quoted == asked else "invalid_quote")


def test_a_shared_ride_keeps_its_route():
    company = two_riders()

    assert company.act("a", "reroute", riderId="rider-a", **to(north(9)))["reason"] == "shared_ride"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"shared": True}, "a shared ride needs a drop-off"),
        ({"shared": "TRUE", "stops": [stop(HERE)], **to(HERE)}, "a shared ride can have no stops"),
        ({"shared": 1, "hailedDriverId": "d", **to(HERE)}, "a street hail cannot be shared"),
        ({"shared": "maybe"}, "shared must be true or false, not 'maybe'"),
        ({"passengers": 101}, "passengers must be from 1 to 100, not 101"),
    ],
)
def test_a_request_that_cannot_be_shared_is_a_dead_letter(fields, cause):
    company = Company()
    company.request("a", **fields)

    assert company.dead_letters() == [cause]


def test_a_driver_whom_an_operator_names_takes_the_ride_alone():
    company = Company()
    share(company, "a", 0, 3000)
    company.park("d", north(9000), **SHARING)

    match = company.act("a", "assign", operatorId="o", driverId="d")

    assert (match["sharedSeats"], match["promisedPickupAt"]) == (None, match["receivedAt"] + 420_000)
    assert share(company, "b", 9000, 3000)["driverId"] is None


def test_a_car_with_riders_does_not_wait_long_for_a_pre_booking():
    company = Company()
    company.park("d", **SHARING)
    share(company, "a", 0, 1000)

    share(company, "b", 500, 1000, pickupAt=company.now_ms + 590_000)

    assert plan_of(company) == "aAbB"


@pytest.mark.parametrize(
    "lost", [[DRIVER_HOLDS], [RIDE_STATE], [DRIVER_HOLDS, RIDE_STATE, DISPATCH_COMMANDS]]
)
def test_a_repair_keeps_the_riders_and_their_promises(lost):
    company = two_riders()
    promised_at = company.act("a", "start")["promisedDropoffAt"]

    lose_and_repair(company.cluster, lost)
    company.wait(2)

    assert plan_of(company) == "bBA"
    assert share(company, "c", 1000, 3000)["driverId"] == "d"
    assert company.act("a", "complete")["promisedDropoffAt"] == promised_at


def test_a_repair_keeps_the_order_of_the_stops():
    company = Company()
    company.park("d", **SHARING)
    share(company, "b", 1500, 3000)
    share(company, "a", 0, 2900)

    lose_and_repair(company.cluster, [DRIVER_HOLDS])
    company.wait(2)

    assert plan_of(company) == "abAB"


def test_the_promise_allows_for_a_driver_who_is_slow_to_accept():
    company = Company(mode="offer", offer_timeout_s=60, share_max_wait_s=200)
    company.park("d", north(-1000), **SHARING)
    offer = share(company, "a", 0, 3000)
    company.wait(55)

    match = company.act("a", "accept")

    assert match["promisedPickupAt"] == match["matchedAt"] + 1000 * match["etaS"]
    assert match["promisedDropoffAt"] == pytest.approx(offer["promisedDropoffAt"] + 56_000, abs=500)
    plan = company.record_of("d")
    assert [each["latestAt"] for each in plan["stops"]] == [
        match["promisedPickupAt"],
        match["promisedDropoffAt"],
    ]
    assert plan["setOut"]["at"] == pytest.approx(match["matchedAt"], abs=500)
    assert "eta_changed:plan_changed" not in company.story("a")


class Roads:
    """Twice as quick as the straight line. The way to one place is slow, and there is none from another."""

    capacity = 1

    def __init__(self, slow_place=None, island=None):
        self._slow_place, self._island = slow_place, island

    def _seconds(self, start, end):
        if start == self._island:
            return None
        return distance_m(start, end) * S_PER_M / 2 + 900 * (end == self._slow_place)

    def ask(self, query):
        future, trip = Future(), (1, round(self._seconds(query.pickup, query.dropoff)))
        pickup_s = [self._seconds(each[:2], query.pickup) for each in query.origins]
        future.set_result(RoadTimes(pickup_s, trip, [self._seconds(*leg) for leg in query.legs]))
        return future


@pytest.mark.parametrize(("slow_place", "driver"), [(None, "d"), (north(600), None)])
def test_road_times_have_the_last_word(slow_place, driver):
    company = Company(router=Roads(slow_place))
    company.park("d", **SHARING)
    share(company, "a", 100, 5000)

    joined = share(company, "b", 600, 4000)

    assert joined["driverId"] == driver
    if driver:
        assert (joined["etaS"], joined["etaSource"]) == (round(600 * S_PER_M / 2), "road")


def test_a_ride_whose_cars_are_too_slow_by_road_looks_again_only_every_five_seconds():
    company = Company(router=Roads(north(600)))
    company.park("d", **SHARING)
    share(company, "a", 600, 4000)

    company.wait(12)

    assert company.cluster.counts["searches"] == 3


@pytest.mark.parametrize("has_rider", [False, True])
def test_a_car_with_no_route_comes_last(has_rider):
    company = Company(router=Roads(island=north(200)))
    company.park("island", north(200), **SHARING)
    if has_rider:
        share(company, "a", 100, 5000)
    company.park("d", north(-600), **SHARING)

    assert share(company, "b", 0, 4000)["driverId"] == "d"


@pytest.mark.parametrize(("rules", "driver"), [({}, "free"), ({"share_lateness_cost_s": 0}, "d")])
def test_a_detour_that_only_just_keeps_a_promise_loses_to_a_free_car(rules, driver):
    company = Company(**rules)
    company.park("d", **SHARING)
    share(company, "a", 100, 5000)
    company.park("free", north(400, 1500), **SHARING)

    assert share(company, "b", 400, 3600, 1500)["driverId"] == driver


def test_nobody_is_put_before_a_rider_at_whose_door_the_car_waits():
    company = Company()
    company.park("d", **SHARING)
    share(company, "a", 0, 1000, passengers=4)
    company.act("a", "arrive")

    share(company, "b", 100, 600)

    assert plan_of(company) in ("aA", "aAbB")


def test_after_a_no_show_the_others_times_count_from_that_door():
    company = Company(no_show_wait_s=1)
    company.park("d", **SHARING)
    share(company, "a", 20, 5000)
    share(company, "b", 1500, 4500)

    company.act("b", "arrive")
    assert plan_of(company) == "baBA"
    company.wait(2)
    company.act("b", "no_show")

    assert company.ride("a")["etaS"] == pytest.approx(1480 * S_PER_M, abs=5)


def test_an_offer_delays_the_other_riders_only_once_it_is_accepted():
    company = Company(mode="offer")
    company.park("d", **SHARING)
    share(company, "a", 200, 5000)
    eta_s = company.act("a", "accept")["etaS"]

    assert share(company, "b", -150, 4500)["type"] == "offered"
    assert (plan_of(company), company.ride("a")["etaS"]) == ("baBA", eta_s)

    company.act("b", "accept")
    assert company.ride("a")["etaS"] == pytest.approx(500 * S_PER_M, abs=3)
