"""Puts the routes together."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from hexhail.api import spec
from hexhail.api.backend import Backend
from hexhail.api.calls import admit
from hexhail.api.connections import Connections
from hexhail.api.guard import Guard
from hexhail.api.metrics import ApiMetrics, Measuring
from hexhail.api.open_streams import OpenStreams
from hexhail.api.query_names import check_query_names
from hexhail.api.refusals import RefusalError, invalid, unavailable
from hexhail.api.responses import json_response, refusal_response
from hexhail.api.routes import (
    booking,
    driver_page,
    drivers,
    history,
    live_map,
    nearby,
    operators,
    places,
    prices,
    rides,
    tracking,
    zones,
)


async def _on_refusal(_: Request, error: RefusalError) -> Response:
    return refusal_response(error)


async def _on_bad_parameter(_: Request, error: RequestValidationError) -> Response:
    # A location ends in the parameter's name, and for a list an index after that.
    problems = (
        f"{each['loc'][:2][-1]}: {each['msg'].removeprefix('Value error, ')}" for each in error.errors()
    )
    return refusal_response(invalid("; ".join(problems)))


async def _on_no_route(_: Request, error: HTTPException) -> Response:
    body = {"reason": HTTPStatus(error.status_code).name.lower(), "detail": error.detail}
    return json_response(body, error.status_code, error.headers)


def new_app(backend: Backend, connections: Connections) -> FastAPI:
    app = FastAPIOffline(
        static_url="/docs/static",
        favicon_url="/map/static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
        title="Hexhail",
        version=version("hexhail"),
        summary="Ride matching on Kafka. The control room is at /.",
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            RefusalError: _on_refusal,
            RequestValidationError: _on_bad_parameter,
            HTTPException: _on_no_route,
        },
    )
    app.state.backend, app.state.connections, app.state.streams = backend, connections, OpenStreams()
    app.state.metrics = metrics = ApiMetrics(backend, connections, app.state.streams)
    app.add_middleware(Guard, settings=backend.settings, connections=connections)
    if origins := backend.settings.api_cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Location", "Retry-After", "WWW-Authenticate"],
        )
    app.add_middleware(Measuring, metrics=metrics)
    # `nearby` is first, or /places/{id} and /drivers/{id} would take its routes.
    # Likewise `tracking` comes before /rides/{id}/{action}.
    for routes in (
        nearby,
        tracking,
        booking,
        rides,
        drivers,
        driver_page,
        history,
        operators,
        prices,
        places,
        zones,
    ):
        app.include_router(routes.router, responses=spec.refusals(401, 403, 422, 429, 503))
    app.include_router(live_map.router, include_in_schema=False)

    @app.get("/healthz", include_in_schema=False)
    async def alive() -> Response:
        return json_response({})

    @app.get("/readyz", include_in_schema=False)
    async def ready() -> Response:
        if trouble := backend.why_not_ready():
            raise unavailable(trouble)
        return json_response({})

    @app.get("/metrics", include_in_schema=False)
    async def show_metrics(request: Request) -> Response:
        (await admit.caller_of(request)).must_be("operator")
        check_query_names(request)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    if backend.settings.has_login:
        spec.leave_ids_to_the_token(app.openapi())
    return app
