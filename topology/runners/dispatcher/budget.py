"""How much one transaction may hold, so that it commits in good time however far the broker is."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_FEWEST_BYTES = 16 << 10
_LIGHT_BYTES = 128 << 10
"""A lighter commit's time is nearly all round trips."""
_FIRST_BYTES = 256 << 10
_MOST_BYTES = 8 << 20
_ROUND_TRIPS, _PARTITIONS_PER_ROUND_TRIP = 4, 5
"""librdkafka sends one request for each partition, five at a time, and four more for the transaction."""
_SAFE_SHARE_OF_TIMEOUT = 0.8


class Budget:
    def __init__(self, transaction_timeout_s: float) -> None:
        self.bytes = _FIRST_BYTES
        self._timeout_s = transaction_timeout_s
        self._round_trip_s = 0.0

    @contextmanager
    def spending(self, weight_bytes: int, partitions: int) -> Iterator[None]:
        """Around a commit. One that fails or is slow for its size halves it; a quick, full one doubles it.

        The time of its round trips does not count as slow. No smaller budget would save that, and each
        transaction would do less.
        """
        before, began_at = self.bytes, time.monotonic()
        self.bytes = max(before // 2, _FEWEST_BYTES)
        yield
        took_s, round_trips = (
            time.monotonic() - began_at,
            _ROUND_TRIPS + partitions / _PARTITIONS_PER_ROUND_TRIP,
        )
        if weight_bytes < _LIGHT_BYTES or took_s < round_trips * self._round_trip_s:
            self._round_trip_s = took_s / round_trips
        waited_s = round_trips * self._round_trip_s
        for_size_s, slow_s = took_s - waited_s, max((self._timeout_s - waited_s) / 4, waited_s / 2)
        can_double = took_s + for_size_s < _SAFE_SHARE_OF_TIMEOUT * self._timeout_s
        if for_size_s < slow_s / 2 and can_double and weight_bytes >= before:
            self.bytes = min(before * 2, _MOST_BYTES)
        elif for_size_s < slow_s:
            self.bytes = before
