import pytest

from hexhail.api.control.outages import PingOutages

TTL_MS = 15_000


def looked(*spans):
    """Each span is whether the gate was stalled, and the seconds at which the map looked."""
    outages = PingOutages()
    for is_stalled, seconds in spans:
        for second in seconds:
            outages.note_look(is_stalled, second * 1000)
    return outages


def test_with_no_outage_nothing_explains_a_silence():
    outages = looked((False, range(100, 131)))

    assert not outages.explain(110_000, TTL_MS, 130_000)
    assert not outages.explain(0, TTL_MS, 130_000)


@pytest.mark.parametrize("looks", [range(101, 160), ()], ids=["the gate is down", "Kafka is away"])
def test_an_outage_explains_a_silence_that_began_with_it_for_one_ttl_more(looks):
    before = (False, [100]), (True, looks)

    assert looked(*before).explain(99_000, TTL_MS, 159_000)
    assert looked(*before, (False, range(160, 175))).explain(99_000, TTL_MS, 174_000)
    assert not looked(*before, (False, range(160, 176))).explain(99_000, TTL_MS, 175_000)
    assert not looked(*before).explain(60_000, TTL_MS, 159_000)


def test_an_outage_that_the_first_look_finds_explains_any_silence():
    assert looked((True, [100]), (False, [101])).explain(0, TTL_MS, 101_000)
