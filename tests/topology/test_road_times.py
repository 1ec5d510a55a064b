"""OSRM itself, from a folder and from a local server."""

import pytest

from hexhail.local.broker import free_port
from processors.matcher.roads import RoadQuery, RoadTimes
from tests.town import ISLAND, ONE_WAY, WEST_BANK, osrm_server, spot
from topology.errors import HexhailError
from topology.roads.engines import open_engine
from topology.roads.eta import answer, trip_by_road

FAR_AWAY = (41.0, -73.0)


@pytest.fixture(params=["folder", "server"])
def engine(request, town):
    if request.param == "folder":
        yield open_engine(str(town))
        return
    with osrm_server(town) as (url, _):
        yield open_engine(url)


def seconds(engine, pickup, *cars):
    return answer(engine, RoadQuery(pickup, [(*car, -1)[:3] for car in cars])).pickup_s


def test_the_nearest_car_is_not_the_fastest_across_a_river_or_on_a_one_way_street(engine):
    across, same_bank = seconds(engine, spot(8, WEST_BANK), spot(8, WEST_BANK + 1), spot(8, WEST_BANK - 3))
    assert across > 4 * same_bank > 0

    past, coming = seconds(engine, spot(4.4, ONE_WAY), spot(4.6, ONE_WAY), spot(3, ONE_WAY))
    assert past > 2 * coming > 0


def test_a_car_heading_away_takes_longer_and_an_impossible_heading_is_ignored(engine):
    cars = [(*spot(3.5, 1), heading) for heading in (360, 180, 90, -1)]
    toward, away, across, unknown = first = seconds(engine, spot(4, 1), *cars)
    assert toward == across == unknown < away
    assert engine.astray == {cars[2]}
    assert seconds(engine, spot(4, 1), *cars) == first


def test_a_car_off_the_map_or_cut_off_has_no_time_and_spoils_no_others(engine):
    times = seconds(engine, spot(4, 1), FAR_AWAY, spot(ISLAND, 0.5), spot(3, 1))
    assert times == [None, None, pytest.approx(200 / (25 / 3.6), rel=0.1)]


def test_a_pickup_off_the_map_has_no_times_and_a_dropoff_off_it_no_trip(engine):
    car = (*spot(3, 1), -1)
    assert answer(engine, RoadQuery(FAR_AWAY, [car], spot(1, 1))) == RoadTimes(None)
    assert answer(engine, RoadQuery(FAR_AWAY, [], legs=[(spot(3, 1), FAR_AWAY)])) == RoadTimes(None)
    assert answer(engine, RoadQuery(spot(4, 1), [car], FAR_AWAY)).trip is None


def test_a_trip_is_measured_along_the_roads(engine):
    metres, time_s = answer(engine, RoadQuery(spot(2, WEST_BANK), [], spot(2, WEST_BANK + 1))).trip
    assert (metres, time_s) == (pytest.approx(1000, rel=0.01), pytest.approx(150, rel=0.1))


def test_legs_that_share_a_start_or_an_end_take_the_times_of_their_routes(engine):
    hub, others = (
        spot(4.4, ONE_WAY),
        [spot(4.6, ONE_WAY), spot(8, WEST_BANK + 1), FAR_AWAY, spot(ISLAND, 0.5)],
    )
    legs = [*((hub, each) for each in others), *((each, hub) for each in others), (spot(1, 1), spot(2, 2))]

    times = answer(engine, RoadQuery(hub, [], legs=legs)).legs_s

    routes = [trip_by_road(engine, *leg) for leg in legs]
    assert times == [route and pytest.approx(route[1], abs=1) for route in routes]
    assert times.count(None) == 4


def test_a_server_that_is_down_is_named_without_anyones_position():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(HexhailError, match=f"^{url} does not answer: NewConnectionError$"):
        seconds(open_engine(url), spot(4, 1), spot(3, 1))
