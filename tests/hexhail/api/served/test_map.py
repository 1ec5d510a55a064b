"""What the map draws and counts. Nothing listens at its tile server's address, unless a test says so."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from partitioners.cells import cell_to_point, point_at
from tests.hexhail.api.served.control_room import (
    MARKUP,
    axe_findings,
    confirm,
    middle,
    press,
    ran_markup,
    show,
    sign_in,
)
from tests.hexhail.api.served.service import Api, new_city, token

FREE = [0x2D, 0xD4, 0xBF, 255]
COLOUR_IN_THE_MIDDLE = """() => {
    const canvas = [...document.querySelectorAll("#map canvas")].at(-1);
    return [...canvas.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data];
}"""


def test_a_click_books_a_ride_whose_story_shows_and_ids_stay_text(page, api, system):
    city = new_city()
    system.ping(MARKUP, city, products=[MARKUP])
    show(page, api, city)
    expect(page.locator("#free")).to_have_text("1")
    expect(page.locator("#regions")).to_have_text("0")
    page.get_by_label("Regions").check()
    expect(page.locator("#regions")).to_have_text("1")
    page.wait_for_function(f"() => String(({COLOUR_IN_THE_MIDDLE})()) === String({FREE})")
    page.mouse.move(*middle(page))
    expect(page.locator(".leaflet-tooltip")).to_have_text(MARKUP)

    page.mouse.click(*middle(page, right=100))
    expect(page.get_by_label("Product")).to_have_value(MARKUP)
    page.get_by_label("Rider's id").fill(MARKUP)
    press(page, "Review and book")
    confirm(page, "Booked.")
    expect(page.locator("#story-outcome")).to_contain_text(f"{MARKUP}\u2069 has the offer for")
    expect(page.locator("#searching")).to_have_text("1")

    ride = page.locator("#card-name").inner_text()
    press(page, "Close")
    api.act(ride, "accept", driverId=MARKUP)
    expect(page.locator("#fetching")).to_have_text("1")
    expect(page.locator("#p50")).to_have_text(re.compile(r"\d m?s"))
    press(page, "Matches")
    expect(page.locator("#matches li").first).to_contain_text(MARKUP)
    page.mouse.click(*middle(page))
    expect(page.locator("#story-steps li")).to_contain_text(
        ["Requested by operator", "Offered to", "accepted"]
    )
    assert not ran_markup(page)


@pytest.mark.slow
def test_a_car_can_be_chosen_between_a_snapshot_and_its_first_frame(page, api, system):
    city = new_city()
    system.ping("undrawn", city)
    show(page, api, city)
    expect(page.locator("#free")).to_have_text("1")

    page.evaluate("() => { window.requestAnimationFrame = () => 0 }")
    # The page asks for the next once it has taken the one before.
    for _ in range(2):
        page.wait_for_event("request", lambda request: "map/snapshot" in request.url)
    page.mouse.click(*middle(page))

    expect(page.locator("#card-name")).to_have_text("undrawn")


@pytest.mark.slow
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


@pytest.mark.slow
def test_counts_are_of_what_is_on_the_screen_and_the_address_moves_the_view(page, api, system):
    city = new_city()
    # At this zoom the screen ends 820 m north of its middle, and the page asks for 160 m more.
    for name, metres in {"within": 700, "just beyond": 900}.items():
        system.ping(name, point_at(city, 0, metres))
    show(page, api, city, zoom=15)
    expect(page.locator("#free")).to_have_text("2")

    page.evaluate("(hash) => { location.hash = hash }", f"16/{city[0]}/{city[1]}")

    expect(page.locator("#free")).to_have_text("1")


@pytest.mark.slow
def test_a_surge_area_shows_while_its_centre_is_out_of_view(page, api):
    city = new_city()
    for number in range(12):
        api.book(f"surging-{number}", city, f"surger-{number}")
    (area,) = api.await_json(
        "/surge", lambda found: found["results"][0]["multiplier"] > 1, latitude=city[0], longitude=city[1]
    )["results"]

    show(page, api, point_at(cell_to_point(int(area["h3Key"])), 0, 300), zoom=19)

    expect(page.locator("#surge")).to_have_text("1")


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
        for wrong, said in [
            ("nönsense", "That token is not valid."),
            (token("rider", "r"), "That token is not an operator's."),
        ]:
            sign_in(page, wrong)
            expect(page.locator("#notice")).to_have_text(said)
        sign_in(page, f"Bearer {token('operator', 'ops')} ")

        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
        expect(page.locator(".leaflet-control-attribution")).to_contain_text("<b>Tiles</b>")
        tiles.shutdown()
    expect(page.locator("#tiles")).to_be_hidden()


@pytest.mark.slow
def test_with_no_map_tiles_no_third_party_is_called_until_the_operator_asks(page, system, replicas):
    api, elsewhere = Api(system, map_tiles=None).await_ready(), []

    def answer_in_its_place(route):
        elsewhere.append(route.request.url)
        route.fulfill(content_type="image/svg+xml", body='<svg xmlns="http://www.w3.org/2000/svg"/>')

    def calls_on_reload():
        page.goto("about:blank")
        elsewhere.clear()
        show(page, api, (40.75, -73.98))
        expect(page.locator("#state")).to_have_text("Live")
        return elsewhere

    page.route(lambda url: not url.startswith(str(api.base_url)), answer_in_its_place)
    assert calls_on_reload() == []
    assert axe_findings(page) == []

    press(page, "Show streets from OpenStreetMap")
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
    assert {url.split("/")[2] for url in elsewhere} == {"tile.openstreetmap.org"}
    expect(page.locator("#panel")).to_be_hidden()
    calls_on_reload()
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()

    press(page, "Hide streets from OpenStreetMap")
    assert calls_on_reload() == []
    api.child.process.terminate()
