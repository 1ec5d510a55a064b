"""Ends a process whose background threads use Kafka."""

import atexit
import os
import sys
from typing import NoReturn


def end_process(code: int) -> NoReturn:
    """Skips the interpreter's teardown, since librdkafka would crash if an answer arrived during it."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
