"""When a trip is near enough to its end for a next ride, and when it has overrun."""

from partitioners.cells import distance_m
from processors.dispatcher.ride import Ride
from processors.rules import Rules, to_ms
from processors.schema.commands import TripEnd

_LEAST_SLACK_MS, _MOST_SLACK_MS = 1000, 30_000
_PACES_S_PER_M = 0.03, 0.6
"""120 and 6 km/h. A trip that ends near its start says little of its pace."""
_ROUND_TRIP_M = 50
"""A drop-off this near the pickup does not say when the car will be back."""


def end_of(ride: Ride, rules: Rules) -> TripEnd | None:
    """None unless its driver may be given a next ride."""
    if not rules.chain_within_s or (dropoff := ride.request.dropoff) is None:
        return None
    if (trip_m := distance_m(ride.request.pickup, dropoff)) < _ROUND_TRIP_M:
        return None
    pace = rules.seconds_per_m
    if ride.trip and ride.driver and ride.driver.eta_source == "road":
        fastest, slowest = _PACES_S_PER_M
        pace = min(max(ride.trip[1] / trip_m, fastest), slowest)
    return TripEnd(dropoff, rules.chain_within_s / pace, pace)


def slack_ms(rules: Rules) -> int:
    """How late a trip may be before its next ride looks for a sooner driver, and how often that looks."""
    return min(max(to_ms(rules.chain_within_s / 4), _LEAST_SLACK_MS), _MOST_SLACK_MS)
