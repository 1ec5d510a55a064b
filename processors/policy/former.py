"""The radii of earlier policies. An open ride keeps its radius, so pings must still be copied that far."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from processors.policy.discs import EVERYWHERE, Disc, city_discs
from processors.policy.policy import Plan, Policy
from processors.rules import Rules, to_ms
from processors.schema.fields import Latitude, Longitude
from processors.schema.wire import Codec, Versioned

KEPT_MS = 6 * 3_600_000
"""A former radius is kept this much longer than one search and one pickup take, because a ride searches again
each time that it loses a driver."""
MAX_FORMER_RADII = 2000
"""One change of policy adds at most two for each city."""
_STEP_MS = 600_000
"""End times are rounded up to this step, since each end makes the gates work out their routes again."""


class FormerRadius(NamedTuple):
    centre: tuple[Latitude, Longitude]
    extent_m: float
    """The radius applied to pickups within this distance of the centre."""
    max_pickup_m: Annotated[float, Field(gt=0, le=20_000)] | None
    """None stands for the top-level setting, which each process takes from its own configuration."""
    until: int

    @property
    def disc(self) -> Disc:
        return Disc(self.centre, self.extent_m)


@dataclass(slots=True)
class FormerRadii(Versioned):
    """The value of `former-policy` on `shard-map`."""

    radii: Annotated[list[FormerRadius], Field(max_length=MAX_FORMER_RADII)] = field(default_factory=list)
    own_left_at: int = 0
    """When a published policy last replaced the processes' own. Only each process knows its own radii."""

    def after_change(self, before: Policy | None, after: Plan | None, now_ms: int) -> "FormerRadii":
        """The radii to keep after a change. A `before` or `after` of None is each process's own policy."""
        radii = [each for each in self.radii if each.until > now_ms]
        if before:
            return FormerRadii(_condensed(radii + _replaced(before, after, now_ms)), self.own_left_at)
        return FormerRadii(radii, now_ms if after else self.own_left_at)

    def with_own(self, own: Policy, policy: Policy) -> list[FormerRadius]:
        """All former radii, including those of the process's `own` policy if `policy` replaced it."""
        has_left_own = self.own_left_at and policy is not own
        of_own = _replaced(own, policy.plan, self.own_left_at) if has_left_own else []
        return self.radii + of_own


FORMER_RADII = Codec[FormerRadii](FormerRadii)


def _replaced(before: Policy, after: Plan | None, at: int) -> list[FormerRadius]:
    """The old radii of all places where the change may give a pickup another radius."""
    old = city_discs(before.plan)
    if after is None:
        changed, redrawn = [*old], [EVERYWHERE]
    else:
        new = city_discs(after)
        same = {
            name for name in old.keys() & new.keys() if _outline(before.plan, name) == _outline(after, name)
        }
        # A new outline takes its pickups from the cities that it touches, and from the rest of the world.
        redrawn = [disc for name, disc in new.items() if name not in same]
        changed = [
            name
            for name, disc in old.items()
            if name not in same
            or _own_radius(before.plan, name) != _own_radius(after, name)
            or any(disc.touches(*other) for other in redrawn)
        ]
    return [
        FormerRadius(*old[name], _own_radius(before.plan, name), _until(before.localities[name].rules, at))
        for name in changed
    ] + [FormerRadius(*disc, None, _until(before.rules, at)) for disc in redrawn]


def _outline(plan: Plan, name: str) -> object:
    city = plan.cities[name]
    return plan.shapes[city.outline] if city.outline else (city.centre, city.radius_km)


def _own_radius(plan: Plan, name: str) -> float | None:
    return plan.cities[name].overrides.get("max_pickup_m")


def _until(rules: Rules, at: int) -> int:
    open_ms = to_ms(rules.schedule_lead_s + rules.search_timeout_s + rules.pickup_timeout_s)
    return -(-(at + open_ms + KEPT_MS) // _STEP_MS) * _STEP_MS


def _condensed(radii: Iterable[FormerRadius]) -> list[FormerRadius]:
    """Removes repeats, and keeps the list within `MAX_FORMER_RADII`.

    If the list is too long, the radii that end first are merged. The longest of them then applies everywhere.
    """
    latest = {each[:-1]: each for each in sorted(radii, key=lambda each: each.until)}
    kept = sorted(latest.values(), key=lambda each: each.until)
    if len(kept) <= MAX_FORMER_RADII:
        return kept
    merged, kept = kept[: 2 - MAX_FORMER_RADII], kept[2 - MAX_FORMER_RADII :]
    longest_m = max((each.max_pickup_m for each in merged if each.max_pickup_m), default=None)
    return [FormerRadius(*EVERYWHERE, radius_m, merged[-1].until) for radius_m in (longest_m, None)] + kept
