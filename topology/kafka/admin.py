"""The client for questions about the cluster."""

from typing import Any

from topology.kafka.clients import REQUEST_TIMEOUT_S, new_admin, reach_kafka
from topology.kafka.lifeline import Lifeline
from topology.settings import Settings


class Admin:
    """Wraps an `AdminClient`, and replaces it if an outage has cut it off."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lifeline = Lifeline(settings)
        self._client = self._replaced = new_admin(settings, {})

    def __getattr__(self, name: str) -> Any:
        # Without a poll, the client's errors and logs would pile up.
        self._client.poll(0)
        if self._lifeline.is_cut(self._client):
            # The old one is kept, since another thread may still wait for its answer.
            self._client, self._replaced = new_admin(self._settings, {}), self._client
        return getattr(self._client, name)


def connect(settings: Settings, timeout_s: float = REQUEST_TIMEOUT_S) -> Admin:
    """Raises `HexhailError`, with the cause, unless a broker answers in time."""
    reach_kafka(settings, timeout_s)
    return Admin(settings)
