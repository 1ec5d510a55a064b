import random
from datetime import date, datetime, timedelta

import pytest

from hexhail.warehouse import schema
from hexhail.warehouse.erasing import erase
from partitioners.cells import cell_to_ancestor, point_at, point_to_cell
from tests.hexhail.warehouse.house import (
    MIDTOWN,
    NOON_MS,
    NOW,
    OSLO,
    TRIP,
    House,
    change,
    json_trip,
    ping,
    ride_event,
    trip,
)


def any_record(chance):
    point, at = point_at(chance.choice([MIDTOWN, OSLO]), 0, chance.choice([0, 2000])), NOON_MS
    row = trip(
        f"2026-07-0{chance.randint(1, 2)} {chance.choice(['07', '08', '23'])}",
        chance.randrange(30),
        VendorID=chance.choice(["a", "b", None]),
        trip_distance=chance.choice([0, -1, chance.uniform(0, 9)]),
        payment_type=chance.choice([1, "Cash", None]),
        tip_amount=chance.choice([None, chance.randrange(500) / 100]),
        total_amount=chance.randrange(-300, 5000) / 100,
    )
    order, ride, topic = (
        chance.randrange(8),
        chance.randrange(10),
        chance.choice(["nyc.orders", "oslo.orders"]),
    )
    status = "completed" if ride < 6 else chance.choice(["requested", "unmatched"])
    return chance.choices(
        [
            json_trip(row),
            change("u", order, row, topic),
            change("d", order, None, topic),
            change("t", order, None, topic),
            ride_event(str(ride), status, MIDTOWN, at + ride * 100_000, fareCents=chance.randrange(3000)),
            ping(chance.choice("abc"), point, at + chance.randrange(900_000)),
        ],
        [10, 20, 6, 1, 15, 15],
    )[0]


@pytest.mark.parametrize("seed", range(6))
def test_any_split_into_batches_equals_a_full_rebuild(tmp_path, seed):
    chance = random.Random(seed)
    records = [any_record(chance) for _ in range(120)]
    cuts = sorted(chance.sample(range(1, 120), 6))
    split, whole = House(tmp_path), House(tmp_path).ingest(*records)

    for start, end in zip([0, *cuts], [*cuts, 120], strict=True):
        split.ingest(*records[start:end])
        if end == 120 or chance.random() < 0.7:
            assert set(split.refresh()) <= {"not_empty"}
    whole.refresh(full=True)

    assert split.contents() == whole.contents()
    assert all(whole.contents().values())


def test_a_refresh_leaves_other_groups_alone(house):
    house.load([trip("2026-07-01 08"), trip("2026-06-01 08")])
    house.refresh()
    house.db.execute("UPDATE dws_hourly_stats SET avg_fare = -1")

    house.load([trip("2026-06-01 08", 5)])
    house.refresh()

    assert house.rows("SELECT trip_count, avg_fare FROM dws_hourly_stats ORDER BY hour_window") == [
        (2, 12),
        (1, -1),
    ]


def test_a_trips_own_figures(house):
    invalid = [trip(total_amount=0), trip(trip_distance=-0.1), trip(tpep_dropoff_datetime=None)]
    no_time, nowhere = trip("2026-07-01 09", 0), trip("2026-07-01 10", 6, trip_distance=0, pickup_latitude=91)
    house.ingest(*map(json_trip, [TRIP, no_time, nowhere, *invalid])).refresh()

    cell = point_to_cell(*MIDTOWN)
    figures = "trip_duration_min, fare_per_mile, tip_rate_pct, pickup_cell, cell_to_area(pickup_cell)"
    assert house.rows(f"SELECT {figures} FROM dwd_trip_events ORDER BY pickup_time") == [
        (18.05, 4.8, 19.06, cell, cell_to_ancestor(cell, 8)),
        (0, None, None, cell, cell_to_ancestor(cell, 8)),
        (6, None, 19.06, None, None),
    ]


def test_the_macros(house):
    def values(call, arguments):
        return [value for (value,) in house.rows(f"SELECT {call} FROM unnest({arguments}) AS given(x)")]

    assert (
        "".join(name[0] for name in values("calc_time_period(x)", "range(24)")) == "nnnnnnommmoooooooeeeoonn"
    )
    assert values("calc_surge_factor(x, 'evening_peak')", [10, 11, 15, 16]) == [1, 1.5, 1.5, 1.8]
    assert values("calc_surge_factor(11, x)", ["morning_peak", "night", "offpeak"]) == [1.5, 1.3, 1]
    assert values("calc_distance_segment(x)", [1.99, 2, 5]) == ["short", "medium", "long_haul"]
    assert values("calc_payment_type(x)", ["1", "CRD", "Credit card", "CASH", "csh", "gift"]) == [
        1,
        1,
        1,
        2,
        2,
        5,
    ]
    assert values("calc_trip_duration_min('2015-01-15 19:05:39', x)", ["2015-01-15 19:23:42"]) == [18.05]


def test_a_days_tier_follows_its_total_over_all_batches_and_the_thresholds(house):
    tiers = []
    for minutes in range(0, 6, 2):
        house.load([trip("2026-07-01 08", minutes), trip("2026-07-01 09", minutes)])
        house.refresh()
        tiers += house.rows(
            "SELECT batch_date, trip_count, revenue, incentive_tier FROM ads_driver_incentives"
        )
    house.refresh(gold_trips=7)

    day = date(2026, 7, 1)
    assert tiers == [(day, 2, 34.1, "bronze"), (day, 4, 68.2, "silver"), (day, 6, 102.3, "gold")]
    assert house.rows("SELECT incentive_tier FROM ads_driver_incentives") == [("silver",)]


def test_supply_and_demand(house):
    house.ingest(
        ping("a"), ping("a", at=NOON_MS + 1), ping("busy", status="ON_TRIP"), ride_event("1", "requested")
    )
    house.ingest(ping("a", at=NOON_MS + 2), ping("b", at=NOON_MS + 299_999), ping("b", at=NOON_MS + 300_000))
    house.ingest(
        ride_event("1"), ride_event("2", matchedAt=NOON_MS + 5000), ride_event("3", "unmatched")
    ).refresh()

    assert house.rows("SELECT * EXCLUDE (h3_area) FROM dws_supply_demand ORDER BY window_start") == [
        ("new-york", datetime(2026, 7, 1, 12), 3, 2, 1, 2, 1.5, 3.5, 60, False),
        ("new-york", datetime(2026, 7, 1, 12, 5), 0, 0, 0, 1, 0, None, None, False),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_driver_who_is_on_the_way_to_a_pickup_is_no_supply(house, seed):
    def at(minutes):
        return NOON_MS + minutes * 60_000

    def event(sequence, status, minutes, driver):
        topic, key, value = ride_event(status=status, sequence=sequence, driverId=driver, matchNumber=1)
        return topic, key, value | {"at": at(minutes)}

    # a is matched at 12:02, and gives the ride back at 12:12. b has it from 12:14 on.
    records = [event(2, "matched", 2, "a"), event(3, "requested", 12, None), event(4, "matched", 14, "b")]
    records += [ping(driver, at=at(minutes)) for driver in "ab" for minutes in range(1, 20, 2)]
    random.Random(seed).shuffle(records)
    for start in range(0, 24, 8):
        house.ingest(*records[start : start + 8]).refresh()

    supply = "SELECT list(available_drivers ORDER BY window_start) FROM dws_supply_demand"
    assert house.rows(supply) == [([2, 1, 2, 1],)]
    house.ingest(event(5, "cancelled", 18, "b")).refresh()
    assert house.rows(supply) == [([2, 1, 2, 2],)]


@pytest.mark.parametrize(
    ("damage", "failed"),
    [
        ("DELETE FROM ods_trips", ["ods_to_dwd"]),
        ("UPDATE dws_hourly_stats SET trip_count = 9", ["dwd_to_hourly"]),
        ("DELETE FROM ads_trip_efficiency", ["dwd_to_efficiency"]),
        ("DELETE FROM ads_driver_incentives", ["dwd_to_incentives"]),
        ("DELETE FROM dws_supply_demand", ["rides_to_supply_demand"]),
        ("INSERT INTO ods_rejects (batch) VALUES (9)", ["reject_share"]),
        ("UPDATE warehouse_meta SET newest_record = '2026-07-01 16:59:59'", ["freshness"]),
    ],
)
def test_each_check_can_fail_and_is_recorded(house, damage, failed):
    assert house.ingest(ride_event()).refresh() == []

    house.db.execute(damage)

    assert house.refresh() == failed
    assert house.rows("SELECT check_name FROM quality_checks WHERE NOT passed") == [tuple(failed)]


def test_retention_drops_whole_days_from_every_layer_and_tracks_sooner(house):
    day_ms = 86_400_000
    house.ingest(
        *(make(at=NOON_MS - days * day_ms) for days in (2, 3) for make in (ride_event, ping))
    ).refresh()

    assert house.refresh(warehouse_retention_days=2, track_retention_days=1) == []

    kept = house.contents([*schema.DERIVED, "ods_trips", "ods_rides", "ods_driver_presence"])
    assert {len(rows) for rows in kept.values()} == {1}
    assert house.rows("FROM ods_driver_tracks") == []
    assert house.refresh(now=NOW + timedelta(1), warehouse_retention_days=2) == ["not_empty"]


def test_late_records_do_not_bring_an_erased_person_back(house):
    house.load([trip(VendorID="dan")])
    erase(house.db, "rider", "ann")
    erase(house.db, "driver", "dan")

    house.ingest(ride_event(), ping(), ride_event("other", riderId="dan", driverId="ann"))

    assert house.load([trip(VendorID="dan")])[0] == 0
    people = house.rows("SELECT rider_id, driver_id, pickup_latitude FROM ods_trips ORDER BY ALL")
    assert people == [("dan", "ann", 40.758), (None, None, 40.758), (None, None, None)]
    assert house.rows("FROM ods_driver_tracks") == house.rows("FROM ods_driver_presence") == []
