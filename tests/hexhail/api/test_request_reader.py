"""The control room waits only for requests that the gate will take."""

from hexhail.api.control.requests import RequestReader
from topology.clock import now_ms

MINUTE_MS, DAY_MS = 60_000, 86_400_000


def test_a_request_whose_time_the_gate_will_refuse_is_not_waited_for(new_system):
    system, now = new_system(), now_ms()
    system.request("hailed just now", hailedDriverId="d", hailedAt=now - MINUTE_MS)
    system.request("hailed long ago", hailedDriverId="d", hailedAt=now - 2 * DAY_MS)
    system.request("wanted long ago", pickupAt=now - 2 * DAY_MS)
    system.flush()

    seen = RequestReader(system.settings, system.admin).between(now - MINUTE_MS, now_ms() + MINUTE_MS)

    assert [(request["rideId"], stage) for request, stage in seen] == [("hailed just now", "gate")]
