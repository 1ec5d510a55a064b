import random
from types import SimpleNamespace

import pytest

from topology.runners.dispatcher import budget as module
from topology.runners.dispatcher.budget import Budget


@pytest.mark.parametrize(
    ("took_s", "used", "factor"), [(0.1, 1, 2), (0.1, 0.5, 1), (1.5, 1, 1), (2.5, 0.5, 0.5)]
)
def test_budget_follows_how_long_commits_take(monkeypatch, took_s, used, factor):
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=iter([0, took_s]).__next__))
    budget = Budget(transaction_timeout_s=8)
    before = budget.bytes

    with budget.spending(int(before * used), 1):
        pass

    assert budget.bytes == before * factor


def test_failed_commits_shrink_the_budget_but_never_to_nothing():
    budget, sizes = Budget(transaction_timeout_s=8), []
    for _ in range(20):
        sizes.append(budget.bytes)
        with pytest.raises(TimeoutError), budget.spending(budget.bytes, 1):
            raise TimeoutError

    assert sizes[1] == sizes[0] / 2
    assert sizes[-1] == sizes[-2] > 0


def test_a_distant_broker_does_not_keep_the_budget_small(monkeypatch):
    clock = SimpleNamespace(now_s=0)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    budget = Budget(transaction_timeout_s=8)

    for _ in range(30):
        with budget.spending(budget.bytes, 1):
            took_s = 3 + budget.bytes / 2**20
            clock.now_s += took_s

    assert budget.bytes >= 512 << 10
    assert took_s < 5


@pytest.mark.parametrize("seed", range(5))
def test_the_round_trips_of_many_partitions_are_not_taken_for_size(monkeypatch, seed):
    clock, chance = SimpleNamespace(now_s=0), random.Random(seed)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    budget, sizes = Budget(transaction_timeout_s=5), []

    for _ in range(60):
        weight = 300 if chance.random() < 0.1 else budget.bytes
        partitions = min(50, weight // 1000 + 1)
        with budget.spending(weight, partitions):
            clock.now_s += 0.2 * (4 + partitions / 5) * chance.uniform(0.9, 1.1) + weight / 10e6
        sizes.append(budget.bytes)

    assert min(sizes[20:]) >= 512 << 10
