"""Trips that are not New York's: their codes, their city and their currency."""

import pytest

from tests.hexhail.warehouse.house import CITIES, OSLO, TRIP, House, change, json_trip, to_csv, trip
from tests.hexhail.warehouse.test_commands import query
from tests.hexhail.warehouse.test_loading import LAYOUTS
from tests.system import hexhail

OWN = {
    "pickup_time": "2026-07-01T08:00:00Z",
    "dropoff_time": "2026-07-01T08:10:00Z",
    "distance_km": 3,
    "total": 200,
}
IN_OSLO = {"pickup_lat": OSLO[0], "pickup_lon": OSLO[1], "dropoff_lat": 59.9, "dropoff_lon": 10.7}
PAYMENTS = "SELECT payment_type FROM dwd_trip_events ORDER BY source, passenger_count"


@pytest.mark.parametrize(
    ("layout", "codes"),
    [
        ("New York's ride-hailing", [1, 2, 3, 4, 2]),
        ("Washington", [1, 2, 5, 5, 2]),
        ("Chicago", [5, 5, 5, 5, 2]),
        ("San Francisco", [5, 5, 5, 5, 2]),
    ],
)
def test_a_numeric_payment_code_means_only_what_its_layout_says(house, layout, codes):
    header, row = LAYOUTS[layout]
    rows = [f"{row},{number},{code}" for number, code in enumerate([1, 2, 3, "4.0", "Cash"])]

    house.load("\n".join([f"{header},passengers,PAYMENTTYPE", *rows]))
    house.refresh()

    assert house.rows(PAYMENTS) == [(code,) for code in codes]


def test_a_firms_own_codes_are_unknown_until_the_settings_give_them(house):
    trips = [
        OWN | IN_OSLO | {"passengers": number, "payment": code} for number, code in enumerate([1, 2, "K"])
    ]
    house.load(trips)
    house.ingest(*map(json_trip, trips), *(change("c", *each) for each in enumerate(trips)))
    house.load([TRIP], "yellow.csv")

    house.refresh()
    assert house.rows(PAYMENTS) == [(5,)] * 9 + [(1,)]
    house.refresh(payment_codes={"1": "cash", "K": "card"})
    assert house.rows(PAYMENTS) == [(2,), (5,), (1,)] * 3 + [(1,)]


def test_a_word_that_only_begins_like_a_known_one_is_unknown(house):
    words = ["Cashless", "Discover", "No cash", "CAS", "cash_in_car", "NOC", "No Charge", "DIS", "Dispute"]

    codes = house.rows(f"SELECT list(calc_payment_type(word)) FROM unnest({words}) AS given(word)")

    assert codes == [([5, 5, 5, 2, 2, 3, 3, 4, 4],)]


@pytest.mark.parametrize(
    ("cities", "changes", "city", "hour"),
    [
        ({}, IN_OSLO, "other", 8),
        ({}, {"city": "Oslo"}, "other", 8),
        ({}, {"currency": "nok"}, "other", 8),
        ({}, {"pickup_time": "2026-07-01T10:00:00+02:00"}, "other", 8),
        ({}, {"pickup_lat": 0, "pickup_lon": 0, "currency": "usd"}, "new-york", 4),
        (CITIES, IN_OSLO, "oslo", 10),
        (CITIES, {"pickup_lat": 60.39, "pickup_lon": 5.32}, "other", 8),
        ({"oslo": {"timezone": "Europe/Oslo"}}, IN_OSLO, "oslo", 10),
    ],
)
def test_a_json_trip_is_never_given_a_city_that_it_contradicts(tmp_path, cities, changes, city, hour):
    house = House(tmp_path, cities=cities).ingest(json_trip(OWN | changes))

    assert house.rows("SELECT city, hour(pickup_time) FROM ods_trips") == [(city, hour)]


def test_a_file_goes_to_the_city_of_its_pickups_and_keeps_its_currencies(tmp_path):
    file, oslo, yellow = (tmp_path / name for name in ("w.duckdb", "oslo.csv", "yellow.csv"))
    oslo.write_text(to_csv([OWN | IN_OSLO | {"Currency": each} for each in ("nok", "EUR")]))
    yellow.write_text(to_csv([trip(pickup_latitude=north) for north in (4.07, 40.75, 40.76, 404)]))

    result = hexhail("warehouse", "--db", file, "load", oslo, yellow)

    assert (result.returncode, result.stderr.count("in no known city")) == (0, 1)
    assert query(
        file, "SELECT city, hour(pickup_time), currency, count(*) FROM ods_trips GROUP BY ALL ORDER BY ALL"
    ) == [
        ("new-york", 8, None, 4),
        ("other", 8, "EUR", 1),
        ("other", 8, "NOK", 1),
    ]
