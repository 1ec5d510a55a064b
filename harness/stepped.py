"""Runs `hexhail` with a wall clock that is off by the nanoseconds in a file. The monotonic one stays."""

import runpy
import sys
import time
from pathlib import Path
from typing import Any

import confluent_kafka

_TIMESTAMP = 6
"""The place of that argument of `produce`."""


def _run(offset_file: Path) -> None:
    true_ns = time.time_ns

    def stepped_ns() -> int:
        return true_ns() + int(offset_file.read_text())

    class Producer(confluent_kafka.Producer):
        """Dates a record by this host's clock, as librdkafka does by the real one."""

        def produce(self, *arguments: Any, **named: Any) -> None:
            given, time_ms = [*arguments], stepped_ns() // 1_000_000
            if len(given) > _TIMESTAMP:
                given[_TIMESTAMP] = given[_TIMESTAMP] or time_ms
            else:
                named["timestamp"] = named.get("timestamp") or time_ms
            super().produce(*given, **named)

    time.time_ns, time.time = stepped_ns, lambda: stepped_ns() / 1e9
    confluent_kafka.Producer = Producer  # type: ignore[misc]
    runpy.run_module("hexhail", run_name="__main__")


if __name__ == "__main__":
    _run(Path(sys.argv.pop(1)))
