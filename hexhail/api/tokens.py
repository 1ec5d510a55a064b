"""Who is calling, and the signed tokens that say so."""

from functools import lru_cache
from math import inf
from typing import Any, NamedTuple, get_args

import jwt
from pydantic import TypeAdapter, ValidationError

from hexhail.api.provider_keys import Keys, ProviderKeys
from hexhail.api.refusals import RefusalError, forbidden, unavailable
from processors.schema.events import Role
from processors.schema.fields import Identifier
from topology.settings.api import ApiSettings

_OWN_ALGORITHM = "HS256"
_CLOCK_SKEW_S = 30
_to_id = TypeAdapter[str](Identifier).validate_python


class Caller(NamedTuple):
    role: Role
    id: str
    expires_at_s: float = inf

    def must_be(self, role: Role, who: str | None = None) -> None:
        """An operator may stand in for anyone."""
        if self.role == "operator":
            return
        if self.role != role:
            raise forbidden(f"this is not for a {self.role}")
        if who not in (None, self.id):
            raise forbidden(f"a {role} acts only as themselves")


LOCAL_OPERATOR = Caller("operator", "local")
"""Whoever reaches an API that has no login."""


def sign(caller: Caller, key: str, settings: ApiSettings) -> str:
    claims = {"sub": _to_id(caller.id), "role": caller.role, "exp": int(caller.expires_at_s)}
    named = {"aud": settings.api_audience, "iss": settings.api_issuer}
    return jwt.encode(claims | {name: value for name, value in named.items() if value}, key, _OWN_ALGORITHM)


class _UnknownKeyError(Exception):
    pass


class Verifier:
    """Of tokens that `api_key` has signed, and of an identity provider's."""

    def __init__(self, settings: ApiSettings) -> None:
        self._settings = settings
        self.provider = ProviderKeys(settings.api_jwks_url) if settings.api_jwks_url else None
        self._verified = lru_cache(maxsize=50_000)(self._verify)
        self._keys: Keys = {}

    async def caller_of(self, token: str) -> Caller:
        """Leaves the expiry to be checked on each use."""
        try:
            return self._by_present_keys(token)
        except _UnknownKeyError:
            assert self.provider
            await self.provider.refresh()
        try:
            return self._by_present_keys(token)
        except _UnknownKeyError:
            if self.provider.trouble:
                raise unavailable(f"the token cannot be checked: {self.provider.trouble}") from None
            raise unauthenticated("the identity provider has no key with the token's kid") from None

    def _by_present_keys(self, token: str) -> Caller:
        if self.provider and self.provider.keys is not self._keys:
            # The key of a token that was good may have been withdrawn.
            self._keys = self.provider.keys
            self._verified.cache_clear()
        return self._verified(token)

    def _verify(self, token: str) -> Caller:
        settings = self._settings
        try:
            key, algorithm, role_claim = self._signer(jwt.get_unverified_header(token))
            claims = jwt.decode(
                token,
                key,
                [algorithm],
                {"require": ["sub", "exp"], "verify_exp": False, "verify_aud": False},
                issuer=settings.api_issuer,
                leeway=_CLOCK_SKEW_S,
            )
            _check_audience(claims, settings.api_audience)
            if not isinstance(claims["exp"], int | float):
                raise jwt.InvalidTokenError("exp must be a number")
            return Caller(_role(claims, role_claim), _to_id(claims["sub"]), claims["exp"])
        except jwt.PyJWTError as error:
            raise unauthenticated(f"the token is not valid: {str(error)!a:.200}") from None
        except ValidationError:
            raise unauthenticated("the token's sub is not an id") from None

    def _signer(self, header: dict[str, Any]) -> tuple[str | jwt.PyJWK, str, str]:
        """Its key, its algorithm and the claim with the role. A token chooses only what a key allows."""
        own, algorithm = self._settings.api_key, str(header.get("alg"))
        if own and (algorithm == _OWN_ALGORITHM or not self.provider):
            return own.get_secret_value(), _OWN_ALGORITHM, "role"
        if not algorithm.startswith(("RS", "PS", "ES", "Ed")):
            raise jwt.InvalidAlgorithmError("its alg is not one of a public key")
        by_algorithm = self._keys.get(header.get("kid"))
        if by_algorithm is None and "kid" not in header and len(self._keys) == 1:
            (by_algorithm,) = self._keys.values()
        if by_algorithm is None:
            raise _UnknownKeyError
        if algorithm not in by_algorithm:
            raise jwt.InvalidAlgorithmError(f"its key is only for {', '.join(by_algorithm)}")
        return by_algorithm[algorithm], algorithm, self._settings.api_role_claim


def _check_audience(claims: dict[str, Any], audience: str | None) -> None:
    """An access token with no `aud`, such as Cognito's, is for the app to which it was issued."""
    if audience is None:
        if claims.get("aud"):
            raise jwt.InvalidAudienceError("it has an aud, but api_audience is not set")
        return
    claim = next((name for name in ("aud", "client_id", "azp") if claims.get(name)), None)
    if claim is None:
        raise jwt.MissingRequiredClaimError("aud")
    if audience not in (claims[claim] if isinstance(claims[claim], list) else [claims[claim]]):
        raise jwt.InvalidAudienceError(f"Audience doesn't match: its {claim} is not api_audience")


def _role(claims: dict[str, Any], claim: str) -> Role:
    """A claim's name may hold dots, or they may lead into it. It has a role, or a list with one."""
    found: Any = claims
    for name in [claim] if claim in claims else claim.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    roles: list[Role] = [r for r in get_args(Role) if r in (found if isinstance(found, list) else [found])]
    if len(roles) != 1:
        raise jwt.InvalidTokenError(f"{claim} must be one of rider, driver and operator")
    return roles[0]


def unauthenticated(detail: str) -> RefusalError:
    return RefusalError(401, "unauthenticated", detail)
