"""What keeps new rides from a driver, as far as the driver may know. An operator's reason stays private."""

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import licence_trouble
from hexhail.api.plans import last_position
from hexhail.api.refusals import unavailable
from hexhail.readmodels.rides import Record
from processors.schema.topics import DRIVER_HOLDS
from topology.clock import now_ms


async def eligibility_of(backend: Backend, driver_id: str) -> Record:
    if not backend.drivers.is_readable:
        raise unavailable(
            f"for suspensions and licences, let the API read {DRIVER_HOLDS}, and start it again"
        )
    position = await last_position(backend, driver_id)
    policy, driver = backend.follower.policy(), backend.drivers.of(driver_id)
    locality = policy.city_at(position) if position else policy.localities[None]
    trouble = licence_trouble(driver.profile, locality, now_ms()) if locality.rules.require_profile else None
    suspension = driver.suspension if driver.is_suspended else None
    return {
        "suspended": suspension is not None,
        "suspendedUntil": suspension and suspension.until,
        "licenceTrouble": trouble,
    }
