"""The live map in headless Chromium. Nothing listens at its tile server's address, unless a test says so."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.service import new_city, token

MARKUP = "<img src=x onerror=window.ran=1>"
FREE = [0x2D, 0xD4, 0xBF, 255]
COLOUR_IN_THE_MIDDLE = """() => {
    const canvas = [...document.querySelectorAll("#map canvas")].at(-1);
    return [...canvas.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data];
}"""


def show(page, api, point, zoom=16):
    page.goto(f"{api.base_url}/#{zoom}/{point[0]}/{point[1]}")


def middle(page, right=0):
    box = page.locator("#map").bounding_box()
    return box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2


def test_a_click_requests_a_ride_whose_story_shows_and_ids_stay_text(page, api, system):
    city = new_city()
    system.ping(MARKUP, city, products=[MARKUP])
    show(page, api, city)
    expect(page.locator("#free")).to_have_text("1")
    expect(page.locator("#regions")).to_have_text("1")
    page.wait_for_function(f"() => String(({COLOUR_IN_THE_MIDDLE})()) === String({FREE})")
    page.mouse.move(*middle(page))
    expect(page.locator(".leaflet-tooltip")).to_have_text(MARKUP)

    page.mouse.click(*middle(page, right=100))
    expect(page.locator(".request select")).to_have_value(MARKUP)
    page.get_by_role("button", name="Request a ride here").click()
    expect(page.locator("#story-outcome")).to_have_text(f"No car yet: driver {MARKUP} has the offer.")
    expect(page.locator("#searching")).to_have_text("1")

    ride = page.locator("#story-id").inner_text()
    page.get_by_label("Close", exact=True).click()
    api.act(ride, "accept", driverId=MARKUP)
    expect(page.locator("#fetching")).to_have_text("1")
    expect(page.locator("#matches li").first).to_contain_text(MARKUP)
    expect(page.locator("#p50")).to_have_text(re.compile(r"\d m?s"))
    page.mouse.click(*middle(page, right=100))
    expect(page.locator("#story-steps b")).to_have_text(["requested", "offered", "matched"])
    assert (page.evaluate("window.ran"), page.locator("img[src=x]").count()) == (None, 0)


def test_ten_thousand_cars_are_all_shown(page, api, system):
    city = new_city()
    for number in range(10_000):
        system.ping(
            f"many-{number}",
            point_at(city, number * 137.5, 25 * number**0.5),
            "ON_TRIP" if number % 4 else None,
        )
    system.flush()

    show(page, api, city, zoom=13)

    expect(page.locator("#carrying")).to_have_text("7,500")
    expect(page.locator("#free")).to_have_text("2,500")


def test_with_a_key_the_map_asks_for_an_operators_token_and_tiles_show_when_served(page, keyed, tile_port):
    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>')

    with ThreadingHTTPServer(("127.0.0.1", tile_port), Tiles) as tiles:
        threading.Thread(target=tiles.serve_forever, daemon=True).start()
        show(page, keyed, new_city())
        page.get_by_label("An operator's token").fill(token("operator", "ops"))
        page.get_by_role("button", name="Sign in").click()

        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
        expect(page.locator(".leaflet-control-attribution")).to_contain_text("<b>Tiles</b>")
        tiles.shutdown()
