"""A mark: the status in one ping of a driver who has a ride."""

from msgspec import Struct

from partitioners.cells import Point
from processors.schema.fields import Status

AWAY_M = 500
"""A car that has stayed so far from the pickup does not have its rider aboard, whatever its status."""


class StatusMark(Struct, rename="camel", gc=False, frozen=True, order=True, omit_defaults=True):
    """The status in one ping."""

    ping_at: int
    sequence: int
    status: Status
    clock_offset_ms: int = 0
    """How far the phone's clock is ahead, in which case `ping_at` is clamped; or, if negative, behind."""
    latitude: float = 0
    longitude: float = 0

    @property
    def place(self) -> Point | None:
        """No ping is at 0, 0."""
        return (self.latitude, self.longitude) if self.latitude or self.longitude else None

    @property
    def sent_at(self) -> int:
        """By the stages' clocks, as nearly as is known."""
        return self.ping_at - min(self.clock_offset_ms, 0)

    @property
    def by_phone(self) -> int:
        return self.ping_at + max(self.clock_offset_ms, 0)
