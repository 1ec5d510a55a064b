"""The ledger, the API's earnings and the warehouse agree to the minor unit, whatever people do."""

import itertools
import random
from collections import Counter

import pytest

from hexhail.readmodels.rides import RideReadModel
from processors.schema.commands import Proposal
from processors.schema.events import RIDE_EVENT, SearchCounts
from processors.schema.fields import LAST_MS
from processors.schema.tariffs import Extra, Tariff, Taximeter
from processors.schema.topics import RIDE_EVENTS
from tests.hexhail.warehouse.house import MIDTOWN, OSLO, House
from tests.processors.dispatcher.bench import PICKUP, Bench

DRIVERS = ["d1", "d2", "d3"]
TAX = (Extra(name="tax", percent=7.7),)
TARIFFS = {
    "default": Tariff("EUR", 289, 150, 35, 3000, 450, waiting_per_minute_cents=40, extras=TAX),
    "yen": Tariff("JPY", 500, cancellation_fee_cents=400, meter=Taximeter(100, 255, 95), round_to_cents=10),
    "dinar": Tariff("KWD", 351, 127, 33, cancellation_fee_cents=755, extras=TAX, round_to_cents=50),
}
PRODUCTS = ["standard", "yen", "dinar"]
MINOR_UNITS = {"EUR": 100, "JPY": 1, "KWD": 1000}
AMOUNTS = ("fareCents", "tipCents", "tollsCents")


def taximeters_lines(chance):
    return [{"name": name, "cents": chance.randrange(1, 3000)} for name in ("metered", "luggage")]


def propose(bench, ride, driver, surge, **asked):
    request = bench.request(ride, **asked)
    partition = bench.partitioner.cell_to_partition(request.h3_cell)
    bench.send(Proposal(ride, request, partition, [bench.candidate(driver)], SearchCounts(1), surge=surge))


def every_kind_of_fare(bench, chance):
    """Five rides in each currency, so that no seed depends on luck for a kind of line."""
    for product, ending in itertools.product(
        PRODUCTS, ("plain", "taximeter", "correction", "tip", "no_show")
    ):
        ride, driver = f"{product}-{ending}", {"driverId": DRIVERS[0]}
        dropoff = {"dropoff_latitude": PICKUP[0] + chance.uniform(0.01, 0.03), "dropoff_longitude": PICKUP[1]}
        # An upfront price would replace the taximeter's, so that ride has no quote.
        propose(bench, ride, DRIVERS[0], 1.3, product=product, **{} if ending == "taximeter" else dropoff)
        for verb in ("accept", "arrive", "no_show" if ending == "no_show" else "start"):
            bench.act(ride, verb, **driver)
            bench.wait(chance.randrange(5000, 20_000))
        if ending != "no_show":
            own = {"fareLines": taximeters_lines(chance)} if ending == "taximeter" else {}
            bench.act(ride, "complete", **driver, **own)
            bench.wait(3000)
        if ending == "correction":
            bench.act(ride, "complete", operatorId="o", fareCents=chance.randrange(1, 300))
        elif ending == "tip":
            bench.act(ride, "tip", riderId=f"rider-of-{ride}", tipCents=chance.randrange(1, 500))


def any_history(chance, fare_policy):
    timeouts = {"pickup_timeout_s": 60, "trip_timeout_s": 200, "dedupe_window_s": 900}
    timeouts |= {"no_show_wait_s": 1, "fare_policy": fare_policy}
    bench = Bench(mode=chance.choice(["assign", "offer"]), tariffs=TARIFFS, **timeouts)
    every_kind_of_fare(bench, chance)
    for number in range(75):
        ride, (latitude, longitude) = f"r{number % 25}", chance.choice([MIDTOWN, OSLO])
        asked = {"latitude": latitude, "longitude": longitude, "product": chance.choice(PRODUCTS)}
        dropoff = chance.choice([{}, {"dropoff_latitude": latitude + 0.02, "dropoff_longitude": longitude}])
        propose(bench, ride, driver := chance.choice(DRIVERS), chance.choice([1, 1.7]), **asked, **dropoff)
        for _ in range(chance.randint(1, 7)):
            figures = {
                name: chance.randrange(5000) for name in (*AMOUNTS, "tripDistanceM") if chance.random() < 0.4
            }
            if chance.random() < 0.2:
                figures |= {"fareCents": None, "fareLines": taximeters_lines(chance)}
            step = chance.choice(
                [*["accept", "complete"] * 2, "start", "cancel", "ping", "operator", "rider", "tip"]
            )
            if step == "tip":
                bench.act(ride, "tip", riderId=f"rider-of-{ride}", tipCents=chance.randrange(900))
            elif step == "ping":
                if bench.ride_of(driver):
                    bench.report(driver, chance.choice(["ON_TRIP", "ON_TRIP", "AVAILABLE", "OFFLINE"]))
            elif step == "rider" and chance.random() < 0.5:
                bench.cancel_as_rider(ride)
            elif step == "rider":
                bench.act(ride, "accept", driverId=driver)
                bench.act(ride, "arrive", driverId=driver)
                bench.wait(2000)
                bench.act(ride, chance.choice(["no_show", "start"]), driverId=driver)
            elif step == "operator":
                verb = chance.choice(["complete", "complete", "assign", "cancel"])
                bench.act(ride, verb, operatorId="o", driverId=chance.choice(DRIVERS), **figures)
            else:
                bench.act(ride, step, driverId=driver, **figures)
            bench.wait(chance.choice([0, 1, 5, 5, 70, 250]) * 1000)
    return bench


@pytest.mark.parametrize("seed", range(8))
def test_all_three_have_the_same_totals_by_driver_and_currency(seed, tmp_path):
    chance, fare_policy = random.Random(seed), ("metered", "upfront")[seed % 2]
    bench, house, api = (
        any_history(chance, fare_policy),
        House(tmp_path),
        RideReadModel(tmp_path / "rides.sqlite"),
    )
    values = [record.value for record in bench.topics[RIDE_EVENTS]]
    api.reset()
    for value in values:
        api.add_event(RIDE_EVENT.decode(value), value)
    cuts = sorted(chance.sample(range(len(values)), 2))
    for start, end in zip([0, *cuts], [*cuts, len(values)], strict=True):
        repeated_from = chance.randint(0, start)
        house.ingest(*((RIDE_EVENTS, None, value) for value in values[repeated_from:end])).refresh()

    last = {(e["rideId"], e["receivedAt"]): e for e in bench.values(RIDE_EVENTS) if e["type"] != "rejected"}
    ledger = Counter()
    for event in last.values():
        ledger[event["driverId"], event["currency"]] += sum(event[name] or 0 for name in AMOUNTS)
    earnings = {
        (driver, total["currency"]): sum(total[name] for name in AMOUNTS)
        for driver in DRIVERS
        for total in api.totals(driver, 0, LAST_MS)
    }

    def stored(table, amount):
        query = f"SELECT driver_id, currency, sum({amount}::DECIMAL(38, 6)) FROM {table} GROUP BY ALL"
        return {(driver, code): total * MINOR_UNITS[code] for driver, code, total in house.rows(query)}

    of_drivers = {key: cents for key, cents in (+ledger).items() if key[0]}
    assert {currency for _, currency in of_drivers} == MINOR_UNITS.keys()
    fees = sum(event["fareSource"] == "fee" for event in last.values())
    trips = sum(not event["feeCents"] and any(event[name] for name in AMOUNTS) for event in last.values())
    assert fees > 0
    assert house.rows("SELECT sum(trip_count) FROM dws_hourly_stats") == [(trips,)]
    assert stored("dwd_trip_events", "total_amount") == +ledger
    assert stored("ads_driver_incentives", "revenue") == +Counter(earnings) == of_drivers

    for event in bench.values(RIDE_EVENTS):
        for cents, lines in (("fareCents", "fareLines"), ("quotedFareCents", "quotedFareLines")):
            assert sum(line["cents"] for line in event.get(lines) or ()) == (event.get(cents) or 0)
    billed = [
        (f"{event['rideId']}@{event['receivedAt']}", number, line["name"], line["cents"])
        for event in last.values()
        if any(event[name] for name in AMOUNTS)
        for number, line in enumerate(event["fareLines"] or (), 1)
    ]
    rows = house.rows("SELECT trip_id, line_number, name, amount, currency FROM dwd_fare_lines")
    assert sorted((*row, amount * MINOR_UNITS[code]) for *row, amount, code in rows) == sorted(billed)
    assert +Counter(stored("dwd_fare_lines", "amount")) == +Counter(stored("dwd_trip_events", "fare_amount"))
    kinds = {"minimum", "surge", "rounding", "tax", "meter", "cancellation_fee", "luggage", "correction"}
    assert {name for _, _, name, _ in billed} >= kinds | ({"waiting"} if fare_policy == "metered" else set())
    assert ("quote" in {event["fareSource"] for event in last.values()}) == (fare_policy == "upfront")
    assert all(bench.events(f"{product}-tip")[-1]["tipCents"] for product in PRODUCTS)
