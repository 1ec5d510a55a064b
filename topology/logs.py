"""Log lines, on standard error."""

import logging

from topology.settings import Settings


def set_up_logging(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    logging.getLogger("hexhail").setLevel(settings.log_level.upper())
