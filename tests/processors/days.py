"""Short stories that between them give each reason of stops, broadcasts, reservations and hails."""

from partitioners.cells import point_at
from processors.schema.drivers import MAX_RESERVATIONS
from tests.processors.company import HERE, Company, stop, to
from tests.processors.test_sharing import two_riders

_NEAR, _FAR = point_at(HERE, 0, 300), point_at(HERE, 0, 3000)
_HOUR_MS = 3_600_000
_OPS = {"operatorId": "o"}


def stories():
    return [_routes(), _chain(), _broadcast(), _reservations(), _leads(), _hails(), _shadow(), _shared()]


def _company(*drivers, **rules):
    company = Company(**rules)
    for driver in drivers:
        _license(company, driver)
        company.park(driver)
    return company


def _license(company, driver, until="2099-01-01"):
    company.suspend(driver, "set_profile", licensedUntil=until)


def _reserve(company, ride, driver, in_ms):
    company.send_request(ride, pickupAt=company.now_ms + in_ms)
    company.wait(0.5)
    company.send_action(ride, "assign", driverId=driver, **_OPS)
    company.wait(0.5)


def _routes():
    company = _company("d")
    company.request("a", stops=[stop(_NEAR)], **to(_FAR))
    company.act("a", "start")
    for index in (0, 0, 1):
        company.act("a", "reach_stop", stopIndex=index)
    company.act("a", "reroute", stops=[stop(_FAR)] * 8, **_OPS)
    company.act("a", "cancel", ifSequence=1, **_OPS)
    for _ in range(2):
        company.send_action("a", "reroute", stops=[], **_OPS)
    company.request("b")
    company.act("b", "reroute", stops=[stop(_FAR)], **_OPS)
    return company


def _chain():
    company = _company("d", chain_within_s=120)
    company.request("a", **to(_NEAR))
    company.act("a", "start")
    company.request("b", _NEAR)
    company.park("spare")
    company.act("a", "reroute", **to(_FAR), **_OPS)
    return company


def _broadcast():
    company = _company("d", "busy", "lapsed", "slow", mode="offer", broadcast_after_s=0, require_profile=True)
    company.request("a")
    company.request("b", hailedDriverId="busy")
    _license(company, "lapsed", "2020-01-01")
    for driver in ("busy", "lapsed", "d", "d"):
        company.send_action("a", "accept", driverId=driver)
    company.wait(1)
    return company


def _reservations():
    company = _company("d", partitions=1)
    _reserve(company, "soon", "d", _HOUR_MS // 3)
    company.request("now")
    company.act("now", "assign", driverId="d", **_OPS)
    for number in range(MAX_RESERVATIONS + 1):
        company.send_request(f"r{number}", pickupAt=company.now_ms + (2 + number) * _HOUR_MS)
        company.wait(0.05)
        company.send_action(f"r{number}", "assign", driverId="d", **_OPS)
    company.wait(1)
    company.act("r0", "assign", driverId="d", **_OPS)
    company.act("r0", "cancel")
    company.act("r1", "redispatch", **_OPS)
    _reserve(company, "clash", "d", _HOUR_MS // 3)
    company.act("r2", "reschedule", pickupAt=company.now_ms + 500 * _HOUR_MS, **_OPS)
    company.act("r2", "reschedule", pickupAt=company.ride("r3")["pickupAt"], **_OPS)
    return company


def _leads():
    drivers = "busy", "silent", "suspended", "lapsed"
    company = _company(*drivers, require_profile=True)
    for driver in drivers:
        _reserve(company, driver, driver, 630_000)
    company.request("hail", hailedDriverId="busy")
    company.silence("silent")
    company.suspend("suspended")
    _license(company, "lapsed", "2020-01-01")
    company.wait(30)
    return company


def _hails():
    company = _company("d", "suspended", require_profile=True)
    company.suspend("suspended")
    for number, driver in enumerate(["d", "d", "suspended", "stranger"]):
        company.request(f"r{number}", hailedDriverId=driver)
    return company


def _shadow():
    company = _company("d", mode="shadow")
    company.request("a")
    return company


def _shared():
    company = two_riders()
    company.act("a", "reroute", dropoffLat=40.8, dropoffLon=-73.9, **_OPS)
    return company
