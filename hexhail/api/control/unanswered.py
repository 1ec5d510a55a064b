"""The requests for which the dispatcher has opened no ride."""

from hexhail.api.backend import Backend
from hexhail.api.control.requests import SeenRequest
from hexhail.readmodels.rides import Record
from processors.erasures import erasing_changes
from processors.rules import to_ms
from processors.schema.topics import RIDE_EVENTS

_OVERTAKEN_MS = 2000
"""A request may be opened after one that is this much newer."""
_CATCH_UP_S = 2


async def unanswered(backend: Backend, now_ms: int) -> list[SeenRequest]:
    """Oldest first."""
    window_ms = to_ms(backend.settings.dedupe_window_s)
    since_ms = max(backend.rides.last_received_at() - _OVERTAKEN_MS, now_ms - window_ms)

    def is_answered(request: Record) -> bool:
        """An id is free again once its ride has been over for the window."""
        ride = backend.rides.ride(request["rideId"])
        return ride is not None and request["receivedAt"] - (ride.get("endedAt") or now_ms) <= window_ms

    waiting = [each for each in backend.stage_watch.requests_since(since_ms) if not is_answered(each.request)]
    if waiting and backend.kafka_silent_s < _CATCH_UP_S:
        # It may be this replica that is behind.
        if not await backend.ride_updater.reaches_end(backend.settings.topic(RIDE_EVENTS), _CATCH_UP_S):
            return []
        waiting = [each for each in waiting if not is_answered(each.request)]
    policy, shown = backend.follower.policy(), []
    for request, stage in waiting:
        placed = request | {"city": policy.city_at((request["latitude"], request["longitude"])).city}
        shown.append(SeenRequest(placed | erasing_changes(placed, backend.follower.erased), stage))
    return shown
