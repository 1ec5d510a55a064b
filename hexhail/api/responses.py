"""JSON responses."""

from collections.abc import Mapping

import orjson
from fastapi import Response

from hexhail.api.refusals import RefusalError

_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    # The rest of the body has not been read.
    408: {"Connection": "close"},
    413: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(value), status, {**_ALWAYS, **(headers or {})}, "application/json")


def refusal_response(refusal: RefusalError) -> Response:
    return json_response(refusal.body, refusal.status, _BY_STATUS.get(refusal.status))
