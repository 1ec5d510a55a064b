"""How smoothly the map runs, and what it costs the other routes."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

from playwright.sync_api import sync_playwright

from benchmarks.calls import call_at_rate
from benchmarks.proximity import keep_pinging
from harness.rig import Rig, cpu_s, wait_for
from hexhail.percentile import percentile

_SECONDS = 15
_BROWSER_FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_FRAME_GAPS = """async (seconds) => {
    const times = [await new Promise(requestAnimationFrame)];
    while (times.at(-1) - times[0] < seconds * 1000) times.push(await new Promise(requestAnimationFrame));
    return times.slice(1).map((time, before) => time - times[before]);
}"""


def _other_route(port: int) -> str:
    """Times another route. It runs in a thread, since the browser's driver has an event loop in this one."""
    with ThreadPoolExecutor(1) as thread:
        took_ms = thread.submit(call_at_rate, port, repeat("/riders/r/rides"), 100, _SECONDS, bool).result()
    return f"p50 {percentile(took_ms, 0.5):.1f} ms, p99 {percentile(took_ms, 0.99):.0f} ms"


def frames(rig: Rig, cars: int) -> Iterator[str]:
    """In headless Chromium with no GPU, while every car is in view and moves."""
    api, *_ = rig.start("api", "gate", "matcher")
    with keep_pinging(rig, cars), sync_playwright() as playwright:
        wait_for(lambda: rig.metric("matcher", "drivers") >= cars, "the cars", every_s=0.5)
        yield f"another route, with no map open: {_other_route(api.settings.api_port)}"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.goto(api.settings.api_url)

        wait_for(lambda: len(page.inner_text("#free")) > 1, "the first cars", every_s=0.5)
        # One round of pings, for the view to take in the whole city.
        page.wait_for_timeout(5000)
        page.click("#home")
        page.click(".leaflet-control-zoom-out")
        wait_for(lambda: page.inner_text("#free") == f"{cars:,}", "all cars", 30, 0.5)
        before, gaps_ms = cpu_s(api.pid), page.evaluate(_FRAME_GAPS, _SECONDS)
        yield (
            f"{cars:,} cars: {len(gaps_ms) / _SECONDS:.0f} frames a second, "
            f"p99 gap {percentile(gaps_ms, 0.99):.0f} ms; "
            f"the API takes {(cpu_s(api.pid) - before) / _SECONDS:.0%} of a core"
        )
        # Stop drawing. The frames alone fill both cores, and a real browser is not on the API's machine.
        page.evaluate("window.requestAnimationFrame = () => {}")
        yield f"another route, with the map open: {_other_route(api.settings.api_port)}"
