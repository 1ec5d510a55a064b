import random
import sqlite3
from contextlib import closing

import pytest

from partitioners.cells import distance_m, point_at
from processors.places.quadrants import NUMBERS_PER_SPOT, first_number_at, nearest_first
from processors.places.terms import index_terms, ranks_of, rarest_first
from topology.stores.place_index import PlaceIndex

HERE = 40.758, -73.9855
CENTRES = [HERE, (0.001, 0.001), (-16.5, 179.99), (89.97, 0.0)]


@pytest.fixture
def index(tmp_path):
    with closing(PlaceIndex(tmp_path / "index")) as index:
        index.reset()
        yield index


def place(point, **texts):
    return {"latitude": point[0], "longitude": point[1], **texts}


def put_in_a_row(index, *names):
    """Each is farther from HERE than the one before, and its name is its id."""
    index.write({n.encode(): place(point_at(HERE, 0, 100 * i), name=n) for i, n in enumerate(names)}, b"")


@pytest.mark.parametrize(
    ("name", "queries"),
    [
        ("350 5th Avenue", ["350 Fifth Ave.", "5 av", "350 fif", "350 5t", "5TH AVENUE 350", "35"]),
        ("Fifth Ave", ["5th avenue", "5 aven"]),
        ("West 34th Street", ["W 34th St", "w34 str", "west thirty-fourth street", "W. 3"]),
        ("W 34 ST", ["West 34th Street"]),
        ("St. Mark's Place", ["saint marks pl", "st mark place", "St Mark\u2019s"]),
        ("Joe's Café", ["JOES CAFE", "joe's cafe\u0301", "joe caf"]),
        ("O'Hare", ["ohare", "o hare", "o'ha"]),
        ("J.F.K. Wal-Mart", ["jfk walmart", "j f k wal mart"]),
        ("Barnes & Noble", ["the barnes and noble", "barnes noble", "barnes&no"]),
        ("One Penn Plaza", ["1 penn plz", "on"]),
        ("Hauptstraße 5a", ["hauptstr. 5 A", "HAUPTSTRASSE 5", "hauptstra"]),
        ("Łódź Øst İzmir", ["lodz ost izmir"]),
        ("Красная площадь", ["КРАСНАЯ пл"]),
        ("Οδός Αθηνάς", ["ΟΔΟΣ ΑΘΗΝ"]),
        ("東京タワー", ["東京", "タワ", "ﾀﾜｰ"]),
        ("서울역", ["서울"]),
        ("สนามบินสุวรรณภูมิ", ["สุวรรณ"]),
        ("नई दिल्ली", ["दिल्"]),
        ("شَارِع ١٢", ["شارع 12"]),
        ("Near\0Or Not", ['"near" OR (not*', "NEAR(or, not)", "^near:or -not", "near\0or"]),
    ],
)
def test_a_place_is_found_however_it_is_typed(index, name, queries):
    put_in_a_row(index, "Decoy", name)

    assert {q: index.search(q, HERE, 5) for q in queries} == {q: [name] for q in queries}


@pytest.mark.parametrize("query", ["emp state", "mpire", "empire OR x", "*", '"', " ", "_=", "\ud800"])
def test_only_the_last_word_is_a_prefix_and_nothing_is_an_operator(index, query):
    put_in_a_row(index, "Empire State", "!!!")

    assert index.search(query, HERE, 5) == []


@pytest.mark.parametrize(
    ("query", "best_first"),
    [
        ("35", ["35 Broadway", "7 West 35th Street", "350 Broadway"]),
        ("Broadway 35", ["35 Broadway", "350 Broadway"]),
        ("34 W 35th S", ["34 West 35th Street", "35 West 34th Street"]),
        ("20 W 3", ["20 West 34th Street", "340 West 20th Street"]),
        ("5 5th Ave", ["5 5th Avenue, New York", "9 5th Avenue"]),
        ("5 aven", ["9 5th Avenue", "5 Park Avenue"]),
        ("plaza", ["The Plaza", "Plaza Deli"]),
    ],
)
def test_a_better_match_comes_before_a_nearer_one(index, query, best_first):
    put_in_a_row(index, *reversed(best_first))

    assert index.search(query, HERE, 5) == best_first


def test_with_no_position_a_short_name_that_matches_comes_first(index):
    put_in_a_row(index, "Empire State Gifts and Luggage", "Empire State Building")
    index.write({b"shop": place(HERE, name="Gifts", otherNames=["Empire State Gifts"])}, b"")

    assert index.search("empire st", None, 2) == ["Empire State Building", "Empire State Gifts and Luggage"]


LANGUAGES = ["Torre", "Tour", "Turm", "Torn", "Wieża"]


@pytest.mark.parametrize(
    ("query", "best_first"),
    [
        (
            "empire state",
            [
                {"name": "Empire State Building", "otherNames": LANGUAGES},
                {"name": "Empire State Deli"},
                {"name": "Empire State Gifts & Luggage"},
                {"name": "NY Gift", "otherNames": ["Empire State Gifts"]},
                {"name": "Starbucks", "address": "2 Empire State Plaza"},
            ],
        ),
        (
            "350 5th Ave",
            [
                {"address": "350 Fifth Avenue"},
                {"name": "Tower", "address": "350 5th Avenue, New York", "otherNames": LANGUAGES},
                {"name": "Chipotle", "address": "350 5th Avenue"},
            ],
        ),
    ],
)
def test_a_landmark_or_an_address_comes_before_nearer_shops(index, query, best_first):
    places = {b"%d" % n: place(point_at(HERE, 0, 900 - 20 * n), **each) for n, each in enumerate(best_first)}
    index.write(places, b"")

    assert index.search(query, HERE, 5) == [key.decode() for key in places]
    assert index.search(query, HERE, 1) == ["0"]


@pytest.mark.parametrize(
    ("query", "near", "far", "metres"),
    [
        ("mos", {"name": "Mos Burger"}, {"name": "Mos Burger", "otherNames": LANGUAGES[:3]}, 300),
        ("tow", {"name": "Tower Deli"}, {"name": "Tower", "otherNames": LANGUAGES}, 30_000),
        ("7 high st", {"name": "Deli", "address": "7 High St"}, {"address": "7 High St"}, 2000),
    ],
)
def test_another_branch_town_or_site_does_not_beat_the_nearest(index, query, near, far, metres):
    index.write({b"near": place(HERE, **near), b"far": place(point_at(HERE, 0, metres), **far)}, b"")

    assert index.search(query, HERE, 5) == ["near", "far"]


def test_name_address_and_other_names_are_searched_together(index):
    index.write({b"p": place(HERE, name="Чайка", address="7 High St", otherNames=["Seagull"])}, b"")

    assert index.search("seagull high street чай", None, 5) == ["p"]


@pytest.mark.parametrize("centre", CENTRES)
def test_after_changes_and_removals_the_nearest_matches_are_those_of_brute_force(index, centre):
    chance, places = random.Random(str(centre)), {}

    def somewhere():
        return point_at(centre, chance.uniform(0, 360), 500 + 19_000_000 * chance.random() ** 8)

    for _ in range(3):
        changes = {
            b"%d" % chance.randrange(900): place(somewhere(), name=chance.choice(["Cafe", "Cargo", "Bar"]))
            for _ in range(500)
        }
        changes |= {b"%d" % chance.randrange(900): None for _ in range(80)}
        index.write(changes, b"")
        places |= changes

    for _ in range(20):
        point, query, most = somewhere(), chance.choice(["C", "Car", "B"]), chance.choice([1, 10, 50])
        ranked = sorted(
            (distance_m(point, (each["latitude"], each["longitude"])), key.decode())
            for key, each in places.items()
            if each and each["name"].startswith(query)
        )
        assert index.search(query, point, most) == [key for _, key in ranked[:most]]


@pytest.mark.parametrize("spacing_m", [0, 20])
def test_the_nearest_of_many_is_found_after_reading_few(spacing_m):
    points = [point_at(HERE, 137.5 * n, spacing_m * n**0.5) for n in range(10_000)]
    rows, taken = sorted((first_number_at(*point) + n, *point) for n, point in enumerate(points)), []

    def read(first, last, most):
        taken.extend(found := [row for row in rows if first <= row[0] <= last][:most])
        return found

    assert next(nearest_first(read, HERE)) == first_number_at(*HERE)
    assert len({*taken}) == len(taken) < 1000


def test_a_search_asks_for_fewer_terms_and_the_same_places_have_them():
    chance, words = (
        random.Random(1),
        ["3", "35", "350", "35th", "W", "West", "St", "Star", "One", "Fifth", "5"],
    )

    def text():
        return " ".join(chance.choices(words, k=chance.randint(1, 4)))

    places = [{*index_terms([text(), text()]).split()} for _ in range(500)]
    for terms in (terms for _ in range(200) for terms in ranks_of(text())):
        asked = {*rarest_first(terms)}
        assert [asked <= each for each in places] == [terms <= each for each in places]
    assert rarest_first({"_65", "65=", "65_o", "oak=", "oak_s", "street"}) == [
        "oak_s",
        "65_o",
        "_65",
        "street",
    ]


def test_a_merge_changes_no_result_and_is_not_repeated_for_a_small_change(index):
    def write(numbers):
        index.write({b"%d" % n: place(point_at(HERE, 0, 9 * n), name=f"{n} Oak St") for n in numbers}, b"")

    for start in range(3):
        write(range(start, 3000, 3))
    index.write({b"1": None}, b"")
    assert index.is_scattered()

    while index.merge_some():
        assert index.search("oak st", HERE, 3) == ["0", "2", "3"]
    assert not index.is_scattered()

    write([1])
    assert (index.is_scattered(), index.search("oak st", HERE, 3)) == (False, ["0", "1", "2"])


def test_more_places_than_a_spot_has_numbers_are_all_kept(index):
    index.write({b"%d" % n: place(HERE, name="A") for n in range(NUMBERS_PER_SPOT)}, b"")
    for key in (b"x", b"y"):
        index.write({key: place(HERE, name="B")}, b"")

    assert sorted(index.search("b", HERE, 5)) == ["x", "y"]


@pytest.mark.parametrize("change", ["PRAGMA user_version = 0", "UPDATE checkpoint SET unicode_version = '1'"])
def test_an_index_outlives_a_restart_unless_its_terms_were_made_by_other_rules(index, tmp_path, change):
    index.write({b"p": place(HERE, name="Bar")}, b"here")
    index.close()

    with closing(PlaceIndex(tmp_path / "index")) as again:
        assert (again.checkpoint(), again.search("bar", None, 1)) == (b"here", ["p"])
        with closing(sqlite3.connect(tmp_path / "index")) as db, db:
            db.execute(change)
        assert again.checkpoint() is None
        again.reset()
        assert again.search("bar", None, 1) == []
