"""Keeps one process of each stage running."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Self

from hexhail.local.children import spawn, stop
from topology.errors import HexhailError
from topology.graph import STAGES
from topology.settings import Settings

log = logging.getLogger("hexhail")

API = "api"
_MOST_FAILED_STARTS = 3


class StageProcess:
    """`hexhail run STAGE` or `hexhail api` as a child, whose log lines go to `on_line`."""

    def __init__(
        self, stage: str, settings: Settings, on_line: Callable[[str], object], python: str = sys.executable
    ) -> None:
        self.stage = stage
        self.ready = threading.Event()
        self.process = spawn(
            [python, "-P", "-m", "hexhail", *([API] if stage == API else ["run", stage])],
            env=settings.to_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.reader = threading.Thread(target=self._read, args=(on_line,), daemon=True)
        self.reader.start()

    def _read(self, on_line: Callable[[str], object]) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as output:
            for raw in output:
                line = raw.decode(errors="replace")
                # Hide this line. Whoever waits for the word "ready" wants all the stages to be ready.
                if "ready: " in line and f"hexhail.{self.stage}" in line:
                    self.ready.set()
                else:
                    on_line(line)


def _own_port(settings: Settings, number: int) -> Settings:
    if settings.metrics_port is None:
        return settings
    port = settings.metrics_port + number
    # The port after the three stages' is a common choice for the API's metrics.
    if number >= len(STAGES) and port == settings.api_metrics_port:
        port += 1
    return settings.model_copy(update={"metrics_port": port})


class Supervisor:
    def __init__(
        self, settings: Settings, api: Settings | None = None, stages: Sequence[str] = STAGES
    ) -> None:
        self._settings = {stage: _own_port(settings, number) for number, stage in enumerate(stages)}
        if api is not None:
            self._settings[API] = api
        self._children: dict[str, StageProcess] = {}
        self._failed_starts = dict.fromkeys(self._settings, 0)

    def __enter__(self) -> Self:
        try:
            for stage in self._settings:
                self._start(stage)
            while not all(child.ready.is_set() for child in self._children.values()):
                time.sleep(0.05)
                self.check()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        stop((child.process for child in self._children.values()), patience_s=8)

    def check(self) -> None:
        """Restarts a stage that has ended, and raises if one cannot start."""
        for stage, child in self._children.items():
            if (code := child.process.poll()) is None:
                continue
            child.reader.join()
            self._failed_starts[stage] = 0 if child.ready.is_set() else self._failed_starts[stage] + 1
            if self._failed_starts[stage] >= _MOST_FAILED_STARTS:
                raise HexhailError(f"the {stage} cannot start: its own message is above")
            log.warning("the %s ended with status %d: restarting it", stage, code)
            self._start(stage)

    def _start(self, stage: str) -> None:
        child = self._children[stage] = StageProcess(stage, self._settings[stage], sys.stderr.write)
        log.info("started the %s as process %d", stage, child.process.pid)
