"""The ledger, the API's earnings and the warehouse agree to the cent, whatever people do."""

import random
from collections import Counter

import pytest

from hexhail.readmodels.rides import RideReadModel
from processors.schema.events import RIDE_EVENT
from processors.schema.fields import LAST_MS
from processors.schema.tariffs import Tariff
from processors.schema.topics import RIDE_EVENTS
from tests.hexhail.warehouse.house import MIDTOWN, OSLO, House
from tests.processors.dispatcher.bench import Bench

DRIVERS = ["d1", "d2", "d3"]
TARIFFS = {
    "default": Tariff("EUR", 289, 150, 35, cancellation_fee_cents=450, waiting_per_minute_cents=40),
    "xl": Tariff("CZK", 4000, 2873, 600, cancellation_fee_cents=9900),
}
AMOUNTS = ("fareCents", "tipCents", "tollsCents")


def any_history(chance):
    timeouts = {"pickup_timeout_s": 60, "trip_timeout_s": 200, "dedupe_window_s": 900}
    timeouts |= {"no_show_wait_s": 1, "fare_policy": chance.choice(["metered", "upfront"])}
    bench = Bench(mode=chance.choice(["assign", "offer"]), tariffs=TARIFFS, **timeouts)
    for number in range(90):
        ride, (latitude, longitude) = f"r{number % 25}", chance.choice([MIDTOWN, OSLO])
        asked = {"latitude": latitude, "longitude": longitude, "product": chance.choice(["standard", "xl"])}
        dropoff = chance.choice([{}, {"dropoff_latitude": latitude + 0.02, "dropoff_longitude": longitude}])
        bench.propose(ride, driver := chance.choice(DRIVERS), request=bench.request(ride, **asked, **dropoff))
        for _ in range(chance.randint(1, 7)):
            figures = {
                name: chance.randrange(5000) for name in (*AMOUNTS, "tripDistanceM") if chance.random() < 0.4
            }
            step = chance.choice(
                ["accept", "accept", "start", "complete", "complete", "cancel", "ping", "operator", "rider"]
            )
            if step == "ping":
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
    chance = random.Random(seed)
    bench, house, api = any_history(chance), House(tmp_path), RideReadModel(tmp_path / "rides.sqlite")
    values = [record.value for record in bench.topics[RIDE_EVENTS]]
    api.reset()
    for value in values:
        api.add_event(RIDE_EVENT.decode(value), value)
    cuts = sorted(chance.sample(range(len(values)), 2))
    for start, end in zip([0, *cuts], [*cuts, len(values)], strict=True):
        house.ingest(*((RIDE_EVENTS, None, value) for value in values[start:end])).refresh()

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
        query = f"SELECT driver_id, currency, round(sum({amount}) * 100) FROM {table} GROUP BY ALL"
        return {(driver, currency): cents for driver, currency, cents in house.rows(query)}

    of_drivers = {key: cents for key, cents in (+ledger).items() if key[0]}
    assert {currency for _, currency in of_drivers} >= {"EUR", "CZK"}
    fees = sum(event["fareSource"] == "fee" for event in last.values())
    trips = sum(not event["feeCents"] and any(event[name] for name in AMOUNTS) for event in last.values())
    assert fees > 0
    assert house.rows("SELECT sum(trip_count) FROM dws_hourly_stats") == [(trips,)]
    assert stored("dwd_trip_events", "total_amount") == +ledger
    assert stored("ads_driver_incentives", "revenue") == +Counter(earnings) == of_drivers
