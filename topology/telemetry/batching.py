"""How well a stage's producers batch."""

from collections import Counter
from typing import Any

import orjson


class Batching:
    """Totals by topic, over all the producers that the stage has had."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self.batches: Counter[str] = Counter()
        self.records: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()

    def count(self, topic: str, records: int, payload_bytes: int) -> None:
        """Counts one batch of a `Sender`."""
        self.batches[topic] += 1
        self.records[topic] += records
        self.bytes[topic] += payload_bytes

    def producer_config(self) -> dict[str, Any]:
        """For one librdkafka producer, which must be polled even when idle, or its reports pile up."""
        bytes_before: Counter[str] = Counter()

        def on_statistics(report: str) -> None:
            for topic, of_topic in orjson.loads(report)["topics"].items():
                # The batch figures cover one interval, and the bytes the producer's whole life.
                self.batches[topic] += of_topic["batchcnt"]["cnt"]
                self.records[topic] += of_topic["batchcnt"]["sum"]
                sent = sum(partition["txbytes"] for partition in of_topic["partitions"].values())
                self.bytes[topic] += max(0, sent - bytes_before[topic])
                bytes_before[topic] = sent

        return {"statistics.interval.ms": 1000, "stats_cb": on_statistics} if self._enabled else {}
