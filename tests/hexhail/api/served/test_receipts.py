"""Lines, tips and doubtful fares, over HTTP and in the control room."""

import re

import pytest
from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.control_room import (
    MARKUP,
    PHONE,
    axe_findings,
    confirm,
    press,
    ran_markup,
    show,
)
from tests.hexhail.api.served.service import bearer, new_city, refusal


def matched(api, name, product="standard", away_m=0):
    """A trip of about 3 km. The ride's driver and rider are named after it."""
    city = new_city()
    api.park(f"{name}-driver", point_at(city, 0, away_m), products=[product])
    dropoff = dict(zip(("dropoffLatitude", "dropoffLongitude"), point_at(city, 90, 2500), strict=True))
    api.book(name, city, f"{name}-rider", product=product, **dropoff)
    api.await_ride(name, driverId=f"{name}-driver")
    api.act(name, "accept", driverId=f"{name}-driver")


def driven(api, name, product="standard", **receipt):
    matched(api, name, product)
    api.act(name, "start", driverId=f"{name}-driver")
    return api.act(name, "complete", driverId=f"{name}-driver", **receipt)


def needing_attention(api):
    return [ride["rideId"] for ride in api.json("/rides", needsAttention=True)["results"]]


def rows(page):
    expect(page.locator("#receipt table")).to_be_visible()
    return [row.locator("th, td").all_inner_texts() for row in page.locator("#receipt tr").all()]


def test_a_taximeters_lines_reach_the_rider_and_the_earnings(api, keyed):
    lines = [{"name": "meter", "cents": 1300}, {"name": "voucher", "cents": -50}]
    driver, rider = bearer("driver", "lines-driver"), bearer("rider", "lines-rider")
    matched(api, "lines")

    wrong = keyed.post("/rides/lines/complete", json={"fareLines": lines, "fareCents": 1300}, headers=driver)
    done = keyed.post("/rides/lines/complete", json={"fare_lines": lines}, headers=driver).json()

    assert (wrong.status_code, wrong.json()["detail"]) == (
        422,
        "fareCents is 1300, but fareLines add up to 1250",
    )
    assert (done["fareCents"], done["fareLines"], done["fareSource"]) == (1250, lines, "driver")
    assert sum(line["cents"] for line in done["quotedFareLines"]) == done["quotedFareCents"]
    assert keyed.json("/rides/lines", rider)["fareLines"] == lines
    assert keyed.json("/drivers/lines-driver/earnings", driver)["results"][0]["fareLines"] == lines


def test_only_the_rider_tips_and_only_after_the_end(api, keyed):
    driver, rider = bearer("driver", "tipped-driver"), bearer("rider", "tipped-rider")

    def tip(headers, **body):
        return keyed.post("/rides/tipped/tip", json=body, headers=headers)

    matched(api, "tipped")
    assert refusal(tip(rider, tipCents=100)) == (409, "too_early")
    ended = api.act("tipped", "complete", driverId="tipped-driver", fareCents=900)

    assert refusal(tip(rider)) == (422, "invalid")
    assert refusal(tip(driver, tipCents=9000)) == (409, "not_allowed")
    assert refusal(tip(driver, tipCents=9000, riderId="tipped-rider")) == (403, "forbidden")
    assert refusal(tip(bearer("rider", "another"), tipCents=9000)) == (404, "not_found")
    assert tip(rider, tipCents=100).status_code == 200
    tipped = tip(rider, tipCents=250, fareCents=0).json()

    assert (tipped["tipCents"], tipped["fareCents"]) == (250, 900)
    [total] = keyed.json("/drivers/tipped-driver/earnings", driver)["totals"]
    assert (total["fareCents"], total["tipCents"]) == (900, 250)
    with keyed.events("/rides/tipped/events", driver | {"Last-Event-ID": str(ended["sequence"])}) as events:
        assert [event["tipCents"] for _, _, event in events if event["type"] == "adjusted"] == [100, 250]


def test_a_backend_lists_a_doubtful_fare_until_an_operator_has_settled_it(api, keyed):
    assert driven(api, "doubtful", fareCents=99_999_999)["attention"] == "unusual_fare"

    assert "doubtful" in needing_attention(api)
    assert keyed.json("/rides/doubtful", bearer("driver", "doubtful-driver"))["attention"] is None
    assert api.act("doubtful", "tip", riderId="doubtful-rider", tipCents=1)["attention"] == "unusual_fare"

    assert api.act("doubtful", "complete", fareCents=999)["attention"] is None
    assert "doubtful" not in needing_attention(api)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("product", "shown", "refused", "typed"),
    [
        ("jpy", "1,758", ["25.5", "25,00"], {"2500": 2500, "12,345": 12_345}),
        ("iqd", "1.758", ["1,500", "1.2345"], {"2.505": 2505, "2,5": 2500, "1,000.5": 1_000_500}),
        ("standard", None, ["1,500", "1.234", "-1"], {"8.2": 820, " 1,234.56": 123_456}),
    ],
)
def test_amounts_are_shown_and_typed_by_the_currencys_exponent(page, api, product, shown, refused, typed):
    ride = f"in-{product}"
    currency = driven(api, ride, product, tripDistanceM=3210)["currency"]
    show(page, api, ride=ride)
    if shown:
        expect(page.locator("#story-outcome")).to_contain_text(f"The fare is {shown} {currency}.")

    for text, cents in typed.items():
        press(page, "Correct the fare")
        for wrong in refused:
            page.get_by_label("New fare").fill(wrong)
            assert not page.get_by_label("New fare").evaluate("input => input.checkValidity()"), wrong
        page.get_by_label("New fare").fill(text)
        confirm(page, re.compile("The fare is now"))
        api.await_ride(ride, fareCents=cents)
        expect(page.locator("#confirm")).to_be_hidden()


@pytest.mark.slow
def test_the_longest_receipt_fits_a_phone_and_its_names_stay_text(page, api):
    names = [MARKUP, "constructor", "W" * 40, "\u202eright to left", *["tax"] * 16]
    lines = [{"name": name, "cents": 100} for name in names]
    quoted = driven(api, "long", "jpy", fareLines=lines, tollsCents=300, tripDistanceM=3210)[
        "quotedFareCents"
    ]
    api.act("long", "tip", riderId="long-rider", tipCents=200)
    page.set_viewport_size(PHONE)
    show(page, api, ride="long")

    heading, *shown = rows(page)
    assert heading == ["Receipt, in JPY", "Quoted", "Charged"]
    assert shown[:20] == [[name, "", "100"] for name in names]
    assert ["Base fare", "500", ""] in shown
    assert shown[-4:] == [
        ["Fare", f"{quoted:,}", "2,000"],
        ["Tolls", "", "300"],
        ["Tip", "", "200"],
        ["Total", "", "2,500"],
    ]
    expect(page.locator("#receipt")).to_contain_text("3.21 km, as stated")
    expect(page.locator("#story-steps li").last).to_contain_text("The rider tipped 200 JPY.")
    assert page.locator("#panel").evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    assert not ran_markup(page)
    assert axe_findings(page) == []

    press(page, "Correct the fare")
    expect(page.get_by_label("Tip")).to_have_value("200")
    page.get_by_label("New fare").fill("1,900")
    page.get_by_label("Tolls").fill("30")
    confirm(page, re.compile("The fare is now 1,900"))
    corrected = api.await_ride("long", fareCents=1900, tollsCents=30, tipCents=200)
    assert corrected["fareLines"] == [*lines, {"name": "correction", "cents": -100}]


@pytest.mark.slow
def test_an_operator_settles_the_fares_that_need_attention(page, api):
    driven(api, "dear", fareCents=99_999)
    matched(api, "absent", away_m=1500)
    assert (
        api.act("absent", "complete", driverId="absent-driver", tollsCents=50)["attention"]
        == "never_at_pickup"
    )
    show(page, api)
    listed = page.locator("#attention")
    steps = {
        "dear": ("several times what was expected", "Accept the fare", r"stands at 999\.99", 99_999),
        "absent": ("never came near the pickup", "Charge nothing", r"fare is now 0\.00", 0),
    }

    for ride, (why, button, verdict, cents) in steps.items():
        listed.locator("[data-key=fares]").get_by_text(f"{ride}-rider").click()
        expect(page.locator("#card .warning")).to_contain_text(why)
        press(page, button)
        confirm(page, re.compile(verdict))
        expect(page.locator("#story-steps li").last).to_contain_text("The fare was checked.")
        expect(listed).not_to_contain_text(f"{ride}-rider")
        assert not api.await_ride(ride, attention=None, fareCents=cents)["tollsCents"]
