"""Child processes that do not outlive their parent."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1

Child = subprocess.Popen[bytes]


def spawn(command: Sequence[str], **options: Any) -> Child:
    """Starts a child in its own session. Ctrl-C then reaches only the parent, which stops it in order."""
    if sys.platform == "linux":
        # Covers `kill -9` of the parent too.
        prctl = ctypes.CDLL(None).prctl
        options["preexec_fn"] = lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)


def stop(children: Iterable[Child], patience_s: float) -> None:
    """Sends SIGTERM, and kills the children that take too long. A second Ctrl-C kills them all at once."""
    children = list(children)
    deadline = time.monotonic() + patience_s
    try:
        for child in children:
            child.terminate()
        for child in children:
            child.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        pass
    finally:
        for child in children:
            child.kill()
            child.wait()


def interrupt_on_signals() -> None:
    """Makes SIGTERM and a closed terminal unwind the stack as Ctrl-C does."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)


def noting_ctrl_c() -> Callable[[], bool]:
    """Returns a function that says whether Ctrl-C has been pressed. Only a second Ctrl-C interrupts."""
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))
    return lambda: signal.getsignal(signal.SIGINT) is signal.default_int_handler
