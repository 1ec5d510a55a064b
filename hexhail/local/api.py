"""Whether and where `up` and `demo` run the API."""

import logging
from importlib.util import find_spec

from hexhail.local.broker import LOOPBACK, free_port
from topology.listening import open_listener
from topology.settings import Settings
from topology.settings.process import is_loopback

log = logging.getLogger("hexhail")


def has_api() -> bool:
    return all(
        map(find_spec, ("fastapi", "fastapi_offline", "httptools", "jwt", "segno", "uvicorn", "uvloop"))
    )


def with_local_api(settings: Settings) -> Settings | None:
    """The settings for an API beside a local Kafka, or None if the extra is not installed."""
    if not has_api():
        log.info('no API and no map: they need pip install "hexhail[api]"')
        return None
    if not (settings.has_login or is_loopback(settings.host)):
        log.warning("without api_key the API listens on %s, not on %s", LOOPBACK, settings.host)
        settings = settings.model_copy(update={"host": LOOPBACK})
    if "api_port" not in settings.model_fields_set:
        try:
            open_listener(settings.host, settings.api_port).close()
        except OSError:
            settings = settings.model_copy(update={"api_port": free_port()})
    return settings
