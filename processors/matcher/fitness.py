"""Leaves out the drivers whom a claim would not get, for their licence or a reservation."""

from collections.abc import Callable

from processors import plans
from processors.kernel import Found
from processors.matcher.holds import Holds
from processors.policy.policy import Locality
from processors.schema.drivers import Driver
from processors.schema.requests import Request

Fitness = Callable[[Found], bool]
_NOBODY = Driver("")


def fitness(
    holds: Holds, locality: Locality, product: str | None, request: Request | None, now_ms: int
) -> Fitness | None:
    """None if every driver fits. With no request, only the licence counts."""
    rules = locality.rules
    needs_licence = rules.require_profile and product not in rules.test_products
    if not (needs_licence or (holds.reserved and request)):
        return None

    def fits(found: Found) -> bool:
        driver = holds.particulars.get(found.driver_id, _NOBODY)
        if needs_licence and not plans.is_licensed(driver.profile, locality, now_ms):
            return False
        if not (request and driver.reservations):
            return True
        job = plans.Job(plans.stops_of(request), request.pickup_at or 0)
        return not plans.endangered_by(driver, job, found.metres * rules.seconds_per_m, rules, now_ms)

    return fits
