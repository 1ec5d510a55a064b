"""Tokens of an identity provider, and calls from other origins."""

import hmac
import re
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

import jwt
import pytest
from jwt.utils import base64url_encode
from pydantic import ValidationError

from tests.hexhail.api.served.service import KEY, Api, at, refusal, token
from tests.identity import AUDIENCE, Provider
from tests.system import System, hexhail, wait_for
from topology.settings import Settings

pytestmark = pytest.mark.slow

APP = "https://app.example.com"


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def system(kafka, provider, tmp_path_factory):
    login = {"api_jwks_url": provider.jwks_url, "api_audience": AUDIENCE, "api_issuer": provider.issuer}
    folder = tmp_path_factory.mktemp("logins")
    with System(kafka.bootstrap, folder, api_timeout_s=30, api_cors_origins=[APP], **login) as system:
        yield system
        assert "Traceback" not in "".join(system.log)


@pytest.fixture(scope="module")
def api(system):
    with Api(system) as api:
        yield api.await_ready()


def call(api, given, path="/riders/auth0|7/rides"):
    return api.get(path, headers={"Authorization": f"Bearer {given}"})


def riders(provider, kid="first", **claims):
    return provider.token(kid, **{"sub": "auth0|7", "role": "rider"} | claims)


def test_a_providers_token_acts_as_its_subject_in_its_role(api, provider):
    given = riders(provider, aud=["other", AUDIENCE], role=["offline_access", "rider"])

    ride = api.post("/rides", json=at((1, 2)), headers={"Authorization": f"Bearer {given}"}).json()

    assert ride["riderId"] == "auth0|7"
    assert refusal(call(api, given, "/riders/other/rides")) == refusal(call(api, given, "/metrics"))
    assert refusal(call(api, given, "/metrics")) == (403, "forbidden")
    assert refusal(api.get("/rides")) == (401, "unauthenticated")
    assert "hexhail_api_keys_age_seconds" in call(api, riders(provider, role="operator"), "/metrics").text


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"aud": "other"}, "Audience"),
        ({"aud": None}, "aud"),
        ({"aud": None, "client_id": "other"}, "client_id is not api_audience"),
        ({"aud": None, "client_id": f"not-{AUDIENCE}"}, "client_id is not api_audience"),
        ({"aud": "other", "client_id": AUDIENCE}, "aud is not api_audience"),
        ({"aud": None, "client_id": "other", "azp": AUDIENCE}, "client_id is not api_audience"),
        ({"iss": "https://other.example.com/"}, "issuer"),
        ({"iss": None}, "iss"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "exp"),
        ({"nbf": 1 << 40}, "not yet valid"),
        ({"role": None}, "role must be one of"),
        ({"role": ["rider", "operator"]}, "role must be one of"),
        ({"role": {"rider": True}}, "role must be one of"),
    ],
)
def test_a_token_is_refused_with_the_cause(api, provider, claims, cause):
    answer = call(api, riders(provider, **claims))

    assert refusal(answer) == (401, "unauthenticated")
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize("claim", ["client_id", "azp"])
def test_a_token_with_no_aud_is_for_the_app_that_it_was_issued_to(api, provider, claim):
    assert call(api, riders(provider, aud=None, **{claim: AUDIENCE})).status_code == 200


def test_an_rsa_key_serves_every_rsa_algorithm_unless_it_names_one(api, provider):
    provider.add_key("bare")
    del provider.published[-1]["alg"]

    def status(kid, algorithm):
        claims = jwt.decode(riders(provider), options={"verify_signature": False})
        return call(api, jwt.encode(claims, provider.keys[kid][0], algorithm, {"kid": kid})).status_code

    assert [status("bare", each) for each in ("PS256", "RS256", "RS512", "PS384")] == [200] * 4
    assert [status("first", each) for each in ("PS256", "RS256", "RS512")] == [401, 200, 401]


def test_a_token_cannot_choose_how_it_is_checked(api, provider):
    _, claims, signature = riders(provider).split(".")

    def with_header(header, secret=None):
        signed = f"{base64url_encode(header.encode()).decode()}.{claims}"
        made = secret and base64url_encode(hmac.digest(secret.encode(), signed.encode(), "sha256")).decode()
        return f"{signed}.{signature if made is None else made}"

    provider.published.append({"kty": "oct", "kid": "shared", "k": base64url_encode(KEY.encode()).decode()})
    provider.add_key("unpublished", publish=False)
    forged = [
        with_header('{"alg":"none","kid":"first"}', ""),
        with_header('{"alg":"HS256","kid":"first"}', provider.published[0]["n"]),
        with_header('{"alg":"HS256","kid":"shared"}', KEY),
        with_header('{"alg":"RS256","kid":"shared"}', KEY),
        with_header('{"alg":"ES256","kid":"first"}'),
        with_header('{"alg":["RS256"],"kid":["first"]}'),
        jwt.encode({"sub": "auth0|7"}, *provider.keys["unpublished"], headers={"kid": "first"}),
        "not a token",
    ]

    assert [refusal(call(api, each)) for each in forged] == [(401, "unauthenticated")] * len(forged)


def test_a_new_key_works_at_once_and_a_withdrawn_one_no_longer(api, provider):
    provider.add_key("second", "ES256")
    old = riders(provider, "second")
    assert call(api, old).status_code == 200

    provider.withdraw_key("second")
    provider.add_key("third", "PS256")

    assert call(api, riders(provider, "third")).status_code == 200
    assert refusal(call(api, old)) == (401, "unauthenticated")


def test_an_unreadable_key_is_passed_over_and_the_last_good_one_can_be_withdrawn(api, provider, monkeypatch):
    good, unknown = riders(provider), jwt.encode({}, provider.keys["first"][0], "RS256", {"kid": "none"})
    unreadable = [{"kty": "oct", "kid": "stripped"}, "text"]

    for published, status in ((unreadable, 401), ([*unreadable, *provider.published], 200)):
        monkeypatch.setattr(provider, "published", published)
        call(api, unknown)
        assert call(api, good).status_code == status


def test_unknown_keys_do_not_flood_the_provider(api, provider):
    provider.add_key("unknown", publish=False)
    given, before, began = riders(provider, "unknown"), provider.calls["/keys"], monotonic()

    with ThreadPoolExecutor(50) as pool:
        statuses = {answer.status_code for answer in pool.map(call, [api] * 100, [given] * 100)}

    assert statuses == {401}
    assert provider.calls["/keys"] - before <= 1 + monotonic() - began


def test_known_keys_outlast_an_outage_and_a_new_replica_waits_for_its_end(system, api, provider):
    provider.is_down = True
    try:
        provider.add_key("during")
        assert refusal(call(api, riders(provider, "during"))) == (503, "unavailable")
        assert call(api, riders(provider, jti="fresh")).status_code == 200
        assert api.get("/readyz").status_code == 200
        system.log.clear()
        late = Api(system, KEY, api_role_claim="realm_access.roles")
        wait_for(lambda: re.search("api_jwks_url .* answers 502", "".join(system.log)), "the cause")
        wait_for(lambda: "identity provider" in late.get("/readyz").text, "the probe's cause")
    finally:
        provider.is_down = False
    late.await_ready()

    own = hexhail(
        "token", "rider", "auth0|7", env=system.settings.to_environment() | {"HEXHAIL_API_KEY": KEY}
    )
    nested = riders(provider, "during", role=None, realm_access={"roles": ["rider"]})
    tokens = own.stdout.strip(), nested, riders(provider), token("rider", "auth0|7")
    assert [call(late, each).status_code for each in tokens] == [200, 200, 401, 401]


def test_only_listed_origins_may_read_answers_and_refusals(api):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}

    def allowed(answer):
        return answer.status_code, answer.headers.get("access-control-allow-origin")

    assert allowed(api.options("/rides", headers={"Origin": APP, **asked})) == (200, APP)
    assert allowed(api.options("/rides", headers={"Origin": f"{APP}.evil.test", **asked})) == (400, None)
    assert allowed(api.get("/rides", headers={"Origin": APP})) == (401, APP)
    assert allowed(api.get("/healthz", headers={"Origin": "null"})) == (200, None)


def test_in_a_browser_a_listed_origin_books_a_ride_and_another_cannot(system, provider, page):
    listed = provider.issuer.removesuffix("/")
    api = Api(system, api_cors_origins=(listed,)).await_ready()
    book = """([url, token]) => fetch(url, {
        method: "POST",
        headers: {Authorization: `Bearer ${token}`, "Content-Type": "application/json"},
        body: JSON.stringify({latitude: 1, longitude: 2}),
    }).then((answer) => answer.status, (error) => error.name)"""

    def book_from(origin):
        page.goto(origin)
        return page.evaluate(book, [f"{api.base_url}/rides", riders(provider)])

    assert book_from(listed) == 202
    with Provider() as other_site:
        assert book_from(other_site.issuer) == "TypeError"


@pytest.mark.parametrize(
    "given", [f"{APP},http://localhost:3000", f' ["{APP.upper()}:443/", "http://localhost:3000"]']
)
def test_origins_are_json_or_have_commas(monkeypatch, given):
    monkeypatch.setenv("HEXHAIL_API_CORS_ORIGINS", given)

    assert Settings().api_cors_origins == (APP, "http://localhost:3000")


@pytest.mark.parametrize("origin", ["app.example.com", f"{APP}/path", "https://*.example.com"])
def test_what_no_browser_sends_is_no_origin(origin):
    with pytest.raises(ValidationError, match="a scheme and a host with no path"):
        Settings(api_cors_origins=[origin])


@pytest.mark.parametrize("setting", [{"api_cors_origins": ["*"]}, {"api_audience": AUDIENCE}])
def test_settings_that_would_leave_the_api_open_are_refused(setting):
    result = hexhail("api", env=Settings(**setting).to_environment())

    assert result.returncode == 1
    assert next(iter(setting)) in result.stderr
