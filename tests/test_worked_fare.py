"""The worked fare in docs/prices.md, ridden with the page's own numbers."""

import re
import tomllib
from fractions import Fraction
from math import ceil
from pathlib import Path

import pytest

from harness.territory import box
from processors.rules import Rules
from tests.processors.company import HERE, Company

PAGE = (Path(__file__).parents[1] / "docs/prices.md").read_text()
EXAMPLE = PAGE.partition("## A worked fare\n")[2].partition("\n## ")[0]
SETTINGS = tomllib.loads(re.search(r"```toml\n(.*?)```", EXAMPLE, re.S)[1])


def stated(pattern):
    return Fraction(re.search(pattern.replace("N", r"(\d+(?:\.\d+)?)"), " ".join(EXAMPLE.split()))[1])


def figures(text):
    return [Fraction(each) for each in re.findall(r"\d+(?:\.\d+)?", text)]


WAIT_MINUTES, TRIP_MINUTES = stated("waits N minutes"), stated("takes N minutes")
METRES, SURGE = stated("`tripDistanceM` of N"), stated("`surge` of N")


@pytest.fixture(scope="module")
def completed():
    company = Company({SETTINGS["zones"]["airport"]["boundary"]: [[box(HERE, 1000)]]}, **SETTINGS)
    for number in range(int(stated("N cars are free"))):
        company.park(f"d{number}")
    for number in range(int(stated("N other riders"))):
        # No car serves this product, so all of them stay free.
        company.request(f"other-{number}", product="xl")
    company.request("a")
    # An action itself takes a second.
    company.act("a", "arrive")
    company.wait(WAIT_MINUTES * 60 - 1)
    company.act("a", "start")
    company.wait(TRIP_MINUTES * 60 - 1)
    return company.act("a", "complete", tripDistanceM=int(METRES))


def test_the_ride_costs_what_the_page_says(completed):
    assert (completed["type"], completed["fareSource"]) == ("completed", "tariff")
    assert (completed["fareCents"], completed["surge"]) == (stated("`fareCents` of N"), SURGE)


def test_each_line_follows_from_the_story_and_adds_up_to_that_fare(completed):
    tariff, surcharge = SETTINGS["tariffs"]["default"], SETTINGS["zones"]["airport"]["surcharge_cents"]
    base, per_km, per_minute = tariff["base_cents"], tariff["per_km_cents"], tariff["per_minute_cents"]
    distance, time = METRES / 1000 * per_km, TRIP_MINUTES * per_minute
    subtotal = base + distance + time
    surged = ceil(subtotal * SURGE)
    free_minutes, waiting_rate = Fraction(tariff["free_waiting_s"], 60), tariff["waiting_per_minute_cents"]
    waiting = (WAIT_MINUTES - free_minutes) * waiting_rate

    lines = {name: figures(rest) for name, rest in re.findall(r"^\| (.+?) \|(.*\d) \|$", EXAMPLE, re.M)}

    assert lines == {
        "Base": [base],
        "Distance": [METRES / 1000, per_km, distance],
        "Time": [TRIP_MINUTES, per_minute, time],
        "Subtotal": [base, distance, time, tariff["minimum_cents"], subtotal],
        "With surge": [subtotal, SURGE, subtotal * SURGE, surged],
        "Waiting": [WAIT_MINUTES - free_minutes, waiting_rate, free_minutes, waiting],
        "Surcharge": [surcharge],
        "Fare": [surged, waiting, surcharge, completed["fareCents"]],
    }
    assert surged + waiting + surcharge == completed["fareCents"]


def test_the_built_in_tariff_is_that_one_without_its_waiting_fee():
    prices = {name: value for name, value in SETTINGS["tariffs"]["default"].items() if "waiting" not in name}

    assert Rules(tariffs={"default": prices}).tariffs == Rules().tariffs
