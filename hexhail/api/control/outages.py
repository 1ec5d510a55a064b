"""While no pings get through, every driver seems silent. This tells whose silence may have that cause."""

_LOOK_LASTS_MS = 3000
"""If a look at the topics takes longer, Kafka was away."""
_NOTICED_WITHIN_MS = 8000


class PingOutages:
    def __init__(self) -> None:
        self._flowed_at: int | None = None
        """The last look that found the pings flowing."""
        self._is_stalled = False
        self._ended: tuple[int, int] | None = None
        """When the last outage began and ended."""

    def note_look(self, is_stalled: bool, now_ms: int) -> None:
        if not is_stalled:
            if self._is_stalled or (self._flowed_at is not None and self._is_out(now_ms)):
                self._ended = self._began_at(), now_ms
            self._flowed_at = now_ms
        self._is_stalled = is_stalled

    def explain(self, ping_at: int, ttl_ms: int, now_ms: int) -> bool:
        """Whether the driver was heard until an outage began, and has not had a TTL since it ended.

        A `ping_at` of 0 is unknown.
        """
        outages = [self._ended, (self._began_at(), now_ms) if self._is_out(now_ms) else None]
        return any(
            ping_at >= began - ttl_ms and now_ms < ended + ttl_ms for began, ended in filter(None, outages)
        )

    def _is_out(self, now_ms: int) -> bool:
        return self._is_stalled or self._flowed_at is None or now_ms - self._flowed_at > _LOOK_LASTS_MS

    def _began_at(self) -> int:
        """An outage that was there at the first look may have begun at any time."""
        return 0 if self._flowed_at is None else self._flowed_at - _NOTICED_WITHIN_MS
