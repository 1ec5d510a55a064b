"""A receipt in `explain`, in the audit and in the API, also from the events of an earlier release."""

import orjson
import pytest

from hexhail.api.rides import event_to_ride
from hexhail.tools.audit.judge import Judge
from hexhail.tools.explain.receipt import receipt
from tests.hexhail.readmodels.test_rides import completed
from tests.hexhail.tools.audit.test_judge import LIMITS


def lines(**cents):
    return [{"name": name, "cents": each} for name, each in cents.items()]


RELEASED = orjson.loads(completed(quotedFareCents=900, fareSource="driver", tripDistanceM=52.4, searches=1))
RIDE = RELEASED | {
    "currency": "JPY",
    "quotedFareLines": lines(base=500, distance=400),
    "fareCents": 1750,
    "fareLines": lines(base=500, distance=1258, rounding=-8),
    "fareSource": "tariff",
    "tipCents": 200,
    "tollsCents": 0,
    "tripDistanceM": 3210,
    "distanceSource": "pings",
}


def test_explain_gives_each_line_in_the_currencys_own_unit():
    assert [*receipt(RIDE)] == [
        "Quote:",
        "  500 JPY  base",
        "  400 JPY  distance",
        "  900 JPY  = quote",
        "Receipt, by the tariff:",
        "    500 JPY  base",
        "  1,258 JPY  distance",
        "     -8 JPY  rounding",
        "  1,750 JPY  = fare",
        "    200 JPY  tip",
        "  1,950 JPY  = total",
        "Distance: 3,210 m, measured from the pings.",
    ]
    assert "  -0.008 KWD  rounding" in receipt(RIDE | {"currency": "KWD"})


def test_explain_says_why_a_ride_has_no_fare():
    [told] = receipt({"currency": "USD", "fareCents": None, "attention": "never_at_pickup"})
    assert "the car never came near the pickup" in told


def test_an_amount_of_an_earlier_release_is_one_line():
    ride = event_to_ride(RELEASED)

    assert (ride["quotedFareLines"], ride["fareLines"]) == (lines(fare=900), lines(fare=100))
    assert (ride["distanceSource"], ride["attention"]) == ("driver", None)
    assert [*receipt(RELEASED)][-3:] == [
        "  1.00 USD  fare",
        "  1.00 USD  = fare",
        "Distance: 52 m, as stated.",
    ]


@pytest.mark.parametrize(
    ("event", "breach"),
    [
        (RIDE, None),
        (RELEASED, None),
        (RIDE | {"fareCents": 1758}, "the fare of ride ride is 1,758 JPY, but its lines add up to 1,750 JPY"),
        (RIDE | {"fareLines": None}, "the fare of ride ride is 1,750 JPY, but its lines add up to nothing"),
        (RIDE | {"quotedFareCents": 9}, "the quote of ride ride is 9 JPY, but its lines add up to 900 JPY"),
        (RIDE | {"fareSource": "quote"}, "ride ride was quoted 900 JPY and charged 1,750 JPY"),
    ],
)
def test_the_audit_adds_up_the_lines(event, breach):
    judge = Judge(LIMITS, since_ms=2000)
    judge.see_event(event)

    assert judge.verdict(2000).breaches == ([("price", breach)] if breach else [])


def test_the_audit_adds_up_the_quote_of_a_match():
    judge = Judge(LIMITS, since_ms=2000)
    judge.see_match(RIDE | {"driverVersion": 1, "quotedFareCents": 9})

    [(_, detail)] = judge.verdict(2000).breaches
    assert detail.endswith("add up to 900 JPY, on matched-rides")
