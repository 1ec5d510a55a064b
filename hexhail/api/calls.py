"""Lets a call in: who it is from, how often they call, what it asks, and whether the API can serve."""

import time
from collections import Counter
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from hexhail.api.backend import Backend
from hexhail.api.query_names import check_query_names
from hexhail.api.refusals import RefusalError, unavailable
from hexhail.api.tokens import LOCAL_OPERATOR, Caller, unauthenticated


class AdmittedCall(NamedTuple):
    backend: Backend
    caller: Caller
    request: Request


class RateLimit:
    def __init__(self) -> None:
        self._second = 0
        self._calls: Counter[tuple[str, str]] = Counter()

    def count(self, kind: str, who: str, most: int) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._calls = second, Counter()
        self._calls[kind, who] += 1
        if self._calls[kind, who] > most:
            raise RefusalError(429, "too_many_calls", f"a {kind} may make {most} calls a second")


def check_can_serve(request: Request) -> None:
    check_query_names(request)
    if trouble := request.app.state.backend.trouble():
        raise unavailable(trouble)


class Authentication(HTTPBearer):
    def __init__(self) -> None:
        super().__init__(bearerFormat="JWT", scheme_name="token", auto_error=False)
        self._rate_limit = RateLimit()

    async def __call__(self, request: Request) -> AdmittedCall:  # type: ignore[override]
        backend: Backend = request.app.state.backend
        caller = await self.caller_of(request)
        if caller.role != "operator":
            self._rate_limit.count(caller.role, caller.id, backend.settings.api_rate_limit)
        check_can_serve(request)
        return AdmittedCall(backend, caller, request)

    async def caller_of(self, request: Request) -> Caller:
        backend: Backend = request.app.state.backend
        if not backend.settings.has_login:
            return LOCAL_OPERATOR
        if (given := await super().__call__(request)) is None:
            raise unauthenticated("send a token, as Authorization: Bearer TOKEN")
        caller = await backend.verifier.caller_of(given.credentials)
        if not caller.expires_at_s > time.time():
            raise unauthenticated("the token has expired")
        return caller


admit = Authentication()
Call = Annotated[AdmittedCall, Depends(admit)]
