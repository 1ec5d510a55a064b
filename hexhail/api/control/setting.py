"""What the page needs once: who is signed in, the tiles, the currencies, and the cities and zones."""

from hexhail.api.backend import Backend
from hexhail.api.tokens import Caller
from hexhail.readmodels.rides import Record
from partitioners.cells import Point
from processors.policy.policy import Plan
from processors.pricing.currencies import EXPONENTS, USUAL_EXPONENT
from processors.schema.fields import MAX_STOPS
from processors.schema.territories import City
from topology.settings.api import ApiSettings

_OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"


def tiles_of(settings: ApiSettings) -> Record | None:
    """A tile server learns where the operator looks, so one that nobody has chosen is only offered."""
    if settings.map_tiles == "none":
        return None
    return {
        "address": settings.map_tiles or _OPENSTREETMAP,
        "attribution": settings.map_attribution,
        "needsConsent": settings.map_tiles is None,
    }


def setting_of(backend: Backend, caller: Caller, now_ms: int) -> Record:
    settings, policy = backend.settings, backend.follower.policy()
    plan = policy.plan
    return {
        "operatorId": caller.id,
        "expiresInMs": min(caller.expires_at_s, 1e12) * 1000 - now_ms,
        "hasKey": settings.has_login,
        "tiles": tiles_of(settings),
        "testProducts": settings.test_products,
        "isInShadow": backend.is_in_shadow(),
        "shadowCities": [city for city, each in policy.localities.items() if each.rules.mode == "shadow"],
        "maxStops": MAX_STOPS,
        "exponents": EXPONENTS,
        "usualExponent": USUAL_EXPONENT,
        "policyAt": backend.follower.published.policy_at,
        "cities": [
            {"name": name, "timezone": city.timezone, "middle": _middle(plan, city)}
            for name, city in sorted(plan.cities.items())
            if city.centre or city.boundary
        ],
        "zones": [
            {
                "name": name,
                "policy": zone.policy,
                "shapes": [plan.shapes[key] for key in dict.fromkeys((zone.outline, zone.holding_outline))],
            }
            for name, zone in sorted(plan.zones.items())
        ],
    }


def _middle(plan: Plan, city: City) -> Point:
    if city.centre:
        return city.centre
    easts, norths = zip(*plan.shapes[city.outline or ""][0][0], strict=True)
    return (min(norths) + max(norths)) / 2, (min(easts) + max(easts)) / 2
