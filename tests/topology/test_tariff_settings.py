"""Tariffs, fare areas and `where`, as the settings give them."""

import json

import pytest

from harness.territory import box
from hexhail.tools.policy import describe
from hexhail.tools.policy_changes import losses
from partitioners.cells import point_at
from processors.policy.policy import Policy, plan_of
from processors.pricing import fares, quote_ids
from processors.pricing.notices import currency_notices
from processors.published import POLICY_KEY, Published, policy_record
from processors.rules import Rules
from processors.schema.inputs import MAX_VALUE_BYTES
from processors.schema.tariffs import MAX_FLAT_FARES
from tests.processors.company import Company
from tests.system import ROOT
from topology.errors import HexhailError
from topology.settings.boundaries import read_plan
from topology.settings.loading import load_settings

CITY = '[cities.c]\ntimezone = "UTC"\ncentre = [1, 2]\n[cities.c.tariffs.default]\ncurrency = "USD"\n'
AREA = '[fare_areas.a]\nboundary = "all.geojson"\n'
SPOTS = [point_at((50, 14), 90, 3000 * number) for number in range(3)]
EXAMPLES = ["new-york-2015", "distance-bands", "yen-at-night"]


@pytest.fixture
def read(tmp_path):
    properties = [{"id": 1, "part": "Žižkov"}, {"id": 2.0, "part": "Žižkov"}, {"id": "3", "part": None}]
    features = [
        {
            "type": "Feature",
            "properties": own,
            "geometry": {"type": "Polygon", "coordinates": [box(spot, 500)]},
        }
        for own, spot in zip(properties, SPOTS, strict=True)
    ]
    (tmp_path / "all.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    def read(text):
        (file := tmp_path / "hexhail.toml").write_text(text)
        return Policy(settings := load_settings(file), read_plan(settings))

    return read


def extra(fields):
    return f'{CITY}extras = [{{ name = "x", cents = 1, {fields} }}]'


FLAT = '{ name = "f", between = ["a", "a"], cents = 1 }'
FAULTS = {
    CITY + "meter = { unit_cents = 1, unit_m = 0 }": "default.meter.unit_m is 0",
    CITY + "meter = { unit_cents = 1, unit_m = nan }": "default.meter.unit_m is nan",
    CITY + "meter = { unit_cents = 1, units_m = 9 }": "meter.units_m: the nearest is unit_m",
    CITY + "meter = { unit_cents = 1, unit_m = 9 }\nper_km_cents = 1": "default: meter charges for",
    CITY + "per_km_cents = 1\nper_km_bands = [[7, 1], [3, 1]]": "per_km_bands .* distances rising",
    CITY + "per_km_bands = [[7, 1]]": "per_km_bands needs per_km_cents",
    CITY + "round_to_cents = 0": "round_to_cents is 0",
    CITY + "periods = [{ base_cents = 1 }]": "periods.0: a period needs hours",
    CITY + 'periods = [{ days = ["sun"] }]': "periods.0: a period needs a rate",
    CITY + 'periods = [{ days = ["sun"], per_km_bands = [[1, 1]] }]': "in periods.0, per_km_bands needs",
    CITY + 'periods = [{ day = ["sun"] }]': "periods.0.day: the nearest is days",
    CITY + 'extras = [{ name = "x" }]': "the extra x needs cents or percent",
    CITY + 'extras = [{ name = "Surge", cents = 1 }]': "extras.0.name is 'Surge': is the name of one",
    CITY + 'extras = [{ name = "x", cents = 1 }, { name = "x", cents = 2 }]': "two lines are named x",
    CITY + f"flat_fares = [{FLAT}, {FLAT}]": "two flat_fares are between a and a",
    CITY
    + f"flat_fares = [{FLAT}]": "cities.c.tariffs.default names the area a, but there is no fare_areas.a",
    extra("percent = 2"): "the extra x needs cents or percent, and not both",
    extra('applies = "pickup"'): "the extra x has applies, so it needs an area",
    extra('hours = ["20:00", "24:30"]'): "hours.1 is '24:30': must be a time of day",
    extra('hours = ["6:00", "06:00"]'): "extras.0: hours must",
    extra('days = ["monday"]'): "days.0 is 'monday'",
    extra("days = []"): r"days is \[\]",
    extra('dates = ["02-30"]'): "dates.0 is '02-30': must be a date",
    extra('dates = ["01-02"], except_dates = ["01-02"]'): "01-02 is in both",
    extra(f"dates = {['2026-01-01'] * 700}"): "default: the tariff takes 9,.* over the limit of 8,000",
    extra('days = ["sun"]').replace(
        CITY, '[tariffs.xl]\ncurrency = "USD"\n'
    ): "tariffs.xl .* only a city has",
    AREA + "were = { id = 1 }": "fare_areas.a.were: the nearest is where",
    AREA + "where = { id = [] }": "fare_areas.a.where: id needs a text",
    AREA
    + 'where = { prat = "x" }': "fare area a: .* no feature with the property prat: the nearest is 'part'",
    AREA + 'where = { part = ["Žižkov", "Zizkov"] }': "whose part is 'Zizkov': the nearest is 'žižkov'",
    AREA + 'where = { part = "Žižkov", id = 3 }': "no feature with the wanted part and id together",
    '[cities.c]\ntimezone = "UTC"\nwhere = { id = 1 }': "cities.c: where needs a boundary",
    '[zones.z]\nboundary = "all.geojson"\nholding_area_where = { id = 1 }': "needs a holding_area",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=FAULTS.values())
def test_a_fault_is_refused_by_name(read, text, message):
    with pytest.raises(HexhailError, match=message):
        read(text)


def test_one_file_gives_cities_zones_holding_areas_and_fare_areas_that_overlap(read):
    policy = read("""
        cities.west = { timezone = "UTC", boundary = "all.geojson", where = { part = "žižkov" } }
        cities.east = { timezone = "UTC", boundary = "all.geojson", where = { ID = 3 }, max_pickup_m = 900 }
        fare_areas.all = { boundary = "all.geojson" }
        fare_areas.ends = { boundary = "all.geojson", where = { id = ["1", 3] } }
        [zones.rank]
        boundary = "all.geojson"
        where = { id = 1 }
        holding_area = "all.geojson"
        holding_area_where = { id = 2 }
        policy = "fifo"
    """)
    company = Company(policy.plan.shapes, **policy.plan.model_dump(include={"cities", "zones"}))
    for number, spot in enumerate(SPOTS):
        company.park(f"d{number}", spot)
    company.wait(5)

    assert [(policy.at(spot).city, policy.at(spot).zone, policy.fare_areas_at(spot)) for spot in SPOTS] == [
        ("west", "rank", ("all", "ends")),
        ("west", None, ("all",)),
        ("east", None, ("all", "ends")),
    ]
    assert company.request("r", SPOTS[0])["driverId"] == "d1"


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_tariff_is_the_same_once_published_shown_or_passed_to_a_child(name, read, monkeypatch):
    settings = load_settings(ROOT / "examples" / name / "hexhail.toml")
    plan, published = read_plan(settings), Published(Rules())
    record = policy_record(POLICY_KEY, plan, 1)
    published.take(record.key, record.value)

    assert published.policy.plan == plan == read(describe(published)).plan
    for variable, value in settings.to_environment().items():
        monkeypatch.setenv(variable, value)
    assert read_plan(load_settings()) == plan


def test_a_change_of_policy_says_what_open_rides_lose_with_a_fare_area(read):
    before = read(AREA + AREA.replace(".a]", ".b]") + AREA.replace(".a]", ".c]")).plan
    after = read(AREA + AREA.replace(".a]", ".b]") + "where = { id = 1 }").plan

    assert [line.partition(".")[0] for line in losses(before, after, {})] == [
        "The fare area b changes",
        "The fare area c ends",
    ]


def test_a_base_fare_is_shown_in_full_unless_its_currency_has_two_decimals():
    tariffs = {code.lower(): {"currency": code, "base_cents": 50_000} for code in ("USD", "KWD", "HRK")}
    yen = {"timezone": "UTC", "centre": [1, 2], "tariffs": {"xl": {"currency": "JPY", "base_cents": 50_000}}}

    assert [*currency_notices(plan_of(Rules(tariffs=tariffs, cities={"tokyo": yen})))] == [
        "The base fare of tariffs.kwd is 50.000 KWD: KWD has 3 decimals.",
        "The base fare of tariffs.hrk is 500.00 HRK: "
        "ISO 4217 gives HRK no minor unit today, so it is taken to have 2 decimals.",
        "The base fare of cities.tokyo.tariffs.xl is 50,000 JPY: JPY has no decimals.",
    ]


def test_the_quote_id_of_the_largest_tariff_leaves_a_third_of_a_request_free():
    names = [f"{number:032}" for number in range(2 * MAX_FLAT_FARES)]
    flats = [{"name": "f", "between": names[at : at + 2], "cents": 10**8} for at in range(0, len(names), 2)]
    areas, rules = {name: {"boundary": "a"} for name in names}, None
    while rules is None:
        try:
            rules = Rules(tariffs={"default": {"currency": "USD", "flat_fares": flats}}, fare_areas=areas)
        except ValueError:
            flats.pop()
    locality = Policy(rules, plan_of(rules, {"a": [[box(SPOTS[0], 500)]]})).at(ends := SPOTS[0])
    quote = fares.quote(locality, "standard", ends, ends, 1.5, None, 0)

    quote_id = quote_ids.sign(b"", subject := quote_ids.Subject(ends, ends, "standard", None), quote, 1)

    assert len(quote.pickup_areas) == 2 * len(flats) > 50
    assert len(quote_id) < MAX_VALUE_BYTES * 2 / 3
    assert quote_ids.redeem(b"", subject, quote_id, 0).quote == quote
