"""Tracking links of an API whose only login is an identity provider's."""

from contextlib import closing

import pytest

from hexhail.api.link_tokens import LinkedRide, sign_link
from tests.hexhail.api.served.service import Api, at, refusal
from tests.identity import AUDIENCE, Provider
from tests.system import wait_for
from topology.kafka.published import PublishedFollower

pytestmark = pytest.mark.slow


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def test_links_are_signed_with_a_stored_secret_and_not_with_a_topics_id_alone(new_system):
    with Provider() as provider:
        system = new_system(api_jwks_url=provider.jwks_url, api_audience=AUDIENCE, api_issuer=provider.issuer)
        rider = bearing(provider.token("first", sub="r", role="rider"))
        with closing(PublishedFollower(system.settings)) as follower:
            derived = bearing(sign_link(LinkedRide("ride", 1), follower.published.quote_key))
        with Api(system) as api, Api(system) as other:
            early = api.await_ready().get("/track/ride", headers=derived)
            assert (early.status_code, "set quote_key" in early.json()["detail"]) == (503, True)

            system.start("dispatcher")
            system.stop("dispatcher")
            system.start("gate", "dispatcher")
            assert api.post("/rides", json=at((1, 2), rideId="ride"), headers=rider).status_code == 202

            url = wait_for(lambda: api.post("/rides/ride/link", headers=rider).json().get("url"))
            assert other.await_ready().await_json("/track/ride", bool, bearing(url.partition("#")[2]))
            assert refusal(api.get("/track/ride", headers=derived)) == (401, "unauthenticated")
            assert len(system.all_records("driver-holds")) == 1
