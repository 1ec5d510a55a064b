"""What signs tracking links besides the quotes' key, which may be no more than a topic's id."""

import asyncio

from hexhail.api.refusals import unavailable
from processors.schema.topics import DRIVER_HOLDS
from topology.kafka.admin import Admin
from topology.kafka.quote_secret import SecretSearch, links_need_stored_secret
from topology.settings import Settings

_LOOK_EVERY_S = 0.2


class LinkSecret:
    def __init__(self, settings: Settings, admin: Admin) -> None:
        self._search = SecretSearch(settings, admin) if links_need_stored_secret(settings) else None
        own = settings.api_key.get_secret_value().encode() if settings.api_key else b""
        self._secret = None if self._search else own
        self._remedy = "start a dispatcher with the same api_jwks_url, and it stores one"

    def get(self) -> bytes:
        if self._secret is None:
            raise unavailable(f"tracking links need a secret: set quote_key or api_key, or {self._remedy}")
        return self._secret

    async def run(self) -> None:
        """Ends once the secret is known, or Kafka has refused its topic."""
        if self._search is None:
            return
        while not await asyncio.to_thread(self._search.look):
            await asyncio.sleep(_LOOK_EVERY_S)
        self._secret = self._search.secret
        if self._secret is None:
            self._remedy = f"let the API read {DRIVER_HOLDS}, and start it again"
        self.close()

    def close(self) -> None:
        if self._search:
            self._search.close()
            self._search = None
