"""New York's example tariff through each of a firm's tasks, over HTTP on the real broker, with a crash."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from partitioners.cells import point_at
from tests.hexhail.api.served.service import KEY, Api, at, bearer, refusal
from tests.processors.company import stop, to
from tests.system import ROOT, TIMES_SQUARE, wait_for
from topology.clock import now_ms

JFK, HARLEM, VILLAGE = (40.645, -73.785), (40.81, -73.95), (40.733, -74.0)
OPS, RIDER = bearer("operator", "ops"), bearer("rider", "r1")
CARD = {"name": "Driver 1", "plate": "T123456C", "vehicle": "Yellow sedan"}
RULES = 'surge_cap = 1\nmode = "offer"\nbroadcast_after_s = 0\nrequire_profile = true\noffer_timeout_s = 600'


def driver(name):
    return bearer("driver", name)


def post(api, path, caller, status=200, **body):
    response = api.post(path, json=body, headers=caller)
    assert response.status_code == status, response.text
    return response.json()


def lines(ride, of="quotedFareLines"):
    return {line["name"]: line["cents"] for line in ride[of]}


def kinds(api, name):
    return [each["kind"] for each in api.json(f"/drivers/{name}/plan", driver(name))["stops"]]


@pytest.mark.slow
def test_a_day(new_system, tmp_path):
    config = shutil.copytree(ROOT / "examples/new-york-2015", tmp_path / "example") / "hexhail.toml"
    config.write_text(config.read_text().replace("surge_cap = 1", RULES))
    system = new_system(api_timeout_s=30, api_rate_limit=1000, region_resolution=7)
    with Api(system, KEY) as api:
        system.start("gate", "matcher", "matcher", "dispatcher", "dispatcher")
        assert system.command("policy", "apply", "--config", config).returncode == 0
        api.await_ready()

        drivers_are_registered(system, api)
        a_broadcast_has_one_winner_through_a_crash(system, api)
        a_rider_stops_and_changes_their_mind(api)
        a_driver_is_reserved_for_a_flight(system, api)
        a_rider_hails_a_cab(system, api)

    assert system.breaches() == []
    told = system.command("explain", "errand").stdout
    assert all(words in told for words in ("Its route: by 40.81", "broadcast", "stop 1 of 1", "rerouted"))
    assert "Traceback" not in "".join(system.log)


def drivers_are_registered(system, api):
    for name, until in [
        ("d1", "2099-01-01"),
        ("d2", "2099-01-01"),
        ("d3", "2099-01-01"),
        ("lapsed", "2020-01-01"),
    ]:
        profile = CARD | {"licensedUntil": until}
        assert api.put(f"/drivers/{name}/profile", json=profile, headers=OPS).json() == profile | {
            "driverId": name
        }
        system.ping(name)
    first = api.json("/drivers", OPS, limit=3)
    rest = api.json("/drivers", OPS, after=first["next"])

    assert [each["driverId"] for each in first["results"] + rest["results"]] == ["d1", "d2", "d3", "lapsed"]
    assert refusal(api.put("/drivers/d1/profile", json={}, headers=driver("d1"))) == (403, "forbidden")
    assert refusal(api.get("/drivers/d1/profile", headers=RIDER)) == (404, "not_found")
    misspelt = api.put("/drivers/d1/profile", json={"licencedUntil": "2099-01-01"}, headers=OPS)
    assert (misspelt.status_code, "no licencedUntil" in misspelt.text) == (422, True)
    wait_for(lambda: len({each.value["driverId"] for each in system.records("driver-locations")}) == 4)
    nearby = api.await_json(
        "/drivers/nearby", lambda found: not found["partial"], headers=OPS, **at(TIMES_SQUARE)
    )
    assert sorted(each["driverId"] for each in nearby["results"]) == ["d1", "d2", "d3"]


def a_broadcast_has_one_winner_through_a_crash(system, api):
    route = at(TIMES_SQUARE, **to(JFK))
    direct = api.await_json("/quote", lambda quote: quote["etaS"] == 0, headers=RIDER, **route)
    quote = api.json("/quote", RIDER, **route, stops="{},{}".format(*HARLEM))
    assert "jfk" in lines(direct)
    assert "meter" in lines(quote)
    request = route | {"rideId": "errand", "stops": [stop(HARLEM)]}
    assert post(api, "/rides", RIDER, 409, **request, quoteId=direct["quoteId"])["reason"] == "invalid_quote"
    ride = post(api, "/rides", RIDER, 202, **request, quoteId=quote["quoteId"])
    assert (ride["quotedFareCents"], ride.get("broadcastTo")) == (quote["quotedFareCents"], None)
    assert sorted(system.event("errand", "broadcast")["broadcastTo"]) == ["d1", "d2", "d3"]
    assert api.json("/rides/errand", driver("d2"))["broadcastTo"] is None
    assert api.get("/rides/errand", headers=driver("lapsed")).status_code == 404

    system.kill("dispatcher")
    with ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda name: api.post("/rides/errand/accept", headers=driver(name)), ["d1", "d2", "d3"]
        )
    assert sorted(each.status_code for each in answers) == [200, 409, 409]
    withdrawn = [
        each.value["reason"]
        for each in system.all_records("driver-inbox")
        if each.value["type"] == "withdrawn"
    ]
    assert withdrawn == ["taken", "taken"]


def a_rider_stops_and_changes_their_mind(api):
    ride = api.json("/rides/errand", RIDER)
    name = ride["driverId"]
    assert ride["driverProfile"] == CARD
    assert api.json(f"/drivers/{name}/profile", RIDER) == CARD | {"driverId": name}
    assert kinds(api, name) == ["pickup", "via", "dropoff"]

    post(api, "/rides/errand/start", driver(name))
    assert (
        post(api, "/rides/errand/cancel", OPS, 409, ifSequence=ride["sequence"])["reason"] == "ride_changed"
    )
    post(api, "/rides/errand/reach_stop", driver(name), stopIndex=0)
    assert kinds(api, name) == ["dropoff"]
    rerouted = post(api, "/rides/errand/reroute", RIDER, **to(VILLAGE))

    assert 0 < rerouted["quotedFareCents"] < ride["quotedFareCents"]
    assert api.json(f"/drivers/{name}/plan", OPS)["stops"][0]["latitude"] == VILLAGE[0]
    with api.events(f"/drivers/{name}/inbox", driver(name)) as inbox:
        assert next(
            data for _, kind, data in inbox if kind == "plan" and data["stops"][0]["latitude"] == VILLAGE[0]
        )
    done = post(api, "/rides/errand/complete", driver(name), tripDistanceM=16_100)
    assert lines(done, "fareLines")["meter"] == 50 * 50


def a_driver_is_reserved_for_a_flight(system, api):
    flight = at(point_at(TIMES_SQUARE, 0, 3000), riderId="r1", pickupAt=now_ms() + 86_400_000, **to(JFK))
    assert post(api, "/rides", RIDER, 403, **flight, leadS=1)["reason"] == "forbidden"
    for ride in ("flight", "clash"):
        post(api, "/rides", OPS, 202, **flight, rideId=ride, leadS=900)
    assert post(api, "/rides/flight/assign", OPS, 409, driverId="lapsed")["reason"] == "driver_unlicensed"
    assert post(api, "/rides/flight/assign", OPS, driverId="d2")["status"] == "scheduled"
    clash = post(api, "/rides/clash/assign", OPS, 409, driverId="d2")
    assert (clash["reason"], clash["conflictRideId"]) == ("reservation_conflict", "flight")
    api.await_json("/drivers/d2/plan", lambda plan: plan["reservations"], headers=driver("d2"))

    post(api, "/rides/flight/reschedule", RIDER, pickupAt=now_ms() + 600_000)

    assert (system.match("flight")["driverId"], lines(system.match("flight"))["jfk"]) == ("d2", 5200)


def a_rider_hails_a_cab(system, api):
    once = driver("d3") | {"Idempotency-Key": "k1"}
    hail = post(api, "/drivers/d3/hails", once, 202)
    assert (hail["status"], hail["riderId"], hail["latitude"]) == ("started", None, TIMES_SQUARE[0])
    assert post(api, "/drivers/d3/hails", once, 202)["rideId"] == hail["rideId"]
    assert post(api, "/drivers/d3/hails", driver("d3"), 202)["reason"] == "driver_busy"
    for caller, body in [
        (driver("d1"), {}),
        (RIDER, {}),
        (driver("d3"), {"riderId": "r1"}),
        (driver("d3"), {"product": "simulated"}),
        (driver("d3"), {"hailedDriverId": "d1"}),
    ]:
        post(api, "/drivers/d3/hails", caller, 403, **body)
    post(api, "/rides", RIDER, 403, **at(TIMES_SQUARE), hailedDriverId="d1")
    assert post(api, "/drivers/lapsed/hails", driver("lapsed"), 409)["reason"] == "driver_unlicensed"

    done = post(api, f"/rides/{hail['rideId']}/complete", driver("d3"), tripDistanceM=3300)
    assert lines(done, "fareLines")["meter"] == 10 * 50
    suspension = {"reason": "No insurance", "until": now_ms() + 3000}
    assert api.put("/drivers/d3/suspension", json=suspension, headers=OPS).status_code == 200
    api.await_json("/drivers/d3", lambda found: not found["suspended"], headers=OPS)
    assert api.delete("/drivers/d3/profile", headers=OPS).status_code == 204
    assert refusal(api.get("/drivers/d3/profile", headers=OPS)) == (404, "not_found")
