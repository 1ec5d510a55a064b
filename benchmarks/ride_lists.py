"""The operators' lists, as the stored rides grow."""

import time
from collections.abc import Iterator
from statistics import median
from urllib.error import HTTPError
from urllib.request import urlopen

import orjson

from harness.rig import Rig, wait_for
from processors.schema.records import Outgoing
from processors.schema.topics import RIDE_EVENTS
from topology.clock import now_ms
from topology.kafka.sender import Sender

_PATHS = (
    "rides",
    "rides?status=unmatched&city=city-3",
    "rides?status=scheduled,arrived",
    "rides?city=city-without-rides",
    "rides?since=1&until=1000000000000",
    "map/attention",
    "map/attention?city=city-3",
    "map/find?id=rider-7",
    "map/snapshot?south=0&west=0&north=9&east=9",
)
_STATUSES = ["completed"] * 17 + ["cancelled"] * 2 + ["unmatched"]
_APART_MS = 100


def _ended_ride(number: int, at: int) -> Outgoing:
    status = _STATUSES[number % len(_STATUSES)]
    event: dict[str, object] = {"rideId": f"ride-{number}", "city": f"city-{number % 7}"}
    event |= {"type": status, "status": status, "product": "standard", "h3Key": "0", "currency": "USD"}
    event |= {"riderId": f"rider-{number % 200_003}", "driverId": None}
    figures = {"sequence": 1, "searches": 1, "matchNumber": 0, "h3Cell": 0, "latitude": 1, "longitude": 2}
    times = dict.fromkeys(("at", "requestedAt", "receivedAt", "endedAt"), at)
    return Outgoing(RIDE_EVENTS, b"ride-%d" % number, orjson.dumps(event | figures | times))


def _took_ms(url: str) -> float | None:
    """None while there is no such ride, or the API catches up."""
    began = time.monotonic()
    try:
        with urlopen(url, timeout=30) as answer:
            answer.read()
    except HTTPError as error:
        if error.code in (404, 503):
            return None
        raise
    return (time.monotonic() - began) * 1000


def lists(rig: Rig, sizes: tuple[int, int]) -> Iterator[str]:
    """The median of 21 calls. Rides came ten a second, up to now."""
    (api,), sender, now, stored = rig.start("api"), Sender(rig.settings), now_ms(), 0
    took_ms: dict[str, list[float]] = {path: [] for path in _PATHS}
    for size in sizes:
        sender.send(_ended_ride(number, now - number * _APART_MS) for number in range(stored, size))
        sender.flush(120)
        for number in range(size - 200, stored := size):
            url = f"{api.settings.api_url}rides/ride-{number}"
            wait_for(lambda url=url: _took_ms(url), "the rides", 900, 0.5)  # type: ignore[misc]
        for path, took in took_ms.items():
            took.append(median(_took_ms(api.settings.api_url + path) or float("inf") for _ in range(21)))
    yield f"milliseconds with {sizes[0]:,} and with {sizes[1]:,} rides"
    yield from (f"{few:6.1f} {many:6.1f}  /{path}" for path, (few, many) in took_ms.items())
