"""What keeps new rides from a driver, as far as the driver may know. An operator's reason stays private."""

from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import licence_trouble
from hexhail.api.plans import last_position
from hexhail.api.refusals import unavailable
from hexhail.readmodels.rides import Record
from processors.schema.topics import DRIVER_HOLDS
from topology.clock import now_ms


class Eligibility(BaseModel):
    """`licenceTrouble` is null unless the city of the driver's last ping requires a licence."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow")

    suspended: bool
    suspended_until: int | None
    licence_trouble: Literal["lapsed", "missing"] | None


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
