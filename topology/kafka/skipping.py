"""Jumps over a backlog of pings that are too old to match."""

import math
from collections import Counter

from processors.kernel import RecordBlock, received_ms
from processors.rules import to_ms
from processors.schema.records import Incoming
from topology.clock import now_ms
from topology.kafka.brokers import UnreachableError
from topology.kafka.clients import log
from topology.kafka.fetcher import Fetcher
from topology.settings import Settings

FEWEST_SKIPPED = 10_000
"""A partition with fewer stale pings is read, which takes a moment. They may still move a trip."""
_LOOK_EVERY_MS = 1000
_LOOKUP_TIMEOUT_S = 1


class StaleSkipper:
    def __init__(self, settings: Settings, counts: Counter[str]) -> None:
        self._ttl_ms = to_ms(settings.driver_ttl_s)
        self._counts = counts
        self._look_at: dict[int, int] = {}
        self._skipped_at: dict[int, int] = {}
        self._wading: dict[int, int] = {}
        """For each partition where no jump is possible, the offset up to which stale pings are dropped."""

    def sift(self, blocks: list[RecordBlock], fetcher: Fetcher) -> list[RecordBlock]:
        """Call with the blocks of each take, and use what it returns. A block is from one partition."""
        now = now_ms()
        since_ms = now - self._ttl_ms
        for block in blocks:
            is_stale = received_ms(block.last_time_ms or 0, since_ms) < since_ms
            if is_stale and not self._jump_after(block[-1], fetcher, now):
                break
        return [self._wade(block, since_ms) for block in blocks] if self._wading else blocks

    def _wade(self, block: RecordBlock, since_ms: int) -> RecordBlock:
        first = block[0]
        if first.offset >= self._wading.get(first.partition, 0):
            self._wading.pop(first.partition, None)
            return block
        kept = block.since(since_ms)
        self._counts["skipped_pings"] += len(block) - len(kept)
        return kept

    def _jump_after(self, last: Incoming, fetcher: Fetcher, now: int) -> bool:
        """Jumps if that is worth it. Returns False if the broker failed, so that it is asked no more now."""
        partition, unread = last.partition, fetcher.unread(last.partition)
        if len(unread) <= FEWEST_SKIPPED or now < self._look_at.get(partition, 0):
            return True
        # A stage that cannot keep up would otherwise stay one TTL behind, where every ping is useless.
        losing = now - self._skipped_at.get(partition, -math.inf) < 4 * self._ttl_ms
        try:
            target = self._first_since(fetcher, last, now - self._ttl_ms)
            if target - unread.start <= FEWEST_SKIPPED:
                return True
            if losing:
                target = max(target, self._first_since(fetcher, last, now - self._ttl_ms // 3))
        except (UnreachableError, TimeoutError) as error:
            log.warning("cannot skip old pings, so reading them: %s", str(error) or "no answer in time")
            return False
        finally:
            self._look_at[partition] = now_ms() + _LOOK_EVERY_MS
        fetcher.seek(partition, target)
        self._skipped_at[partition] = now
        self._counts["skipped_pings"] += target - unread.start
        return True

    def _first_since(self, fetcher: Fetcher, last: Incoming, time_ms: int) -> int:
        """The first offset since that time, or else the partition's last record's."""
        end = fetcher.unread(last.partition).stop
        found = fetcher.offset_at(last.partition, time_ms, _LOOKUP_TIMEOUT_S)
        if 0 <= found < last.offset:
            # The lookup found an earlier record that is dated in the future, so no jump is possible.
            self._wading[last.partition] = end
        return found if found >= 0 else end - 1
