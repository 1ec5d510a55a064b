"""Refuses a query that says more than its route would read. A misspelt filter must not widen an answer."""

from collections.abc import Callable
from functools import cache
from typing import get_args, get_origin

from fastapi import Request
from fastapi.dependencies.utils import get_dependant, get_flat_params
from fastapi.params import Query

from hexhail.api.refusals import invalid


def check_query_names(request: Request) -> None:
    if not request.scope["query_string"]:
        return
    route, seen = request.scope["route"], set()
    may_repeat = _parameters_of(route.path, route.endpoint)
    for name, _ in request.query_params.multi_items():
        if name not in may_repeat:
            known = ", ".join(may_repeat) or "none"
            raise invalid(f"{name:.64}: this route has no such parameter. It takes {known}")
        if name in seen and not may_repeat[name]:
            raise invalid(f"{name}: given more than once")
        seen.add(name)


@cache
def _parameters_of(path: str, endpoint: Callable[..., object]) -> dict[str, bool]:
    """The names that the endpoint's signature declares, and whether each is a list."""
    return {
        field.alias: _is_list(field.field_info.annotation)
        for field in get_flat_params(get_dependant(path=path, call=endpoint))
        if isinstance(field.field_info, Query)
    }


def _is_list(annotation: object) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))
