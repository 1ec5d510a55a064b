"""The policies that `roads compare` plays."""

from typing import NamedTuple

BASELINE = "straight"
UNTUNED = "untuned"
TUNING = ("max_pickup_m", "max_candidates", "batch_priority")
"""Settings that also change the baseline. If one is set, UNTUNED is played with the defaults."""
FEATURES: dict[str, tuple[object, object]] = {
    "batch_window_ms": (0, 5000),
    "chain_within_s": (0, 120),
    "reposition": (False, True),
}
"""For each setting: the value that turns it off, and the value that turns it on if the user has not."""


class Policy(NamedTuple):
    title: str
    by_road: bool
    features: tuple[str, ...] = ()
    shares: bool = False

    @property
    def without(self) -> dict[str, object]:
        return {name: off for name, (off, _) in FEATURES.items() if name not in self.features}


POLICIES = {
    UNTUNED: Policy("straight line, untuned", by_road=False),
    BASELINE: Policy("straight line", by_road=False),
    "road": Policy("road ETA", by_road=True),
    "batched": Policy("batched road ETA", True, ("batch_window_ms",)),
    "chained": Policy("+ chained rides", True, ("batch_window_ms", "chain_within_s")),
    "repositioned": Policy("+ repositioning", True, ("batch_window_ms", "reposition")),
    "both": Policy("+ both", True, tuple(FEATURES)),
    "shared": Policy("shared, by road ETA", True, shares=True),
    "pooled": Policy("+ batches, repositioning", True, ("batch_window_ms", "reposition"), shares=True),
}
