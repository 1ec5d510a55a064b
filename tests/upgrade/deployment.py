"""A system whose processes can be those of a former release or of this one."""

import re
import sys

from harness.release import release_python
from tests.hexhail.api.served.service import Api
from tests.system import wait_for
from tests.upgrade.guarded import allow_as_released

FARE_CENTS = 1234
_TOTALS = """
    SELECT concat_ws(' ', 'totals', (SELECT count(*) FROM ods_rides), count(*), (100 * sum(fare_amount))::INT)
    FROM ods_trips
"""


class Deployment:
    """It begins on the release. `python` is that of the processes that it starts next."""

    def __init__(self, system, broker, commit, folder):
        self.system, self.commit, self.folder = system, commit, folder
        self._broker, self.python = broker, release_python(commit)
        allow_as_released(system, commit)

    def upgrade(self):
        self.python = sys.executable

    def launch(self, name, **settings):
        settings |= self._broker.login(name) | {"python": self.python}
        if name != "api":
            return self.system.launch(name, **settings)
        self.api = Api(self.system, api_timeout_s=30, **settings)
        return self.api.child

    def start(self, *names, **settings):
        children = [self.launch(name, **settings) for name in names]
        wait_for(
            lambda: all(each.ready.is_set() or each.process.poll() is not None for each in children), names
        )
        assert [each.process.poll() for each in children] == [None] * len(children)
        return children

    def command(self, *arguments):
        ended = self.system.command(*arguments, python=self.python)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    def warehouse(self, *arguments):
        return self.command("warehouse", "--db", self.folder / "w.duckdb", *arguments)

    def warehouse_totals(self):
        """Its rides, trips and fares."""
        return [*map(int, re.search(r"totals (\d+) (\d+) (\d+)", self.warehouse("sql", _TOTALS)).groups())]

    def drive(self, ride, actions, driver=None):
        """A driver has the name of the ride, unless another is given."""
        for action in actions:
            fare = {"fareCents": FARE_CENTS} if action == "complete" else {}
            self.api.act(ride, action, driverId=driver or ride, **fare)

    def stops(self):
        """By driver, of those who have any."""
        plans = {each.key.decode(): each.value for each in self.system.all_records("driver-holds")}
        return {
            driver: [f"{stop['kind']} {stop['rideId']}" for stop in plan["stops"]]
            for driver, plan in plans.items()
            if plan.get("stops")
        }

    def old_records(self):
        """How many of the changelogs' latest records are of format 1."""
        latest = {
            (topic, each.key): each.raw
            for topic in ("ride-state", "driver-holds")
            for each in self.system.all_records(topic)
        }
        return sum(b'"v":1' in value for value in latest.values() if value)
