"""The one background thread of a process whose event loop carries record batches to and from Kafka."""

import asyncio
import atexit
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_THREAD = "kafka-carrier"
_STOP_WAIT_S = 1

_lock = threading.Lock()
_running: asyncio.AbstractEventLoop | None = None

# aiokafka would repeat its warnings at each new connection. `Brokers` reports what goes wrong.
logging.getLogger("aiokafka.conn").addFilter(lambda record: record.threadName != _THREAD)


def start(work: Coroutine[Any, Any, _Result]) -> Future[_Result]:
    """Runs a coroutine on the carrier, until it ends, its future is cancelled or the process ends."""
    return asyncio.run_coroutine_threadsafe(work, _loop())


def call_soon(callback: Callable[[], object]) -> None:
    _loop().call_soon_threadsafe(callback)


def in_thread(name: str, call: Callable[[], _Result]) -> Future[_Result]:
    """Runs a call that may never return in a thread of its own, for which no process waits as it ends."""
    future: Future[_Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future


class _Daemons(ThreadPoolExecutor):
    """Runs lookups of names and tokens. A process would wait for an ordinary pool's threads as it ends."""

    def submit(self, call: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> Future[_Result]:
        return in_thread(f"{_THREAD}-lookup", lambda: call(*args, **kwargs))


def _loop() -> asyncio.AbstractEventLoop:
    global _running
    with _lock:
        if _running is None:
            _running = asyncio.new_event_loop()
            _running.set_default_executor(_Daemons())
            thread = threading.Thread(target=_running.run_forever, name=_THREAD, daemon=True)
            thread.start()
            atexit.register(_stop, _running, thread)
        return _running


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    """Ends all work first, so that connections close and the thread is out of the kernel when Python ends."""

    async def cancel_all() -> None:
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    with suppress(TimeoutError):
        start(cancel_all()).result(_STOP_WAIT_S)
    loop.call_soon_threadsafe(loop.stop)
    thread.join(_STOP_WAIT_S)
