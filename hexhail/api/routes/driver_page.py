"""The driver's page, the link that signs a driver in to it, and what it needs to show times and amounts."""

import asyncio
import time
from typing import Annotated
from urllib.parse import urlencode

import segno
from fastapi import APIRouter, Query, Request, Response

from hexhail.api import spec
from hexhail.api.calls import Call
from hexhail.api.pages import display_of, page_response, page_url
from hexhail.api.parameters import Id
from hexhail.api.refusals import RefusalError, invalid
from hexhail.api.responses import json_response
from hexhail.api.tokens import Caller, sign

Hours = Annotated[int, Query(ge=1, le=24 * 366, description="How long the driver stays signed in.")]

router = APIRouter(tags=["drivers"])


@router.post("/drivers/{id}/link", response_model=spec.SignInLink, responses=spec.refusals(404, 409))
async def make_sign_in_link(call: Call, id: Id, hours: Hours = 24 * 7) -> Response:
    """The address that signs the driver in to the driver's page. It holds a driver's token."""
    call.caller.must_be("operator")
    settings, expires_at = call.backend.settings, None
    if settings.api_key:
        expires_at_s = int(time.time()) + hours * 3600
        token = sign(Caller("driver", id, expires_at_s), settings.api_key.get_secret_value(), settings)
        login, expires_at = {"token": token}, expires_at_s * 1000
    elif settings.has_login:
        raise RefusalError(409, "no_api_key", "set api_key, so that the API can sign a driver's token")
    else:
        login = {"driver": id}
    url = page_url(call.request, "drive", urlencode(login))
    qr_code = await asyncio.to_thread(_to_qr_code, url)
    return json_response({"url": url, "expiresAt": expires_at, "qrCode": qr_code})


def _to_qr_code(url: str) -> str:
    try:
        return segno.make_qr(url).svg_data_uri(scale=5, light="white")
    except segno.DataOverflowError:
        raise invalid("id: the link is too long for a QR code") from None


@router.get("/display", response_model=spec.Display)
async def get_display(call: Call) -> Response:
    """What an app needs to show countdowns, amounts and a map."""
    return json_response(display_of(call.backend.settings))


@router.get("/drive", include_in_schema=False)
async def driver_page(request: Request) -> Response:
    return page_response(request, "drive.html")
