"""A whole tariff on the real broker: published, announced, quoted and charged."""

import pytest

from tests.hexhail.api.served.service import Api, at
from tests.system import ROOT

TOKYO = 35.68, 139.77
NOTICE = "The base fare of cities.tokyo.tariffs.default is 500 JPY: JPY has no decimals."


@pytest.mark.slow
def test_a_published_tariff_in_yen_is_announced_and_its_quotes_lines_bind(new_system):
    system = new_system(partitions=1, fare_policy="upfront", api_timeout_s=30)
    applied = system.command("policy", "apply", "--config", ROOT / "examples/yen-at-night/hexhail.toml")
    trip = {"dropoffLatitude": 35.7, "dropoffLongitude": 139.8}
    with Api(system) as api:
        system.start()
        api.await_ready()
        system.ping("d", TOKYO)
        quote = api.await_json("/quote", lambda quote: quote["etaS"] == 0, **at(TOKYO, **trip))
    system.request("r", TOKYO, quoteId=quote["quoteId"], **trip)
    system.match("r")
    system.act("r", "start", driverId="d")
    system.act("r", "complete", driverId="d")

    completed = system.event("r", "completed")

    assert NOTICE in applied.stdout
    assert sum(NOTICE in line for line in system.log) == 1
    assert [line["name"] for line in quote["quotedFareLines"][:2]] == ["base", "meter"]
    assert sum(line["cents"] for line in quote["quotedFareLines"]) == quote["quotedFareCents"]
    assert (completed["fareLines"], completed["currency"]) == (quote["quotedFareLines"], "JPY")
