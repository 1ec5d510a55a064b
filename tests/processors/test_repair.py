"""What a repair gives back to rides and drivers, on the in-memory cluster."""

from partitioners.cells import point_at
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, RIDE_STATE
from tests.processors.company import HERE, Company, to
from tests.processors.test_defaults import TRIP, quote_id
from tests.processors.test_zones import LOT, airport, served
from tests.simulation.losses import lose_and_repair


def test_a_restored_ride_leaves_a_silent_driver_unless_that_one_has_arrived():
    company, elsewhere = Company(), point_at(HERE, 0, 20_000)
    for ride, point in (("left", HERE), ("kept", elsewhere)):
        company.park(f"for {ride}", point)
        company.request(ride, point)
    company.act("kept", "arrive")
    company.silence()
    company.park("spare")

    lose_and_repair(company.cluster, [RIDE_STATE])
    company.wait(200)

    assert [company.ride(each)["driverId"] for each in ("left", "kept")] == ["spare", "for kept"]


def test_a_booking_that_was_lost_unread_for_days_keeps_its_quote():
    company, day_ms = Company(), 86_400_000
    for dispatcher in company.cluster.dispatchers:
        dispatcher.restart(2 * day_ms)
    at = company.now_ms + 5 * day_ms
    company.send_request("ride", **TRIP, pickupAt=at, quoteId=quote_id(company, at, surge=1.7))
    company.wait(2 * 86_400 - 2)

    lose_and_repair(company.cluster, [DISPATCH_COMMANDS])
    company.wait(10)

    assert (company.story("ride"), company.ride("ride")["surge"]) == (["scheduled"], 1.7)


def test_the_latest_word_on_each_suspension_outlives_the_holds():
    company = Company()
    for driver, metres in (("banned", 0), ("forgiven", 100), ("far", 900)):
        company.park(driver, point_at(HERE, 0, metres))
    company.suspend("banned")
    company.suspend("forgiven")
    company.suspend("forgiven", "reinstate")

    lose_and_repair(company.cluster, [DRIVER_HOLDS])
    company.request("ride")

    assert company.ride("ride")["driverId"] == "forgiven"
    assert company.act("ride", "assign", operatorId="o", driverId="banned")["reason"] == "driver_suspended"


def test_lost_actions_are_judged_once_and_in_order_however_long_ago_they_were_sent():
    company = Company(dedupe_window_s=60)
    company.park("car")
    company.request("ride")
    company.act("ride", "enroute")
    company.act("unknown", "start", driverId="car", operatorId="o")
    for dispatcher in company.cluster.dispatchers:
        for reader in dispatcher.readers:
            reader.stall(100_000)
    for verb in ("arrive", "start", "complete"):
        company.send_action("ride", verb, driverId="car")
    company.wait(90)

    assert lose_and_repair(company.cluster, [DISPATCH_COMMANDS, RIDE_STATE])
    company.wait(20)

    assert company.story("ride") == ["requested", "matched", "enroute", "arrived", "started", "completed"]
    assert company.story("unknown") == ["rejected:unknown_ride"]


def test_an_action_that_came_before_its_ride_gets_no_second_verdict_after_a_repair():
    company = Company()
    company.act("ride", "redispatch", operatorId="o")
    [early] = company.values("ride-actions")
    company.request("ride")

    lose_and_repair(company.cluster, [RIDE_STATE])
    company.send_action("ride", "redispatch", operatorId="o", actionId=early["actionId"])
    company.wait(2)

    assert company.story("ride") == ["rejected:unknown_ride", "requested"]


def test_a_queue_keeps_its_order_when_a_new_topic_has_got_a_part_of_it():
    company = airport("first", "second")
    company.silence("first", "second")
    company.wait(3)
    company.park("third", LOT)

    lose_and_repair(company.cluster, [RIDE_STATE], unnoticed_ms=1500)
    for driver in ("second", "first"):
        company.park(driver, LOT)
    company.wait(10)

    assert (served(company, 3), company.queue_breaches()) == (["first", "second", "third"], [])


def trip_under_way(company, **fields):
    company.park("d")
    company.request("ride", **fields)
    company.act("ride", "start")
    return company


def complete(company):
    company.send_action("ride", "complete", driverId="d")
    company.wait(3)
    return company.ride("ride")


def test_a_settled_ride_stays_settled_after_a_tip():
    company = trip_under_way(Company())
    fare_cents = complete(company)["fareCents"]
    company.act("ride", "tip", riderId="rider-ride", tipCents=100)

    lose_and_repair(company.cluster, [RIDE_STATE])
    again = company.act("ride", "complete", fareCents=2500)

    assert (again["reason"], again["fareCents"]) == ("already_completed", fare_cents)


def test_a_rerouted_trip_keeps_the_way_that_it_had_driven():
    company = trip_under_way(Company(), **to(point_at(HERE, 0, 3000)))
    for metres in range(50, 1001, 50):
        company.park("d", point_at(HERE, 0, metres), status="ON_TRIP")
        company.wait(4)
    company.send_action("ride", "reroute", riderId="rider-ride", **to(point_at(HERE, 0, 100)))
    company.wait(3)
    quoted_m = company.ride("ride")["quotedDistanceM"]
    company.silence()

    lose_and_repair(company.cluster, [RIDE_STATE])

    assert complete(company)["tripDistanceM"] == quoted_m > 1900


def test_a_ride_with_no_tariff_keeps_its_surge():
    company = Company(tariffs={})
    for number in range(12):
        company.send_request(f"other {number}", product="none")
    surge = trip_under_way(company).ride("ride")["surge"]

    lose_and_repair(company.cluster, [RIDE_STATE])

    assert complete(company)["surge"] == surge > 1


def test_a_driver_whose_offer_ran_out_still_gets_the_broadcast():
    company = Company(mode="offer", broadcast_after_s=30)
    company.park("d")
    company.request("ride")
    company.wait(20)
    assert company.ride("ride")["type"] == "offer_expired"

    lose_and_repair(company.cluster, [RIDE_STATE])
    company.wait(15)

    assert company.ride("ride")["broadcastTo"] == ["d"]


def test_a_cancelled_booking_is_forgotten_as_soon_as_any_ride():
    company = Company(dedupe_window_s=60)
    company.request("ride", pickupAt=company.now_ms + 30 * 86_400_000)
    company.cancel("ride")

    lose_and_repair(company.cluster, [RIDE_STATE])
    company.wait(130)

    assert company.request("ride")["type"] == "requested"
