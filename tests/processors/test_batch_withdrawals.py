"""A ride that stops searching while it waits in a batch."""

import pytest

from tests.processors.company import Company


def wait_s(company, ride):
    company.wait(15)
    match = company.ride(ride)
    assert (match["type"], match["driverId"]) == ("matched", "only")
    return (match["at"] - match["receivedAt"]) / 1000


@pytest.mark.parametrize("actor", [{"riderId": "rider-a"}, {"operatorId": "ops"}])
def test_a_cancelled_ride_leaves_its_batch(actor):
    company = Company(batch_window_ms=6000)
    company.park("only")
    company.request("a")
    company.act("a", "cancel", **actor)
    company.request("b")

    assert wait_s(company, "b") <= 6


def test_a_refused_ride_leaves_its_batch():
    company = Company(batch_window_ms=6000)
    company.park("only")
    company.request("a", quoteId="forged")
    company.request("b")

    assert company.ride("a")["reason"] == "invalid_quote"
    assert wait_s(company, "b") <= 6
