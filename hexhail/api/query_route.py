"""A quicker route for a hot endpoint that takes a `Call` and query parameters only."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError, create_model

from hexhail.api.calls import admit


class QueryRoute(APIRoute):
    """Checks all parameters in one call. FastAPI's own way costs more than a nearby search does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        _, *parameters = inspect.signature(self.endpoint).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        validate = create_model(self.name, **fields).model_validate

        async def handle(request: Request) -> Response:
            call = await admit(request)
            try:
                query = validate(dict(request.query_params))
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from None
            response: Response = await self.endpoint(call, **vars(query))
            return response

        return handle
