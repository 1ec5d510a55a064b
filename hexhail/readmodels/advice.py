"""Each driver's standing advice to reposition. It lasts minutes and binds nobody, so it is kept in memory."""

from collections import OrderedDict
from typing import NamedTuple

from processors.schema.events import Reposition


class Advised(NamedTuple):
    offset: int
    """On `driver-inbox`."""
    advice: Reposition


class StandingAdvice:
    def __init__(self) -> None:
        self._oldest_first: OrderedDict[str, Advised] = OrderedDict()

    def add(self, advice: Reposition, offset: int, now_ms: int) -> None:
        standing = self._oldest_first
        self.drop(advice.driver_id)
        standing[advice.driver_id] = Advised(offset, advice)
        while standing and next(iter(standing.values())).advice.expires_at <= now_ms:
            standing.popitem(last=False)

    def drop(self, driver_id: str) -> None:
        """Any news of a ride outdates it."""
        self._oldest_first.pop(driver_id, None)

    def of(self, driver_id: str, now_ms: int) -> Advised | None:
        advised = self._oldest_first.get(driver_id)
        return advised if advised and advised.advice.expires_at > now_ms else None
