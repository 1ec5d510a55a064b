"""Stories of a driver who is near the end of the trip `first`, beside the rider of `next`."""

from partitioners.cells import point_at
from tests.processors.company import HERE, Company

START, NEAR_END = point_at(HERE, 0, 5000), point_at(HERE, 0, 300)
PICKUP = point_at(HERE, 90, 100)


def on_a_trip(at=NEAR_END, shapes=None, **rules):
    company = Company(shapes, **{"chain_within_s": 120} | rules)
    company.park("d", START)
    company.request("first", START, dropoffLatitude=HERE[0], dropoffLongitude=HERE[1])
    if rules.get("mode") == "offer":
        company.act("first", "accept")
    company.act("first", "start")
    company.park("d", at, status="ON_TRIP")
    return company


def chained(**rules):
    company = on_a_trip(**rules)
    company.request("next", PICKUP)
    return company


def starts_too_soon():
    company = chained()
    company.send_action("next", "start", driverId="d")
    company.wait(5)
    return company


def overruns(other_m=500):
    company = chained()
    company.park("other", point_at(PICKUP, 180, other_m))
    company.wait(80)
    return company


def is_cancelled(other_m=100):
    company = chained()
    company.park("other", point_at(PICKUP, 180, other_m))
    company.act("first", "cancel", operatorId="o")
    return company


def is_suspended(**rules):
    company = chained(**rules)
    company.park("other", point_at(PICKUP, 180, 1500))
    company.suspend("d")
    return company
