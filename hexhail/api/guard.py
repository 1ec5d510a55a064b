"""What happens to a call before it is routed, and when a store fails under it."""

import re
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from hexhail.api.connections import Connections
from hexhail.api.refusals import RefusalError, forbidden, unavailable
from hexhail.api.responses import refusal_response
from topology.settings.api import ApiSettings
from topology.settings.process import is_loopback
from topology.stores.folders import is_damage

_HOST = re.compile(r"(?:\[([0-9a-f:]+)\]|([^:]+))(?::\d+)?")
_ADDED_BY_PROXIES = re.compile(
    r"via|forwarded(-.+)?|cdn-loop|x-(original-)?forwarded(-.+)?|x-envoy-.+|tailscale-.+"
    r"|.*(real|client|connecting)-?ip"
)
_PROBES = ("/healthz", "/readyz")


def _foreign(headers: Headers, allowed_origins: tuple[str, ...]) -> str | None:
    """Any web page can have a browser call a loopback port, also under a name that it has pointed there."""
    host = headers.get("host", "").lower()
    if not ((parts := _HOST.fullmatch(host)) and is_loopback(parts[1] or parts[2])):
        return "Host"
    own = f"http://{host}"
    return None if headers.get("origin", own).lower() in (own, *allowed_origins) else "Origin"


def _sign_of_proxy(scope: Scope) -> str | None:
    """A proxy on this machine calls from loopback for anyone who can reach the proxy."""
    for name in Headers(scope=scope):
        if _ADDED_BY_PROXIES.fullmatch(name):
            return f"the header {name:.64}"
    # Unless told otherwise nginx adds no header, and rewrites Host. But it has long spoken only HTTP/1.0.
    return "HTTP/1.0" if scope["http_version"] == "1.0" else None


class Guard:
    def __init__(self, app: ASGIApp, settings: ApiSettings, connections: Connections) -> None:
        self._app, self._connections = app, connections
        self._has_login, self._origins = settings.has_login, settings.api_cors_origins

    def _refusal(self, scope: Scope) -> RefusalError | None:
        if not self._has_login and (header := _foreign(Headers(scope=scope), self._origins)):
            return forbidden(f"without api_key, a foreign {header} is refused")
        if scope["path"] in _PROBES:
            return None
        if not self._has_login and (sign := _sign_of_proxy(scope)):
            return forbidden(f"without api_key, a call through a proxy is refused, and {sign} shows one")
        if self._connections.is_full:
            return unavailable("this replica is serving as many calls as it can")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(scope):
            return await refusal_response(refusal)(scope, receive, send)
        if b"%" in scope["raw_path"]:
            # An id may hold a slash. It stays escaped through the router, and `Id` decodes it.
            parts = map(unquote, scope["raw_path"].decode("latin-1").split("/"))
            scope["path"] = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
        try:
            with self._connections.calls.one() as take_room:
                scope["state"]["take_room_for_body"] = take_room
                return await self._app(scope, receive, send)
        except Exception as error:
            if not is_damage(error):
                raise
            scope["app"].state.backend.failure = error
            refusal = unavailable("this replica's state is damaged, and is being rebuilt")
            return await refusal_response(refusal)(scope, receive, send)
