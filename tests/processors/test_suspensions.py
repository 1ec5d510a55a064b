"""A suspended driver finishes the ride in hand, and gets no other."""

import pytest

from partitioners.cells import point_at
from processors.schema.commands import SetSuspension
from processors.schema.drivers import Suspension
from tests.processors.company import HERE, Company
from tests.processors.dispatcher.bench import Bench
from tests.processors.test_zones import airport, both_modes, served, told


@both_modes
def test_a_search_passes_over_a_suspended_driver_until_they_are_reinstated(mode):
    company = Company(mode=mode)
    company.park("near")
    company.park("far", point_at(HERE, 0, 500))
    company.suspend("near")

    assert company.request("first")["driverId"] == "far"
    assert company.request("second")["driverId"] is None

    company.suspend("near", "Reinstate")
    company.wait(4)
    assert company.ride("second")["driverId"] == "near"


def test_the_ride_in_hand_goes_on_and_no_other_follows():
    company = Company()
    company.park("d")
    company.request("in hand")
    company.suspend("d")
    company.request("next")

    assert [company.act("in hand", verb)["type"] for verb in ("start", "complete")] == [
        "started",
        "completed",
    ]
    company.wait(200)
    assert company.story("next") == ["requested", "unmatched:no_driver"]


def test_an_operator_cannot_assign_one_even_who_never_pinged():
    company = Company()
    company.suspend("d")
    company.request("r")

    assert company.act("r", "assign", operatorId="ops", driverId="d")["reason"] == "driver_suspended"


def test_the_place_in_a_queue_is_lost_and_a_reinstated_driver_joins_at_the_back():
    company = airport("a", "b", "c")
    company.suspend("a")
    company.wait(30)
    assert served(company, 1) == ["b"]

    company.suspend("a", "reinstate")
    company.wait(30)

    assert served(company, 2) == ["c", "a"]
    assert told(company, "a")[:3] == [("entered", None), ("left", "suspended"), ("entered", None)]


def test_one_suspended_during_a_ride_from_the_queue_does_not_get_the_place_back():
    company = airport("a", "b")
    company.request("r")
    company.suspend("a")
    company.cancel("r")

    assert served(company, 2) == ["b", None]


def test_an_older_word_that_is_read_again_changes_nothing():
    bench = Bench()

    def say(is_on, at):
        bench.send(SetSuspension("d", Suspension(is_on, "ops", f"a{at}", at)))
        return bench.driver("d")

    say(False, 1)
    suspended = say(True, 2)

    assert suspended.is_suspended
    assert say(False, 1) == say(True, 2) == suspended


@pytest.mark.parametrize("missing", ["operatorId", "driverId"])
def test_one_that_lacks_an_id_is_a_dead_letter_that_names_it(missing):
    company = Company()
    company.suspend("d", **{missing: None})

    (reason,) = company.dead_letters()
    assert missing in reason
