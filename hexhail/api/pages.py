"""The web pages' files, and what the pages for riders and drivers need to know of this server."""

from collections.abc import Iterable
from importlib.resources import files
from urllib.parse import urlsplit

from fastapi import Request, Response

from hexhail.api.control.setting import tiles_of
from hexhail.api.refusals import not_found
from hexhail.readmodels.rides import Record
from processors.pricing.currencies import EXPONENTS, USUAL_EXPONENT
from topology.clock import now_ms
from topology.settings.api import ApiSettings

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_FILES = {
    file.name: (file.read_bytes(), _TYPES[ending])
    for file in files("hexhail.api").joinpath("static").iterdir()
    if (ending := file.name.rpartition(".")[2]) in _TYPES
}


def page_response(request: Request, name: str) -> Response:
    """The page may load tiles from the tile server, and nothing else from any other server."""
    tiles = tiles_of(request.app.state.backend.settings)
    images = "://".join(urlsplit(tiles["address"])[:2]) if tiles else ""
    policy = f"default-src 'self'; img-src 'self' data: {images}; frame-ancestors 'none'; base-uri 'none'"
    return Response(_FILES[name][0], media_type="text/html", headers={"Content-Security-Policy": policy})


def file_response(name: str) -> Response:
    """Any file but a page, which must not be served without its policy."""
    if name not in _FILES or name.endswith(".html"):
        raise not_found("file")
    content, media_type = _FILES[name]
    return Response(content, media_type=media_type, headers={"Cache-Control": "no-cache"})


def page_url(request: Request, page: str, fragment: str) -> str:
    """The address under which the caller reaches a page. A browser sends the fragment to no server."""
    is_secure = request.headers.get("x-forwarded-proto", "").lower().startswith("https")
    base = request.base_url.replace(scheme="https") if is_secure else request.base_url
    return f"{base}{page}#{fragment}"


def display_of(settings: ApiSettings, currencies: Iterable[str] = EXPONENTS) -> Record:
    """What a page needs to show times, a map, and amounts in these currencies."""
    return {
        "now": now_ms(),
        "exponents": {code: EXPONENTS[code] for code in currencies if code in EXPONENTS},
        "usualExponent": USUAL_EXPONENT,
        "tiles": tiles_of(settings),
    }
