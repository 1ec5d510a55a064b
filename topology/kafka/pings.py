"""Reads a topic of pings, of which only the last TTL is of any use."""

from collections import Counter
from collections.abc import Callable, Iterable

from processors.kernel import RecordBlock
from processors.rules import to_ms
from topology.clock import Pace, now_ms
from topology.kafka.admin import Admin
from topology.kafka.fetcher import Fetcher
from topology.kafka.offsets import Span, span_since
from topology.kafka.skipping import StaleSkipper
from topology.settings import Settings


class PingFetcher(Fetcher):
    """A fetcher that skips a stale backlog, and counts that as `skipped_pings`."""

    def __init__(
        self, settings: Settings, name: str, pace: Pace, wake: Callable[[], object], counts: Counter[str]
    ) -> None:
        super().__init__(settings, name, pace, wake)
        self._ttl_ms = to_ms(settings.driver_ttl_s)
        self._skipper = StaleSkipper(settings, counts)
        self.last_time_ms: int | None = None
        """The time of the last record that the last `take` read, even if it dropped that record."""

    def last_ttl(self, admin: Admin, partitions: Iterable[int]) -> Span:
        """The span of the last TTL of pings, to pass to `follow`. Blocks while it asks the brokers."""
        return span_since(admin, [(self.topic, each) for each in partitions], now_ms() - self._ttl_ms)

    def take(self, most: int) -> RecordBlock:
        """Before it skips, this may wait a second or two for the broker."""
        blocks = self._take_blocks(most)
        self.last_time_ms = blocks[-1].last_time_ms if blocks else None
        return RecordBlock.join(self._skipper.sift(blocks, self))
