"""Runs road queries outside the matcher's loop.

A server is called from threads. A road folder is used from child processes, since OSRM holds the GIL.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    InvalidStateError,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import suppress
from functools import cache, partial
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from typing import Any

from processors.matcher.roads import RoadQuery, RoadTimes
from processors.policy.policy import Policy
from processors.rules import Rules
from topology.clock import Every
from topology.roads.engines import SERVER_CONNECTIONS, Engine, FolderEngine, ServerEngine, is_url
from topology.roads.eta import answer
from topology.settings import Settings

_RESTART_EVERY_S = 5
_GIVE_UP_S = 60
"""A child that is silent for so long is replaced."""
_QUESTIONS_PER_WORKER = 16
_QUESTIONS_PER_CALL = 8
"""How many questions go to a child in one call. The call itself costs more than one question."""

_Question = tuple[RoadQuery, Future[RoadTimes]]
_engine_of = cache(FolderEngine)


def _answer_all(engine: Engine, queries: list[RoadQuery]) -> list[RoadTimes | Exception]:
    answers: list[RoadTimes | Exception] = []
    for query in queries:
        try:
            answers.append(answer(engine, query))
        except Exception as error:
            answers.append(error)
    return answers


def _answer_in_child(folder: Path, queries: list[RoadQuery]) -> list[RoadTimes | Exception]:
    engine = _engine_of(folder)
    engine.follow()
    return _answer_all(engine, queries)


def _start_child() -> None:
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


class _Spawner(SpawnContext):
    """Remembers the children that it starts, so that closing one pool kills no other pool's children."""

    def __init__(self) -> None:
        self.children: list[SpawnProcess] = []

    def Process(self, *arguments: Any, **options: Any) -> SpawnProcess:  # type: ignore[override]
        self.children.append(SpawnProcess(*arguments, **options))
        return self.children[-1]


class RoadPool:
    def __init__(self, settings: Settings, on_answer: Callable[[], object], waits: bool = True) -> None:
        """If `waits` is set, loads the roads now, and raises `HexhailError` for a bad folder.

        `on_answer` may be called from any thread.
        """
        assert settings.roads is not None
        self._on_answer = on_answer
        self._timeout_s = settings.roads_timeout_ms / 1000
        self._restart_due = Every(_RESTART_EVERY_S)
        self._spawner = _Spawner()
        self._unsent: list[_Question] = []
        self._new_executor: Callable[[], Executor]
        if is_url(settings.roads):
            self.capacity, self._per_call = SERVER_CONNECTIONS, 1
            self._work = partial(_answer_all, ServerEngine(settings.roads, self._timeout_s))
            self._new_executor = partial(ThreadPoolExecutor, SERVER_CONNECTIONS, "roads")
        else:
            self.capacity = _QUESTIONS_PER_WORKER * settings.roads_workers
            self._per_call = _QUESTIONS_PER_CALL
            self._work = partial(_answer_in_child, Path(settings.roads))
            self._new_executor = partial(
                ProcessPoolExecutor, settings.roads_workers, self._spawner, _start_child
            )
        self._start()
        try:
            for loading in [self._call([]) for _ in range(settings.roads_workers)]:
                if waits:
                    loading.result()
        except BaseException:
            self.close()
            raise

    def ask(self, query: RoadQuery) -> Future[RoadTimes]:
        """Queues the query for the next `send`."""
        self._unsent.append((query, future := Future[RoadTimes]()))
        return future

    def send(self) -> None:
        while questions := self._unsent[: self._per_call]:
            del self._unsent[: self._per_call]
            self._call(questions)

    def _call(self, questions: list[_Question]) -> Future[Any]:
        now = time.monotonic()
        if not self._outstanding:
            self._heard_at = now
        try:
            if now - self._heard_at > _GIVE_UP_S:
                raise BrokenExecutor("the router has been silent for a minute")
            if now - self._heard_at > self._timeout_s:
                raise TimeoutError
            call = self._executor.submit(self._work, [query for query, _ in questions])
        except (BrokenExecutor, OSError) as error:
            if not isinstance(error, TimeoutError) and self._restart_due():
                self.close()
                self._start()
            call = Future()
            call.set_exception(error)
        else:
            self._outstanding.add(call)
            call.add_done_callback(self._on_done)
        futures = [future for _, future in questions]
        call.add_done_callback(partial(self._hand_out, futures))
        if futures:
            # Searches are given up oldest first, so the whole call is useless once its last is cancelled.
            futures[-1].add_done_callback(lambda last: last.cancelled() and call.cancel())
        return call

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
        # Kill the children, since an orderly shutdown would wait for one that is stuck.
        while self._spawner.children:
            if (child := self._spawner.children.pop()).is_alive():
                child.kill()

    def _start(self) -> None:
        self._executor = self._new_executor()
        self._outstanding: set[Future[Any]] = set()
        self._heard_at = 0.0

    def _on_done(self, call: Future[Any]) -> None:
        self._outstanding.discard(call)
        if not call.cancelled():
            self._heard_at = time.monotonic()

    def _hand_out(self, futures: list[Future[RoadTimes]], call: Future[Any]) -> None:
        failure = TimeoutError() if call.cancelled() else call.exception()
        for future, each in zip(futures, [failure] * len(futures) if failure else call.result(), strict=True):
            with suppress(InvalidStateError):
                if isinstance(each, BaseException):
                    future.set_exception(each)
                else:
                    future.set_result(each)
        self._on_answer()


class RoadPools:
    """One pool for each road folder or server that a city names.

    The roads in the settings must load at the start. Roads that only a published policy names may be missing
    on this host, and that must not stop the other cities.
    """

    def __init__(self, settings: Settings, policy: Policy, on_answer: Callable[[], object]) -> None:
        self._settings, self._on_answer = settings, on_answer
        self._pools: dict[tuple[str, int], RoadPool] = {}
        own = {settings.roads, *(city.roads for city in settings.cities.values())}
        for locality in policy.localities.values():
            self.of(locality.rules, waits=locality.rules.roads in own)

    def of(self, rules: Rules, waits: bool = False) -> RoadPool | None:
        if not rules.roads:
            return None
        if (key := (rules.roads, rules.roads_timeout_ms)) not in self._pools:
            own = self._settings.model_copy(update={"roads": key[0], "roads_timeout_ms": key[1]})
            self._pools[key] = RoadPool(own, self._on_answer, waits)
        return self._pools[key]

    def send(self) -> None:
        for pool in self._pools.values():
            pool.send()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
