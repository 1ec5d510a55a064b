"""The worked fare in docs/prices.md, ridden on the real broker with the page's own numbers."""

import json
import re
import tomllib
from fractions import Fraction
from math import ceil

from harness.clocks import HostClock
from harness.territory import box
from partitioners.cells import point_at
from processors.rules import Rules
from tests.system import ROOT, TIMES_SQUARE
from topology.clock import now_ms

PAGE = (ROOT / "docs/prices.md").read_text()
EXAMPLE = PAGE.partition("## A worked fare\n")[2].partition("\n## ")[0]
SETTINGS = tomllib.loads(re.search(r"```toml\n(.*?)```", EXAMPLE, re.S)[1])


def stated(pattern):
    return Fraction(re.search(pattern.replace("N", r"(\d+(?:\.\d+)?)"), " ".join(EXAMPLE.split()))[1])


def figures(text):
    return [Fraction(each) for each in re.findall(r"\d+(?:\.\d+)?", text)]


WAIT_MINUTES, TRIP_MINUTES = stated("waits N minutes"), stated("takes N minutes")
METRES, SURGE, FARE = stated("it drove N m"), stated("`surge` of N"), stated("`fareCents` of N")
LINES = {name: figures(rest) for name, rest in re.findall(r"^\| `(\w+)` \|(.*\d) \|$", EXAMPLE, re.M)}


def test_the_ride_costs_what_the_page_says_line_by_line(new_system, tmp_path):
    """The ride is matched by stages whose clock is in the past, so its minutes need not be waited for."""
    (outline := tmp_path / "airport.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [box(TIMES_SQUARE, 1000)]})
    )
    zones = {"airport": SETTINGS["zones"]["airport"] | {"boundary": str(outline)}}
    system = new_system(**SETTINGS | {"zones": zones}, partitions=1, driver_ttl_s=3600)
    wait_ms, trip_ms = int(WAIT_MINUTES * 60_000), int(TRIP_MINUTES * 60_000)
    (host := HostClock(tmp_path / "host")).set(-(ago_ms := wait_ms + trip_ms + 1000) / 1000)
    system.start(python=host.python)

    def send(topic, key, at=None, point=TIMES_SQUARE, **fields):
        place = {} if topic == "ride-actions" else {"lat": point[0], "lon": point[1]}
        system.send(topic, fields | place, key, timestamp=at or now_ms() - ago_ms)

    for number in range(cars := int(stated("N cars are free"))):
        send("driver-events", f"d{number}", driverId=f"d{number}")
    system.await_records("driver-locations", cars)
    for number in range(int(stated("N other riders"))):
        # No car serves this product, so all of them stay free.
        send("rider-requests", ride := f"other-{number}", rideId=ride, riderId=ride, product="xl")
        system.event(ride, "requested")
    system.await_value("surge-prices", multiplier=SURGE, supply=cars)
    send("rider-requests", "a", rideId="a", riderId="a")
    driver = {"driverId": system.match("a")["driverId"]}
    send("ride-actions", "a", arrived_at := now_ms() - ago_ms, rideId="a", action="arrive", **driver)
    system.event("a", "arrived")
    system.stop()
    system.start()
    send("ride-actions", "a", started_at := arrived_at + wait_ms, rideId="a", action="start", **driver)
    system.event("a", "started")
    for since_ms in range(0, trip_ms + 1, 4000):
        at, point = started_at + since_ms, point_at(TIMES_SQUARE, 0, float(METRES) * since_ms / trip_ms)
        send("driver-events", driver["driverId"], at, point, status="ON_TRIP", timestamp=at, **driver)
    system.await_value("driver-locations", timestamp=at)
    send("ride-actions", "a", at, rideId="a", action="complete", **driver)

    completed = system.event("a", "completed")

    assert completed["distanceSource"] == "pings"
    assert completed["fareLines"] == [{"name": name, "cents": each[-1]} for name, each in LINES.items()]
    assert (completed["fareCents"], completed["surge"], completed["fareSource"]) == (FARE, SURGE, "tariff")


def test_each_line_follows_from_the_story_and_adds_up_to_that_fare():
    tariff, surcharge = SETTINGS["tariffs"]["default"], SETTINGS["zones"]["airport"]["surcharge_cents"]
    base, per_km, per_minute = tariff["base_cents"], tariff["per_km_cents"], tariff["per_minute_cents"]
    distance, time = METRES / 1000 * per_km, TRIP_MINUTES * per_minute
    subtotal = base + distance + time
    surged = ceil(subtotal * SURGE)
    free_minutes, waiting_rate = Fraction(tariff["free_waiting_s"], 60), tariff["waiting_per_minute_cents"]
    waiting = (WAIT_MINUTES - free_minutes) * waiting_rate
    untaxed, percent = surged + waiting + surcharge, tariff["extras"][0]["percent"]

    worked_out = {
        "base": [base],
        "distance": [METRES / 1000, per_km, distance],
        "time": [TRIP_MINUTES, per_minute, time],
        "surge": [subtotal, SURGE, subtotal * SURGE, surged, surged - subtotal],
        "waiting": [WAIT_MINUTES - free_minutes, waiting_rate, free_minutes, waiting],
        "surcharge": [surcharge],
        "tax": [percent, untaxed, round(untaxed * percent / 100)],
    }

    assert worked_out == LINES
    assert sum(each[-1] for each in LINES.values()) == FARE


def test_the_built_in_tariff_is_that_one_without_its_waiting_fee_and_its_tax():
    given = SETTINGS["tariffs"]["default"]
    prices = {name: value for name, value in given.items() if "waiting" not in name and name != "extras"}

    assert Rules(tariffs={"default": prices}).tariffs == Rules().tariffs
