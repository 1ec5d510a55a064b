"""What a release leaves behind. Each scene yields at the upgrade, and then checks how it goes on.

A scene yields twice: first while all old processes run, and then once the old dispatcher has stopped.
With the first it gives the stops that its drivers' plans must have after the migration.
"""

import orjson

from harness.territory import box, write_shape
from hexhail.local.children import spawn, stop
from partitioners.cells import cell_to_ancestor, point_at, point_to_cell
from tests.hexhail.api.served.service import at, new_city
from tests.system import wait_for
from tests.upgrade.deployment import FARE_CENTS
from topology.clock import now_ms

TRIP = ["accept", "enroute", "start", "complete"]
TOWN, VILLAGE = (50.0, 14.0), (52.0, 14.0)
AIRPORT, STATION, SQUARE = (point_at(TOWN, bearing, 8000) for bearing in (0, 120, 240))
_POLICY = """
[cities.town]
timezone = "UTC"
centre = [50.0, 14.0]
radius_km = 20
max_active_rides_per_rider = 1
chain_within_s = 600
quote_ttl_s = 900
tariffs.default = { currency = "CZK", base_cents = 4000, per_km_cents = 3000, cancellation_fee_cents = 900 }

[cities.village]
timezone = "UTC"
centre = [52.0, 14.0]
radius_km = 20
mode = "assign"

[zones]
airport = { boundary = "airport.geojson", policy = "fifo", leave_grace_s = 600 }
station = { boundary = "station.geojson", policy = "fifo", leave_grace_s = 600 }
"""


def publish_policy(deployment):
    for name, centre in (("airport", AIRPORT), ("station", STATION)):
        write_shape(deployment.folder / f"{name}.geojson", [box(centre, 300)])
    (file := deployment.folder / "policy.toml").write_text(_POLICY)
    deployment.command("policy", "apply", "--config", file)


def northwards(pickup, metres=1000):
    return dict(zip(("dropoffLatitude", "dropoffLongitude"), point_at(pickup, 0, metres), strict=True))


def offer(deployment, ride, pickup, steps=(), rider=None):
    """To a driver of the same name."""
    deployment.api.park(ride, pickup)
    deployment.api.book(ride, pickup, rider or f"rider-{ride}", **northwards(pickup))
    deployment.api.await_ride(ride, driverId=ride)
    deployment.drive(ride, steps)


def rides_with_drivers(deployment):
    done = {
        name: TRIP[:count]
        for count, name in enumerate(["offered", "matched", "enroute", "started", "completed"])
    }
    places, system = {ride: new_city() for ride in done}, deployment.system
    for ride, steps in done.items():
        offer(deployment, ride, places[ride], steps)
    before = {ride: deployment.api.json(f"/rides/{ride}") for ride in done}
    yield {ride: [f"pickup {ride}", f"dropoff {ride}"] for ride in [*done][:3]} | {
        "started": ["dropoff started"]
    }
    yield

    api = deployment.api
    for ride, shown in before.items():
        assert shown.items() <= api.json(f"/rides/{ride}").items()
    system.request("completed", places["completed"], riderId="rider-completed")
    api.book("behind", places["started"])
    assert api.post("/rides/behind/assign", json={"driverId": "started"}).json()["reason"] == "driver_busy"
    for ride, steps in done.items():
        deployment.drive(ride, TRIP[len(steps) :])
    assert api.await_ride("behind", driverId="started")["driverVersion"] == 2
    api.act("behind", "cancel", riderId="rider")
    for ride in done:
        assert system.story(ride) == ["requested", "offered", "matched", "enroute", "started", "completed"]
        assert api.json(f"/drivers/{ride}/earnings")["totals"][0]["fareCents"] == FARE_CENTS
        assert api.json(f"/rides/{ride}")["quotedFareCents"] == before[ride]["quotedFareCents"] > 0


def rides_without_drivers(deployment):
    system, api, place = deployment.system, deployment.api, new_city()
    api.book("searching", place)
    api.book("cancelled", new_city())
    api.act("cancelled", "cancel", riderId="rider")
    system.send(
        "rider-requests", at(new_city(), rideId="unmatched", riderId="r"), timestamp=now_ms() - 1_000_000
    )
    api.await_ride("unmatched", status="unmatched")
    system.act("cancelled early", "cancel", riderId="rider-cancelled early")
    system.await_value("ride-state", status="unopened")
    yield {}
    yield

    api = deployment.api
    for ride in ("cancelled", "unmatched"):
        assert api.post(f"/rides/{ride}/cancel").json()["reason"] == f"already_{ride}"
    system.request("cancelled early", new_city())
    system.event("cancelled early", "cancelled")
    system.ping("searching", place)
    api.await_ride("searching", driverId="searching")
    deployment.drive("searching", TRIP)


def unread_commands(deployment):
    system, place = deployment.system, new_city()
    offer(deployment, "unread start", new_city(), ["accept"])
    deployment.api.park("unread request", place)
    yield {"unread start": ["dropoff unread start"], "unread request": ["pickup unread request"]}
    system.act("unread start", "start", driverId="unread start")
    system.request("unread request", place)
    system.await_value("dispatch-commands", rideId="unread start", verb="start")
    for kind in ("open", "proposal"):
        system.await_value("dispatch-commands", rideId="unread request", type=kind)
    yield

    deployment.drive("unread start", ["complete"])
    deployment.drive("unread request", TRIP)
    assert system.story("unread start") == ["requested", "offered", "matched", "started", "completed"]


def shard_map_and_places(deployment):
    system, settings, place = deployment.system, deployment.system.settings, new_city()
    cell, file = point_to_cell(*place), deployment.folder / "map.json"
    partition = (settings.partitioner().cell_to_partition(cell) + 1) % settings.partitions
    file.write_bytes(orjson.dumps({"v": 1, "pieces": {str(cell_to_ancestor(cell, 6)): [partition]}}))
    # The switch comes one TTL after the command, which would then wait for it.
    environment = settings.model_copy(update={"driver_ttl_s": 1}).to_environment()
    command = spawn([deployment.python, "-P", "-m", "hexhail", "shards", "apply", str(file)], env=environment)
    assert deployment.api.put("/places/station", json=at(place, name="Station")).status_code == 200
    yield {}
    (switch,) = wait_for(
        lambda: [each.value for each in system.records("shard-map") if "switchAt" in each.value]
    )
    stop([command], patience_s=0)
    yield

    api = deployment.api
    assert [each["name"] for each in api.json("/places/nearby", **at(place))["results"]] == ["Station"]
    wait_for(lambda: now_ms() > switch["switchAt"], "the shard map's switch")
    api.book("sharded", place)
    api.act("sharded", "cancel", riderId="rider")
    enriched = {
        each.value["rideId"]: each.partition for each in system.all_records("enriched-rider-requests")
    }
    assert enriched["sharded"] == partition


def chain_and_riders_count(deployment):
    api, dropoff = deployment.api, point_at(TOWN, 0, 1000)
    offer(deployment, "first", TOWN, ["accept", "start"], rider="regular")
    deployment.system.ping("first", dropoff, "ON_TRIP")
    api.book("second", dropoff, "another")
    api.await_ride("second", driverId="first", afterRideId="first")
    deployment.drive("second", ["accept"], "first")
    yield {"first": ["dropoff first", "pickup second"]}
    yield

    api = deployment.api
    api.book("one too many", SQUARE, "regular")
    api.await_ride("one too many", reason="rider_busy", city="town")
    deployment.drive("first", ["complete"])
    deployment.drive("second", TRIP[1:], "first")
    assert api.json("/rides/second")["currency"] == "CZK"


def queue_of_drivers(deployment):
    def queue():
        return [each["driverId"] for each in deployment.api.json("/zones/airport/queue")["results"]]

    # Neither by name nor by distance.
    drivers = {"queued c": 200, "queued a": 100, "queued b": 0}
    for driver, metres in drivers.items():
        deployment.system.ping(driver, point_at(AIRPORT, 0, metres))
        wait_for(lambda driver=driver: driver in queue(), driver)
    yield {}
    deployment.system.ping("queued last", AIRPORT)
    wait_for(
        lambda: any(b"queued last" in each.raw for each in deployment.system.records("dispatch-commands"))
    )
    yield

    wait_for(lambda: queue() == [*drivers, "queued last"], "the queue")
    for driver in drivers:
        deployment.api.book(f"for {driver}", AIRPORT, f"rider of {driver}")
        assert deployment.system.event(f"for {driver}", "offered")["driverId"] == driver
    for driver in drivers:
        deployment.api.act(f"for {driver}", "cancel")


def line_of_rides(deployment):
    system, rides = deployment.system, ["waits b", "waits a"]
    for ride in rides:
        deployment.api.book(ride, STATION, f"rider-{ride}")
        wait_for(
            lambda r=ride: any(
                r in each.value.get("line", ()) for each in system.records("ride-state") if each.raw
            )
        )
    yield {}
    yield

    for ride in rides:
        system.ping(f"for {ride}", STATION)
        offered = system.event(ride, "offered")
        assert offered["driverId"] == f"for {ride}"
        wait_for(lambda r=ride: deployment.stops().get(f"for {r}") == [f"pickup {r}"], "its stop")
    for ride in rides:
        deployment.api.act(ride, "cancel")


def arrival_and_pre_booking(deployment):
    place = new_city()
    offer(deployment, "arrived", new_city(), ["accept", "arrive"])
    deployment.api.book("booked", place, pickupAt=now_ms() + 86_400_000)
    deployment.api.await_ride("booked", status="scheduled")
    yield {"arrived": ["pickup arrived", "dropoff arrived"]}
    yield

    api = deployment.api
    deployment.drive("arrived", TRIP[2:])
    assert api.json("/rides/arrived")["arrivedAt"]
    api.park("booked", place)
    api.act("booked", "reschedule", riderId="rider", pickupAt=now_ms() + 60_000)
    api.await_ride("booked", driverId="booked")
    api.act("booked", "cancel")


def trips_by_pings(deployment):
    system, places = deployment.system, {"unsettled": VILLAGE, "aboard": point_at(VILLAGE, 0, 8000)}
    for ride, place in places.items():
        deployment.api.park(ride, place)
        system.request(ride, place)
        system.match(ride)
        system.ping(ride, place, "ON_TRIP")
        system.event(ride, "started")
    system.ping("unsettled", VILLAGE)
    system.event("unsettled", "completed")
    yield {}
    system.ping("aboard", places["aboard"])
    yield

    assert system.event("aboard", "completed")["fareSource"] == "tariff"
    deployment.drive("unsettled", ["complete"])
    assert system.event("unsettled", "adjusted")["fareCents"] == FARE_CENTS


def suspensions(deployment):
    system, drivers = deployment.system, ["suspended", "suspended unread"]
    assert deployment.api.put("/drivers/suspended/suspension").json()["suspended"]
    yield {}
    system.send("ride-actions", {"action": "suspend", "driverId": drivers[1], "operatorId": "o"}, drivers[1])
    system.await_value("dispatch-commands", driverId=drivers[1], type="setsuspension")
    yield

    api = deployment.api
    api.book("by radio", new_city())
    for driver in drivers:
        api.await_json(f"/drivers/{driver}", lambda found: found["suspended"])
        assert (
            api.post("/rides/by radio/assign", json={"driverId": driver}).json()["reason"]
            == "driver_suspended"
        )
    assert api.delete("/drivers/suspended/suspension").json()["suspended"] is False
    api.act("by radio", "assign", driverId="suspended")
    api.act("by radio", "cancel")


def quote(deployment):
    quoted = deployment.api.json("/quote", **at(SQUARE), **northwards(SQUARE))
    yield {}
    yield

    deployment.api.book("quoted", SQUARE, "thrifty", quoteId=quoted["quoteId"], **northwards(SQUARE))
    opened = deployment.system.event("quoted", "requested")
    assert (opened["quotedFareCents"], opened["currency"]) == (quoted["quotedFareCents"], "CZK")
    deployment.api.act("quoted", "cancel")


def erasure(deployment):
    offer(deployment, "erased", new_city(), TRIP, rider="forgotten")
    deployment.warehouse("ingest", "--once")
    deployment.warehouse("erase", "--rider", "forgotten")
    yield {}
    yield

    deployment.api.await_ride("erased", riderId=None, latitude=None)
    riders = deployment.warehouse("sql", "SELECT coalesce(rider_id, 'nobody') FROM ods_trips")
    assert ("nobody" in riders, "forgotten" in riders) == (True, False)


def warehouse(deployment):
    """Comes last, so that it has the other scenes' rides."""

    def by_the_ledger():
        last = {each.value["rideId"]: each.value for each in deployment.system.all_records("ride-events")}
        fares = [each["fareCents"] for each in last.values() if each["status"] == "completed"]
        return [len(last), len(fares), sum(fares)]

    deployment.warehouse("ingest", "--once")
    deployment.warehouse("refresh")
    before = by_the_ledger()
    yield {}
    yield

    assert deployment.warehouse_totals() == before
    deployment.warehouse("ingest", "--once")
    deployment.warehouse("refresh")
    assert deployment.warehouse_totals() == by_the_ledger()


IN_BOTH_RELEASES = [shard_map_and_places, rides_with_drivers, rides_without_drivers, unread_commands]
IN_THE_LAST_RELEASE = [
    chain_and_riders_count,
    queue_of_drivers,
    line_of_rides,
    arrival_and_pre_booking,
    trips_by_pings,
    suspensions,
    quote,
]
