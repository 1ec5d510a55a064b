from itertools import permutations

import pytest

from processors.pricing.statuses import read_statuses, with_mark
from processors.schema.marks import StatusMark

BEFORE_THE_CLOCK_WAS_PUT_BACK = StatusMark(49_400, 0, "AVAILABLE", 60_000)
BOARDED = StatusMark(51_000, 0, "ON_TRIP")


@pytest.mark.parametrize("order", list(permutations([BEFORE_THE_CLOCK_WAS_PUT_BACK, BOARDED])))
def test_an_earlier_ping_from_a_fast_clock_ends_no_trip_in_whichever_order_it_is_reported(order):
    marks = []
    for mark in order:
        marks = with_mark(marks, mark)

    assert read_statuses(marks) == (BOARDED, None, None)
