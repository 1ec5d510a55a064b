"""Log lines, on standard error: text, or one JSON object each."""

import json
import logging
import sys
import threading
from asyncio import CancelledError
from datetime import UTC, datetime
from typing import Any

from topology.errors import HexhailError
from topology.settings import Settings

log = logging.getLogger("hexhail")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def set_up_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_is_not_fausts_echo)
    if settings.log_format == "json":
        handler.setFormatter(JsonFormatter())
        _log_what_python_would_print()
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING, handlers=[handler]
    )
    # Only Hexhail's own: at debug level aiokafka logs whole requests, riders' positions included.
    log.setLevel(settings.log_level.upper())


def _is_not_fausts_echo(record: logging.LogRecord) -> bool:
    """Faust logs the error that ends a matcher with its traceback. The command prints it as one line.

    Faust also logs a crash when it has itself cancelled the agent, in a rebalance or on the way out.
    """
    is_of_faust = "faust" in record.name
    return not (
        is_of_faust and record.exc_info and isinstance(record.exc_info[1], (HexhailError, CancelledError))
    )


def _log_what_python_would_print() -> None:
    def log_uncaught(hooked: Any) -> None:
        log.error("unexpected error: %r", hooked.exc_value, exc_info=hooked.exc_value)

    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("unexpected error: %r", error, exc_info=error)
    threading.excepthook = sys.unraisablehook = log_uncaught
