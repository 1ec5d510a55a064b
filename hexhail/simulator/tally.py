"""What became of a run's requests."""

from collections import Counter
from dataclasses import dataclass, field

from hexhail.percentile import percentile


@dataclass
class Tally:
    requests: int = 0
    completed: int = 0
    rerouted: int = 0
    cancelled: Counter[str] = field(default_factory=Counter)
    unmatched: Counter[str] = field(default_factory=Counter)
    setbacks: Counter[str] = field(default_factory=Counter)
    """Each sent a ride back to searching."""
    unanswered: int = 0
    pickup_m: list[float] = field(default_factory=list)
    latency_ms: list[float] = field(default_factory=list)
    """From sending a request to reading its first match."""

    def lines(self) -> list[str]:
        matched = len(self.latency_ms)
        rows = {
            "Requests": f"{self.requests:,}",
            "Matched": f"{matched:,} ({matched / max(1, self.requests):.2%})",
            "Unmatched": _by_reason(self.unmatched),
            "Unanswered": f"{self.unanswered:,}",
            "Completed": f"{self.completed:,}",
            "Cancelled": _by_reason(self.cancelled),
        }
        if self.setbacks:
            rows["Searched again"] = _by_reason(self.setbacks)
        if metres := self.pickup_m:
            rows["Pickup distance"] = (
                f"mean {sum(metres) / len(metres):,.0f} m, "
                f"p50 {percentile(metres, 0.5):,.0f} m, p99 {percentile(metres, 0.99):,.0f} m"
            )
        if millis := self.latency_ms:
            rows["Request to match"] = (
                f"p50 {percentile(millis, 0.5):,.0f} ms, p99 {percentile(millis, 0.99):,.0f} ms"
            )
        return [f"{name + ':':<18}{value}" for name, value in rows.items()]


def _by_reason(counts: Counter[str]) -> str:
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in counts.most_common())
    return f"{counts.total():,} ({reasons})" if counts else "0"
