"""Accidents and defaults on the real broker, through topics, routes and commands alone."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.territory import box, write_shape
from partitioners.cells import point_at
from tests.heaviest import heaviest_ping
from tests.hexhail.api.served.service import Api, at, new_city, refusal
from tests.system import System, wait_for
from topology.clock import now_ms

DAY_MS = 86_400_000
ZONES = {name: new_city() for name in ("heavy", "full", "coarse", "polite", "outage")}
QUIET = new_city()


def lot_of(zone):
    return point_at(ZONES[zone], 90, 5000)


def settings_file(folder, names):
    """`names` has each zone's name in the file."""
    lines = [f'[cities.quiet]\ntimezone = "UTC"\ncentre = {[*QUIET]}\nradius_km = 20\ndriver_silence_s = 2']
    for zone, name in names.items():
        write_shape(folder / f"{zone}.geojson", [box(ZONES[zone], 300)])
        write_shape(folder / f"{zone}-lot.geojson", [box(lot_of(zone), 300)])
        lines.append(f'[zones.{name}]\nboundary = "{zone}.geojson"\nholding_area = "{zone}-lot.geojson"')
        lines.append(f'policy = "FIFO"\nleave_grace_s = {3 if zone in ("coarse", "outage") else 600}')
    (file := folder / "hexhail.toml").write_text("\n".join(lines))
    return file


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("defaults")


@pytest.fixture(scope="module")
def system(kafka, folder):
    with System(kafka.bootstrap, folder, mode="OFFER", offer_timeout_s=600, api_timeout_s=30) as system:
        applied = system.command(
            "policy", "apply", "--config", settings_file(folder, {each: each for each in ZONES})
        )
        assert applied.returncode == 0, applied.stderr
        system.start()
        yield system


@pytest.fixture(scope="module")
def api(system):
    with Api(system) as api:
        yield api.await_ready()


def join(system, zone, *drivers):
    for driver in drivers:
        system.ping(driver, lot_of(zone))
        system.await_value("zone-events", driverId=driver, type="entered")


def offered(system, ride, point):
    system.request(ride, point)
    return system.event(ride, "offered")["driverId"]


def keep_pinging(system, pings, until):
    """`pings` has each driver's place and further fields."""

    def is_over():
        for driver, (point, fields) in pings.items():
            system.ping(driver, point, **fields)
        return until()

    return wait_for(is_over, every_s=0.2)


def has_left(system, driver):
    return any(
        (each.value["driverId"], each.value["type"]) == (driver, "left")
        for each in system.records("zone-events")
    )


@pytest.mark.slow
def test_a_drivers_heaviest_pings_in_a_zone_stop_nothing(system):
    for number in range(400):
        system.ping("heavy", lot_of("heavy"), **heaviest_ping(number))
    system.ping("heavy", lot_of("heavy"))

    assert offered(system, "after the heavy pings", ZONES["heavy"]) == "heavy"
    assert len(system.running("gate")) == 1


@pytest.mark.slow
def test_a_full_queue_with_a_full_line_lets_other_rides_through(system):
    for number in range(500):
        system.request(f"unicorn {number}", ZONES["full"], product="unicorn")
    system.event("unicorn 499", "requested")
    for number in range(2000):
        system.ping(f"queued {number}", lot_of("full"))
    wait_for(lambda: sum(each.key == b"full" for each in system.records("zone-events")) == 2000)
    system.ping("elsewhere", city := new_city())

    assert offered(system, "elsewhere", city) == "elsewhere"
    for number in range(500):
        system.act(f"unicorn {number}", "cancel", operatorId="o")
    system.event("unicorn 499", "cancelled")


def test_coarse_fixes_keep_the_place(system):
    join(system, "coarse", "blurred", "gone", "second")
    near, far = (point_at(lot_of("coarse"), 90, metres) for metres in (900, 3000))
    pings = {"blurred": (near, {"accuracyM": 1414}), "second": (lot_of("coarse"), {}), "gone": (far, {})}

    keep_pinging(system, pings, lambda: has_left(system, "gone"))

    assert offered(system, "coarse", ZONES["coarse"]) == "blurred"


def test_declining_a_pickup_outside_the_zone_keeps_the_place(system):
    join(system, "polite", "polite")
    assert offered(system, "in town", point_at(lot_of("polite"), 90, 500)) == "polite"
    join(system, "polite", "next")

    system.act("in town", "decline", driverId="polite")
    system.event("in town", "declined")
    system.act("in town", "cancel", operatorId="o")
    system.event("in town", "cancelled")

    assert offered(system, "at the terminal", ZONES["polite"]) == "polite"
    assert not has_left(system, "polite")


def test_a_dead_phone_loses_the_ride_and_one_who_has_arrived_does_not(system):
    for ride, point in {"arrived": point_at(QUIET, 0, 9000), "dead": QUIET}.items():
        system.ping(ride, point)
        assert offered(system, ride, point) == ride
        system.act(ride, "accept", driverId=ride)
        if ride == "arrived":
            system.act(ride, "arrive", driverId=ride)
            system.event(ride, "arrived")
    system.ping("alive", point_at(QUIET, 0, 500))

    system.event("dead", "requested", reason="driver_silent")
    system.event("dead", "offered", driverId="alive")
    assert system.story("arrived")[-1] == "arrived"


def test_a_booking_for_tomorrow_has_no_surge_of_today(system, api):
    city = new_city()
    trip = at(city, dropoffLatitude=city[0] + 0.1, dropoffLongitude=city[1])
    calm = api.await_json("/quote", bool, **trip)["quotedFareCents"]
    system.ping("out of reach", point_at(city, 0, 3000))
    for number in range(6):
        system.request(f"crowd {number}", city)
    api.await_json("/quote", lambda quote: quote["surge"] == 3, **trip)
    tomorrow = now_ms() + DAY_MS

    later, soon = (api.json("/quote", **trip, pickupAt=each) for each in (tomorrow, now_ms() + 60_000))

    assert (later["surge"], later["quotedFareCents"], later["etaS"], soon["surge"]) == (1, calm, None, 3)
    booking = trip | {"riderId": "planner", "quoteId": later["quoteId"]}
    for other in ({}, {"pickupAt": tomorrow + 60_000}):
        assert refusal(api.post("/rides", json=booking | other)) == (409, "invalid_quote")
    assert api.get("/quote", params=trip | {"pickupAt": now_ms() + 91 * DAY_MS}).status_code == 422
    assert api.post("/rides", json=booking | {"rideId": "booked", "pickupAt": tomorrow}).status_code == 202
    assert system.event("booked", "scheduled")["quotedFareCents"] == calm
    api.act("booked", "reschedule", pickupAt=now_ms())
    system.event("booked", "requested")
    api.await_json("/quote", bool, **trip)
    for number in range(7):
        system.ping(f"late car {number}", city)
    assert system.event("booked", "offered")["quotedFareCents"] == pytest.approx(3 * calm, abs=2)


def test_of_two_bodies_with_one_key_only_one_sends_a_car(system, api):
    city = new_city()

    def book(number):
        body = at(city, rideId=f"twin {number}", riderId="twin")
        return api.post("/rides", json=body, headers={"Idempotency-Key": "twins"}).status_code

    with ThreadPoolExecutor(8) as pool:
        statuses = [*pool.map(book, range(8))]

    assert sorted(statuses) == [202] + [409] * 7
    stored = {
        each.key.decode() for each in system.all_records("rider-requests") if each.key.startswith(b"twin")
    }
    for ride in stored - {f"twin {statuses.index(202)}"}:
        assert system.event(ride, "cancelled")["fareCents"] is None


@pytest.mark.slow
def test_a_renamed_queue_serves_open_rides_and_apply_says_what_is_lost(system, folder):
    join(system, "heavy", "in the old queue")
    system.request("waiting", ZONES["heavy"], product="van")
    system.request("booked at the airport", ZONES["heavy"], product="van", pickupAt=now_ms() + DAY_MS)
    system.event("booked at the airport", "scheduled")
    system.event("waiting", "requested")
    file = settings_file(folder, {each: each for each in ZONES} | {"heavy": "renamed"})
    published = len(system.all_records("shard-map"))

    tried = system.command("policy", "apply", "--dry-run", "--config", file).stdout
    assert len(system.all_records("shard-map")) == published
    applied = system.command("policy", "apply", "--config", file).stdout

    assert tried.splitlines()[0] == applied.splitlines()[0]
    assert applied.startswith(
        "The queue of the zone heavy ends, and its order is lost. Drivers who wait there now"
    )
    system.act("booked at the airport", "reschedule", operatorId="o", pickupAt=now_ms())
    for van in ("van 1", "van 2"):
        system.ping(van, lot_of("heavy"), products=["van"])
    rides = [system.event(ride, "offered") for ride in ("waiting", "booked at the airport")]
    assert {(each["driverId"], each["zone"]) for each in rides} == {
        ("van 1", "renamed"),
        ("van 2", "renamed"),
    }


@pytest.mark.slow
def test_the_order_outlasts_an_outage_of_all_stages_and_a_fare_without_a_search_has_a_currency(system):
    drivers = {driver: (lot_of("outage"), {}) for driver in ("a", "b", "c")}
    join(system, "outage", *drivers)
    system.stop()
    back_at = time.monotonic() + 3
    wait_for(lambda: time.monotonic() > back_at, "the end of the grace")

    system.start("gate", "dispatcher")
    system.request("unsearched", new_city())
    system.event("unsearched", "requested")
    system.act("unsearched", "complete", operatorId="o")
    completed = system.event("unsearched", "completed")
    system.start("matcher")
    wait_for(lambda: has_left(system, "c"))

    assert (completed["fareCents"], completed["currency"]) == (700, "USD")

    def entries():
        events = (each.value for each in system.records("zone-events") if each.key == b"outage")
        return [(each["driverId"], each["since"]) for each in events if each["type"] == "entered"]

    keep_pinging(system, dict(reversed(drivers.items())), lambda: len(entries()) == 6)
    assert len(set(entries())) == 3
    assert offered(system, "after the outage", ZONES["outage"]) == "a"
    assert system.breaches() == []
