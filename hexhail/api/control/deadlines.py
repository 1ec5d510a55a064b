"""From when, and until when, the dispatcher takes an operator's actions on a ride."""

from hexhail.api.backend import Backend
from hexhail.readmodels.rides import Record
from processors.rules import to_ms


def deadlines_of(backend: Backend, ride: Record) -> Record:
    """By the present settings. A ride keeps the `no_show_wait_s` that it opened with."""
    policy, no_show_at, correctable_until = backend.follower.policy(), None, None
    # The ride of an erased rider has no pickup.
    if ride["status"] == "arrived" and ride["latitude"] is not None:
        wait_s = policy.city_at((ride["latitude"], ride["longitude"])).rules.no_show_wait_s
        no_show_at = max(ride.get("arrivedAt") or 0, ride["pickupAt"] or 0) + to_ms(wait_s)
    if ended_at := ride.get("endedAt"):
        correctable_until = ended_at + to_ms(policy.rules.dedupe_window_s)
    return {"noShowAt": no_show_at, "correctableUntil": correctable_until}
