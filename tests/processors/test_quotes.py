"""Prices that bind."""

from string import ascii_letters, digits

import pytest

from processors.pricing import fares
from processors.pricing.quote_ids import Subject, redeem, sign
from tests.processors.company import HERE, Company

THERE = 40.8, -73.95
ENDS = {"dropoffLat": THERE[0], "dropoffLon": THERE[1]}
SUBJECT = Subject(HERE, THERE, "standard", "rider-r")


def quoted(company, surge=2.0):
    quote = fares.quote(
        company.cluster.published.policy.at(HERE), "standard", HERE, THERE, surge, None, company.now_ms
    )
    return quote, sign(b"", SUBJECT, quote, company.now_ms + 120_000)


@pytest.mark.parametrize("mode", ["assign", "offer"])
def test_an_upfront_fare_is_the_quote_across_a_change_of_tariff_whatever_the_driver_says(mode):
    company = Company(fare_policy="upfront", mode=mode)
    company.park("d")
    quote, quote_id = quoted(company)
    company.publish(tariffs={"default": {"currency": "EUR", "base_cents": 1}})

    company.request("r", quoteId=quote_id, **ENDS)
    company.act("r", "accept")
    end = company.act("r", "complete", fareCents=99, tipCents=100)
    corrected = company.act("r", "complete", operatorId="o", fareCents=700)

    assert [end[name] for name in ("fareCents", "fareSource", "surge", "currency", "tipCents")] == [
        *(quote.fare_cents, "quote", 2.0, "USD", 100)
    ]
    assert (corrected["fareCents"], corrected["fareSource"]) == (700, "operator")


def test_a_metered_fare_takes_the_quotes_surge_and_tariff():
    company = Company(tariffs={"default": {"currency": "USD", "per_km_cents": 100}})
    company.park("d")
    _, quote_id = quoted(company)
    company.publish()

    company.request("r", quoteId=quote_id, **ENDS)

    assert company.act("r", "complete", tripDistanceM=3000)["fareCents"] == 600


def test_a_quote_binds_a_pre_booking_long_after_it_has_expired():
    company = Company(fare_policy="upfront")
    quote, quote_id = quoted(company)
    company.request("r", quoteId=quote_id, pickupAt=company.now_ms + 86_400_000, **ENDS)
    company.wait(86_000)
    company.park("d")

    assert company.act("r", "complete")["fareCents"] == quote.fare_cents


@pytest.mark.parametrize(
    ("late_s", "change"),
    [
        (121, {}),
        (0, {"riderId": "another"}),
        (0, {"product": "xl"}),
        (0, {"dropoffLat": 40.9}),
        (0, {"lat": 40.759}),
        (0, {"dropoffLat": None, "dropoffLon": None}),
        *((0, {"quoteId": text}) for text in ("x", "čerstvá", "====", "A" * 100)),
    ],
)
def test_one_that_is_late_foreign_or_made_up_sends_no_car(late_s, change):
    company = Company()
    company.park("d", products=["standard", "xl"])
    _, quote_id = quoted(company)
    company.wait(late_s)

    company.request("r", **{"quoteId": quote_id, **ENDS} | change)

    assert company.story("r") == ["requested", "unmatched:invalid_quote"]
    assert company.request("next", **ENDS)["driverId"] == "d"


def test_no_character_can_be_altered_and_no_other_key_reads_it():
    quote, quote_id = quoted(Company())
    altered = {
        quote_id[:at] + other + quote_id[at + 1 :]
        for at in range(len(quote_id))
        for other in ascii_letters + digits + "-_"
    }

    assert [each for each in altered if redeem(b"", SUBJECT, each, 0)] == [quote_id]
    assert (redeem(b"", SUBJECT, quote_id, 0).quote, redeem(b"other", SUBJECT, quote_id, 0)) == (quote, None)
