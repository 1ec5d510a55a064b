import pytest

from topology.clock import now_ms


@pytest.fixture
def system(new_system):
    """One clean match. The stages have stopped, so whatever is planted stays as it is."""
    system = new_system()
    system.start()
    system.ping("car")
    system.request("ride")
    system.send("rider-requests", b"not a request")
    system.match("ride")
    system.await_records("dead-letters", 1)
    system.stop()
    return system


def test_the_audit_passes_and_then_fails_on_a_planted_double_booking(system):
    clean = system.command("audit")
    second = {"rideId": "planted", "driverVersion": 2}
    for record in list(system.all_records("ride-events")):
        system.send("ride-events", record.value | second, "planted")
    system.send("matched-rides", system.match("ride") | second)
    system.flush()

    planted = system.command("audit")

    assert clean.returncode == 0
    assert "2 request records, 1 of them dead letters" in clean.stdout
    assert planted.returncode == 1
    assert "driver car was in rides ride and planted at once" in planted.stdout
    assert planted.stdout.endswith("FAIL: 1 breaches\n")


@pytest.mark.slow
def test_the_audit_fails_on_a_planted_unanswered_request(system):
    long_ago = now_ms() - 600_000
    request = system.all_records("enriched-rider-requests")[0].value
    system.send("enriched-rider-requests", request | {"rideId": "planted", "receivedAt": long_ago})
    system.send("rider-requests", {"riderId": "lost", "lat": 1, "lon": 1}, timestamp=long_ago)
    system.flush()

    result = system.command("audit")

    assert result.returncode == 1
    assert "ride planted was never opened" in result.stdout
    assert "became neither a ride nor a dead letter" in result.stdout
