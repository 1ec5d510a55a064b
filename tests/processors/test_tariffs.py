"""What each part of a tariff charges, and the lines that show it."""

from datetime import datetime, timedelta
from fractions import Fraction
from math import floor
from random import Random
from zoneinfo import ZoneInfo

import pytest
from msgspec import json
from pydantic import TypeAdapter

from harness.territory import box
from partitioners.cells import point_at
from processors.pricing import fares
from processors.pricing.fares import Driven, Quote, crawl_mps, metered_lines
from processors.pricing.quote_ids import Subject, sign
from processors.schema.events import total_cents
from processors.schema.tariffs import Tariff
from tests.processors.company import HERE, Company

CLOCK = "America/New_York"
METER = {"unit_cents": 50, "unit_m": 321.87, "unit_s": 60}
NIGHT = {"name": "night", "cents": 100, "hours": ["20:00", "06:00"]}
AIRPORT = point_at(HERE, 90, 9000)
to_tariff = TypeAdapter(Tariff).validate_python


def at(text):
    moment = datetime.fromisoformat(text)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(CLOCK))).timestamp() * 1000)


def quoted(prices, **fields):
    return Quote(to_tariff({"currency": "USD"} | prices), **{"clock": CLOCK} | fields)


def receipt(quote, *driven, **fields):
    return {line.name: line.cents for line in metered_lines(quote, Driven(*driven, **fields))}


def test_the_minimum_and_the_surge_are_lines_and_surge_spares_the_rest():
    prices = {"base_cents": 250, "per_km_cents": 150, "per_minute_cents": 35, "minimum_cents": 700}
    prices |= {"waiting_per_minute_cents": 30, "extras": [{"name": "levy", "cents": 33}], "round_to_cents": 5}

    assert receipt(quoted(prices, surge=1.5, surcharge_cents=500), 1000, 120, 60_000) == {
        "base": 250,
        "distance": 150,
        "time": 70,
        "minimum": 230,
        "surge": 350,
        "waiting": 30,
        "surcharge": 500,
        "levy": 33,
        "rounding": 2,
    }


@pytest.mark.parametrize(
    ("metres", "cents"), [(1, 0), (2500, 700), (3000, 840), (5000, 1360), (10_000, 2510)]
)
def test_each_band_prices_only_its_own_kilometres(metres, cents):
    quote = quoted({"per_km_bands": [[3, 280], [7, 260]], "per_km_cents": 210})

    assert sum(receipt(quote, metres, 0).values()) == cents


@pytest.mark.parametrize(
    ("metres", "seconds", "crawl", "units"),
    [
        (3218, 200, (0, 0), 9),
        (3219, 200, (0, 0), 10),
        (32_187, 2000, (0, 0), 100),
        (0, 179, (0, 179), 2),
        # The parts of a unit carry over between distance and time: 9.5 and 2.5 units.
        (3158, 400, (100, 150), 12),
        # Where the slow part is unknown, only the distance or only the time counts.
        (3219, 540, None, 10),
        (3219, 900, None, 15),
    ],
)
def test_a_taximeter_charges_completed_units_of_distance_or_time(metres, seconds, crawl, units):
    assert receipt(quoted({"meter": METER}), metres, seconds, crawl=crawl) == {"meter": 50 * units}


def test_a_taximeters_quote_allows_for_slow_traffic_unless_it_counts_no_time():
    by_distance = {"meter": {"unit_cents": 50, "unit_m": 321.87}}

    assert quoted({"meter": METER}, trip=(3863, 300)).fare_cents == 50 * 13
    assert quoted(by_distance, trip=(3863, 300)).fare_cents == 50 * 12
    assert (crawl_mps(quoted({"meter": METER}), 0), crawl_mps(quoted(by_distance), 0)) == (321.87 / 60, 0)


@pytest.mark.parametrize(
    ("when", "holds", "does_not"),
    [
        ({}, ["2026-01-09 20:00", "2026-01-10 00:00", "2026-01-10 05:59:59"], ["2026-01-09 19:59:59"]),
        # The clocks go forward on 8 March, and back on 1 November.
        ({}, ["2026-03-07 10:30Z", "2026-03-08 09:59Z"], ["2026-03-08 10:00Z", "2026-11-01 11:00Z"]),
        ({"hours": ["1:00", "2:00"]}, ["2026-11-01 05:30Z", "2026-11-01 06:30Z"], ["2026-03-08 07:00Z"]),
        ({"hours": ["22:00", "24:00"]}, ["2026-01-09 23:59:59"], ["2026-01-10 00:00"]),
        ({"hours": ["22:00", "00:00"]}, ["2026-01-09 23:59:59"], ["2026-01-10 00:00"]),
        ({"days": ["fri"]}, ["2026-01-09 01:00", "2026-01-09 23:00"], ["2026-01-10 01:00"]),
        (
            {"hours": None, "days": ["sun"], "dates": ["12-25", "2026-04-03"], "except_dates": ["01-11"]},
            ["2026-01-04 12:00", "2030-12-25 23:59", "2026-04-03 00:00"],
            ["2026-01-11 12:00", "2027-04-03 12:00", "2026-12-25 04:59Z"],
        ),
    ],
)
def test_times_follow_the_citys_clock_and_date_at_the_pickup(when, holds, does_not):
    quote = quoted({"extras": [NIGHT | when]})

    assert [each for each in holds + does_not if "night" in receipt(quote, 0, 0, 0, at(each))] == holds


def test_the_first_period_that_holds_replaces_only_the_rates_that_it_names():
    periods = [
        {"days": ["sun"], "base_cents": 0},
        {"hours": ["20:00", "06:00"], "meter": METER | {"unit_s": 30}},
    ]
    quote = quoted({"base_cents": 300, "meter": METER, "periods": periods}, pickup_at=at("2026-01-04 21:00"))

    assert receipt(quote, 0, 120) == {"meter": 100}
    assert receipt(quote, 0, 120, 0, night := at("2026-01-05 21:00")) == {"base": 300, "meter": 200}
    assert crawl_mps(quote, night) == 321.87 / 30


def test_a_percentage_is_of_the_fare_before_other_extras():
    extras = [{"name": "levy", "cents": 500}, {"name": "a", "percent": 10}, {"name": "b", "percent": 8.875}]
    quote = quoted({"base_cents": 500, "extras": extras}, surge=2, surcharge_cents=200)

    assert receipt(quote, 0, 0) == {
        "base": 500,
        "surge": 500,
        "surcharge": 200,
        "levy": 500,
        "a": 120,
        "b": 107,
    }


PLACED = {
    "currency": "USD",
    "base_cents": 300,
    "flat_fares": [{"name": "airport", "between": ["jfk", "town"], "cents": 7000}],
    "extras": [
        {"name": "booking", "cents": 1, "on_flat_fares": False},
        *(
            {"name": end, "cents": 2, "area": "town", "applies": end}
            for end in ("pickup", "dropoff", "either")
        ),
    ],
}


@pytest.mark.parametrize(
    ("began", "asked", "ended", "names"),
    [
        (("jfk",), ("town",), None, "airport dropoff either"),
        (("town",), (), ("jfk",), "airport pickup either"),
        (("jfk",), ("town",), (), "base surge booking"),
        (("town",), ("town",), None, "base surge booking pickup dropoff either"),
    ],
)
def test_flat_fares_and_extras_follow_where_the_trip_really_ended(began, asked, ended, names):
    quote = quoted(PLACED, surge=2, pickup_areas=began, dropoff_areas=asked)

    assert [*receipt(quote, 0, 0, dropoff_areas=ended)] == names.split()


def half_up(amount):
    return floor(amount + Fraction(1, 2))


@pytest.mark.parametrize("seed", range(4))
def test_the_lines_add_up_to_the_fare_that_exact_arithmetic_gives(seed):
    chance = Random(seed)

    def cents():
        return chance.choice([0, chance.randrange(10), chance.randrange(1000), chance.randrange(10**8)])

    for _ in range(500):
        names = "base_cents", "per_km_cents", "per_minute_cents", "minimum_cents", "waiting_per_minute_cents"
        prices = {name: cents() for name in names}
        base, per_km, per_minute, minimum, per_wait = prices.values()
        metres, seconds, waited_s = (chance.randrange(chance.choice([1, 60, 50_000])) for _ in range(3))
        surge, surcharge = chance.choice([1.0, 1.1, 1.5, chance.randrange(100, 9999) / 100]), cents()
        exact = base + Fraction(per_km * metres, 1000) + Fraction(per_minute * seconds, 60)
        if (kind := chance.randrange(4)) == 1:
            meter = {"unit_cents": cents(), "unit_m": 250}
            prices |= {"meter": meter, "per_km_cents": 0, "per_minute_cents": 0}
            exact = base + metres // 250 * meter["unit_cents"]
        elif kind == 2 and per_km:
            prices["per_km_bands"] = [[1.5, near := cents()]]
            exact += Fraction((near - per_km) * min(metres, 1500), 1000)
        fare = half_up(max(exact, minimum) * Fraction(str(surge)))
        if kind == 3:
            prices["flat_fares"] = [{"name": "flat", "between": ["a", "a"], "cents": (fare := cents())}]
        fare += half_up(Fraction(per_wait * waited_s, 60)) + surcharge
        # Otherwise it is a tariff that the releases had, and this is their fare.
        if chance.random() < 0.7:
            levy, percent, step = cents(), chance.randrange(3000) / 100, chance.choice([1, 5, 10, 1000])
            extras = [{"name": "levy", "cents": levy}, {"name": "tax", "percent": percent}]
            prices |= {"extras": extras, "round_to_cents": step}
            fare = step * half_up(Fraction(fare + levy + half_up(fare * Fraction(str(percent)) / 100), step))
        quote = quoted(
            prices, surge=surge, surcharge_cents=surcharge, pickup_areas=("a",), dropoff_areas=("a",)
        )
        quote.trip = metres, seconds

        lines = metered_lines(
            json.decode(json.encode(quote), type=Quote), Driven(metres, seconds, waited_s * 1000)
        )

        assert total_cents(lines) == fare
        assert len({line.name for line in lines}) == len(lines) > 0
        assert all(line.cents >= 0 for line in lines if line.name != "rounding")
        assert quote.lines == metered_lines(quote, Driven(metres, seconds))


def firm(**rules):
    """Its night begins an hour or two from now, and lasts for ten hours."""
    company = Company()
    dusk = datetime.fromtimestamp(company.now_ms / 1000, ZoneInfo(CLOCK)) + timedelta(hours=2)
    night = NIGHT | {"hours": [f"{dusk.hour}:00", f"{(dusk.hour + 10) % 24}:00"]}
    tariffs = {"default": PLACED | {"extras": [night]}}
    return Company(
        {"jfk": [[box(AIRPORT, 1000)]], "town": [[box(HERE, 3000)]]},
        fare_areas={name: {"boundary": name} for name in ("jfk", "town")},
        cities={"nyc": {"timezone": CLOCK, "centre": HERE, "tariffs": tariffs}},
        **rules,
    )


TO_AIRPORT = {"dropoffLat": AIRPORT[0], "dropoffLon": AIRPORT[1]}
FLAT, BY_NIGHT = {"name": "airport", "cents": 7000}, {"name": "night", "cents": 100}
HOUR_MS = 3_600_000


def test_a_ride_keeps_its_tariff_its_clock_and_its_areas_across_a_change_of_policy():
    company = firm(fare_policy="upfront")
    company.park("d")
    assert company.request("r", **TO_AIRPORT)["quotedFareLines"] == [FLAT]

    company.publish()
    company.act("r", "start")

    assert company.act("r", "complete")["fareLines"] == [FLAT]


def quote_id(company, pickup_at=None):
    locality = company.cluster.published.policy.at(HERE)
    quote = fares.quote(locality, "standard", HERE, AIRPORT, 1, None, pickup_at or company.now_ms)
    return sign(b"", Subject(HERE, AIRPORT, "standard", None, pickup_at), quote, company.now_ms + 120_000)


def test_a_quote_from_the_day_books_no_ride_for_the_night():
    company = firm()
    soon, late = company.now_ms + HOUR_MS // 2, company.now_ms + 3 * HOUR_MS

    by_day = company.request("a", **TO_AIRPORT, quoteId=quote_id(company), pickupAt=soon)
    too_cheap = company.request("b", **TO_AIRPORT, quoteId=quote_id(company), pickupAt=late)
    by_night = company.request("c", **TO_AIRPORT, quoteId=quote_id(company, late), pickupAt=late)

    assert (by_day["quotedFareLines"], by_night["quotedFareLines"]) == ([FLAT], [FLAT, BY_NIGHT])
    assert too_cheap["reason"] == "invalid_quote"


def test_a_booking_that_is_moved_into_the_night_is_quoted_the_nights_price():
    company = firm()
    soon = company.now_ms + HOUR_MS // 2
    company.request("r", **TO_AIRPORT, quoteId=quote_id(company, soon), pickupAt=soon)

    moved = company.act("r", "reschedule", riderId="rider-r", pickupAt=soon + 3 * HOUR_MS)

    assert (moved["quotedFareLines"], moved["quotedFareCents"]) == ([FLAT, BY_NIGHT], 7100)
