"""The map says what is wrong, and never passes old figures for live ones."""

import re

import pytest
from playwright.sync_api import expect

from harness.rig import paused
from tests.hexhail.api.served.control_room import PHONE, show
from tests.hexhail.api.served.service import Api
from tests.system import TIMES_SQUARE, wait_for
from topology.clock import now_ms

pytestmark = pytest.mark.slow


def test_it_names_the_stage_that_is_down_and_goes_stale_without_the_api_or_kafka(page, kafka, new_system):
    system = new_system(search_timeout_s=600)
    api, state, notice = Api(system).await_ready(), page.locator("#state"), page.locator("#notice")
    page.set_viewport_size(PHONE)
    system.ping("d")
    system.request("r")
    page.clock.install()
    show(page, api, TIMES_SQUARE)

    expect(notice).to_contain_text(re.compile("the gate is down.*matching service does not answer"))
    system.start("gate", "matcher")
    expect(notice).to_have_text(
        re.compile("^Requests are coming in.*Hexhail's dispatcher process seems to be down.$")
    )
    system.start("dispatcher")
    expect(state).to_have_text("Live")
    expect(notice).to_be_empty()

    with paused([api.child.process.pid]):
        # By the page's own clock, so that a loaded machine changes nothing.
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 0.3)
        page.clock.run_for(2700)
        assert (state.inner_text(), notice.inner_text()[:27]) == ("Stale", "The server does not answer.")
        expect(notice).to_be_in_viewport()
        page.clock.resume()
    expect(state).to_have_text("Live")

    with paused([kafka.process.pid]):
        expect(notice).to_contain_text(
            "lost touch with the rest of the system (Kafka). What you see is out of date"
        )
    expect(state).to_have_text("Live")

    system.stop("api")
    expect(state).to_have_text("Stale")
    page.evaluate(_NOTE_NOTICES)
    system.start("api", api_port=api.base_url.port)
    expect(state).to_have_text("Live")
    assert not any("No car" in each for each in page.evaluate("window.notices"))


def test_one_unanswered_request_is_trouble_until_it_is_answered(page, new_system):
    system = new_system(search_timeout_s=600)
    api, state, notice = Api(system), page.locator("#state"), page.locator("#notice")
    system.start()
    system.request("earlier")
    api.await_ready().await_ride("earlier", sequence=1)
    show(page, api, TIMES_SQUARE)

    for stage in ("dispatcher", "gate"):
        system.stop(stage)
        # Neither a repeat nor nonsense will ever get a ride.
        system.request("earlier")
        system.send("rider-requests", b"nonsense")
        system.request(stage, note="Gate B")
        system.flush()
        asked_at = now_ms()
        listed = page.locator("#attention [data-key=unanswered] li")
        expect(listed).to_have_text([re.compile(f"rider-{stage}.*Gate B")])
        # By then the topics' last seconds show nothing amiss.
        snapshot = api.await_json(
            "/map/snapshot", lambda it, at=asked_at: it["now"] > at + 10_000, **_NOWHERE
        )
        assert (snapshot["stalled"], state.inner_text()) == ([stage], "Trouble")
        expect(notice).to_contain_text(stage)
        listed.click()
        expect(page.locator("#story-outcome")).to_contain_text("has not taken it up yet")

        system.start(stage)
        expect(state).to_have_text("Live")
        expect(listed).to_have_count(0)


def test_no_driver_is_silent_because_the_gate_or_kafka_was_away(kafka, new_system):
    system = new_system(driver_ttl_s=10, driver_silence_s=0, search_timeout_s=600, api_timeout_s=30)
    api = Api(system)
    system.start()
    api.await_ready().park("slow phone", TIMES_SQUARE)
    api.book("r", TIMES_SQUARE)
    api.await_ride("r", status="matched")

    def look():
        """Another car's pings go on. Gives the stalled stages, and how many drivers are listed."""
        system.ping("other", (1, 1))
        return api.json("/map/snapshot", **_NOWHERE)["stalled"], api.json("/map/attention")["silent"]["count"]

    def ping():
        system.ping("slow phone", timestamp=(at := now_ms()))
        api.await_json("/drivers/slow phone", lambda driver: driver["timestamp"] == at)
        api.await_json("/map/snapshot", lambda it: not it["isLoading"], **_NOWHERE)
        return at

    def is_over(at):
        assert look()[1] == 0
        return now_ms() > at

    stale_at = ping() + 11_000
    system.stop("gate")
    wait_for(lambda: is_over(stale_at), every_s=0.2)
    system.start("gate")
    wait_for(lambda: is_over(0) and look() == ([], 0), every_s=0.2)

    stale_at = ping() + 11_000
    wait_for(lambda: is_over(stale_at - 4000), every_s=0.2)
    with paused([kafka.process.pid]):
        wait_for(lambda: api.json("/map/attention")["silent"]["count"] or now_ms() > stale_at, every_s=0.2)
    assert look()[1] == 0
    wait_for(lambda: look()[1] == 1, "a TTL with pings and none from that phone", every_s=0.2)


_NOWHERE = dict.fromkeys(("south", "west", "north", "east"), 0)
_NOTE_NOTICES = """() => {
    const notice = document.getElementById("notice");
    window.notices = [];
    new MutationObserver(() => notices.push(notice.textContent)).observe(notice, { childList: true });
}"""
