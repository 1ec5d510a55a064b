"""A ride is billed for what its car drove. The tariff is the default, and each car pings every 3 s."""

import random

import pytest

from partitioners.cells import point_at
from processors.kernel import is_track
from processors.schema.commands import COMMAND, LiveStatus, TrackReport, command_record
from processors.schema.topics import DISPATCH_COMMANDS
from tests.processors.company import HERE, Company

PING_S = 3
NORTH, EAST, SOUTH = 0, 90, 180


def north(metres):
    return point_at(HERE, NORTH, metres)


class Taxi:
    """The car of the driver `d`, which has the ride `a`."""

    def __init__(self, dropoff=None, at=HERE, by_actions=False, offset_ms=0, **rules):
        self.company, self.place, self.by_actions = Company(**rules), at, by_actions
        self.status, self.offset_ms = "AVAILABLE", offset_ms
        self.ping()
        self.company.wait(1)
        ends = {"dropoffLat": dropoff[0], "dropoffLon": dropoff[1]} if dropoff else {}
        if self.company.request("a", **ends)["type"] == "offered":
            self.company.act("a", "accept")

    def ping(self, place=None, **fields):
        usual = {
            "timestamp": self.company.now_ms + self.offset_ms,
            "status": None if self.by_actions else self.status,
        }
        self.company.send_ping("d", place or self.place, **usual | fields)

    def say(self, status):
        self.status = status
        self.ping()

    def start(self):
        self._step("ON_TRIP", "start")

    def end(self, **fields):
        """Gives the ride's last event, once the meter has been read."""
        self._step("AVAILABLE", "complete", **fields)
        self.company.wait(2.5)
        return self.ride

    def drive(self, bearing, metres, seconds, send=None):
        """At a steady speed. `send` takes the place of the phone."""
        origin = self.place
        for passed_s in [*range(PING_S, seconds, PING_S), seconds]:
            self.company.wait(passed_s % PING_S or PING_S)
            self.place = point_at(origin, bearing, metres * passed_s / seconds)
            (send or self.ping)()

    def stand(self, seconds, send=None):
        self.drive(NORTH, 0, seconds, send)

    @property
    def ride(self):
        return self.company.ride("a")

    @property
    def story(self):
        return self.company.story("a")

    def commands(self, kind):
        sent = (each for each in self.company.cluster.broker.history if each.topic == DISPATCH_COMMANDS)
        return [command for each in sent if isinstance(command := COMMAND.decode(each.value), kind)]

    def _step(self, status, verb, **fields):
        self.say(status)
        if self.by_actions:
            self.company.send_action("a", verb, driverId="d", **fields)


def silence():
    pass


def near(value, leeway):
    return pytest.approx(value, abs=leeway)


@pytest.fixture(
    params=[{}, {"by_actions": True}, {"by_actions": True, "mode": "offer"}],
    ids=["pings", "actions", "offers"],
)
def new_taxi(request):
    return lambda *given, **more: Taxi(*given, **request.param | more)


def test_a_trip_with_no_dropoff_is_billed_for_its_distance(new_taxi):
    taxi = new_taxi()
    taxi.start()
    taxi.drive(NORTH, 6000, 298)
    ride = taxi.end()

    assert (ride["type"], ride["fareCents"], ride["fareSource"]) == ("completed", 1324, "tariff")
    assert (ride["tripDistanceM"], ride["tripDurationS"], ride["distanceSource"]) == (6000, 298, "pings")
    assert "adjusted" not in taxi.story


def test_a_rider_who_gets_out_early_pays_for_the_way_so_far(new_taxi):
    taxi = new_taxi(north(15_000))
    taxi.start()
    taxi.drive(NORTH, 2000, 201)
    taxi.end()
    taxi.drive(EAST, 120, 12)

    assert (taxi.ride["type"], taxi.ride["tripDistanceM"], taxi.ride["tripDurationS"]) == (
        "completed",
        2000,
        201,
    )


def test_the_way_out_and_the_way_back_both_count(new_taxi):
    taxi = new_taxi(HERE)
    taxi.start()
    taxi.drive(NORTH, 1000, 51)
    taxi.drive(SOUTH, 1000, 51)
    assert taxi.end()["tripDistanceM"] == 2000


def test_the_way_to_the_pickup_does_not_count(new_taxi):
    taxi = new_taxi(at=north(-1500))
    taxi.drive(NORTH, 1500, 151)
    taxi.company.wait(1)
    taxi.start()
    taxi.drive(EAST, 900, 90)
    assert taxi.end()["tripDistanceM"] == near(900, 5)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("error_m", [lambda chance: chance.uniform(-5, 5), lambda chance: chance.gauss(0, 5)])
def test_a_car_that_stands_drives_next_to_nothing(seed, error_m):
    taxi, chance = Taxi(), random.Random(seed)
    taxi.start()
    taxi.stand(600, lambda: taxi.ping(point_at(north(error_m(chance)), EAST, error_m(chance))))
    assert taxi.end()["tripDistanceM"] < 40


@pytest.mark.parametrize("off_m", [150, 900, 40_000])
@pytest.mark.parametrize("wild", [{1}, {12}, {12, 13}, {12, 14}, {10, 11, 12, 13, 14}, {29}], ids=str)
def test_wild_fixes_add_nothing(off_m, wild):
    taxi, numbers = Taxi(), iter(range(1, 100))
    taxi.start()
    taxi.drive(NORTH, 900, 90, lambda: taxi.ping(point_at(taxi.place, EAST, off_m * (next(numbers) in wild))))
    assert taxi.end()["tripDistanceM"] == near(900, 10)


@pytest.mark.parametrize("first_two_m", [(72, 172), (85, 177)])
def test_a_dash_that_is_under_way_at_its_first_fix_counts(first_two_m):
    taxi = Taxi(north(177), by_actions=True)
    taxi.stand(9)
    taxi.company.wait(1)
    taxi.company.send_action("a", "start", driverId="d")
    for after_s, metres in zip((2.9, 4, 4, 4, 4), (*first_two_m, 177, 177, 177), strict=True):
        taxi.company.wait(after_s)
        taxi.place = north(metres)
        taxi.ping()
    assert taxi.end()["tripDistanceM"] == near(177, 10)


def test_a_wild_fix_at_the_very_end_adds_nothing():
    taxi = Taxi()
    taxi.start()
    taxi.drive(NORTH, 900, 90)
    taxi.stand(15)
    taxi.company.wait(PING_S)
    taxi.place = point_at(taxi.place, EAST, 150)
    assert taxi.end()["tripDistanceM"] == near(900, 30)


@pytest.mark.parametrize(("accuracy_m", "error_m"), [(150, 150), (2000, 1500), (None, 300)])
def test_fixes_from_masts_add_nothing(accuracy_m, error_m):
    taxi, chance = Taxi(), random.Random(1)

    def coarsely():
        taxi.ping(
            point_at(taxi.place, chance.uniform(0, 360), chance.uniform(0.5, 1) * error_m),
            accuracyM=accuracy_m,
        )

    taxi.start()
    taxi.drive(NORTH, 1200, 120)
    taxi.drive(NORTH, 450, 45, coarsely)
    taxi.drive(NORTH, 1200, 120)
    assert taxi.end()["tripDistanceM"] == pytest.approx(2850, rel=0.03)


@pytest.mark.parametrize(("seconds", "metres", "source"), [(54, 2000, "pings"), (90, 2300, "estimate")])
def test_a_gap_is_its_straight_line_or_if_long_an_estimate(new_taxi, seconds, metres, source):
    taxi = new_taxi()
    taxi.start()
    taxi.drive(NORTH, 500, 30)
    taxi.drive(NORTH, 1000, seconds, silence)
    taxi.ping()
    taxi.drive(NORTH, 500, 30)
    ride = taxi.end()
    assert (ride["tripDistanceM"], ride["distanceSource"]) == (metres, source)


@pytest.mark.parametrize("offset_ms", [0, -8000, 2000, 60_000])
@pytest.mark.parametrize("upload", ["before", "after", "twice", "much later"])
def test_a_buffer_fills_its_gap_whenever_it_comes(new_taxi, upload, offset_ms):
    taxi, buffer = new_taxi(offset_ms=offset_ms), []

    def keep():
        buffer.append((taxi.place, taxi.company.now_ms + offset_ms))

    def send_buffer():
        for place, timestamp in buffer:
            taxi.ping(place, timestamp=timestamp, status="ON_TRIP")

    taxi.stand(9)
    taxi.start()
    taxi.drive(NORTH, 300, 30)
    for bearing in (EAST, NORTH, EAST + 180):
        taxi.drive(bearing, 300, 30, keep)
    taxi.company.wait(0.5)
    uploads = {
        "before": [send_buffer, taxi.ping],
        "after": [taxi.ping, send_buffer],
        "much later": [taxi.ping],
    }
    for send in uploads.get(upload) or uploads["before"] * 2:
        send()
    taxi.drive(NORTH, 900, 90)
    taxi.end()
    if upload == "much later":
        send_buffer()
        taxi.company.wait(1)

    assert taxi.ride["tripDistanceM"] == near(2100, 10)
    assert taxi.ride["type"] == ("adjusted" if upload == "much later" else "completed")


@pytest.mark.parametrize(("before_ms", "after_ms"), [(600_000, 0), (0, 600_000), (-10_000, 0), (45_000, 0)])
def test_a_phone_whose_clock_is_set_midway_is_metered_rightly(before_ms, after_ms):
    taxi = Taxi(by_actions=True, offset_ms=before_ms)
    taxi.start()
    taxi.drive(NORTH, 900, 90)
    taxi.offset_ms = after_ms
    taxi.drive(EAST, 900, 90)
    assert taxi.end()["tripDistanceM"] == near(1800, 30)


def test_a_trip_across_regions_and_matchers_is_whole_at_once(new_taxi):
    taxi = new_taxi(region_resolution=8, max_pickup_m=100)
    taxi.start()
    for bearing in (NORTH, EAST, NORTH, EAST):
        taxi.drive(bearing, 1500, 51)
    ride = taxi.end()
    assert (ride["type"], ride["tripDistanceM"]) == ("completed", near(6000, 2))


@pytest.mark.parametrize("after_s", [30, 100, 200, 290])
def test_a_matchers_crash_loses_no_more_than_an_estimate_bridges(new_taxi, after_s):
    taxi = new_taxi()
    taxi.start()
    taxi.drive(NORTH, 10 * after_s, after_s)
    for matcher in taxi.company.cluster.matchers:
        matcher.restart()
    taxi.drive(NORTH, 10 * (600 - after_s), 600 - after_s)
    assert 6000 - 5 <= taxi.end()["tripDistanceM"] <= 6000 + 0.3 * 1200


def test_a_matcher_that_stops_in_order_loses_nothing():
    taxi = Taxi()
    taxi.start()
    taxi.drive(NORTH, 500, 51)
    taxi.drive(EAST, 500, 51)
    for matcher in taxi.company.cluster.matchers:
        taxi.company.cluster.send(matcher.stage.assign(frozenset()))
        matcher.restart()
    taxi.drive(NORTH, 300, 30)
    assert taxi.end()["tripDistanceM"] == 1300


def test_no_command_is_sent_for_each_ping():
    taxi = Taxi(at=north(-1900))
    taxi.start()
    taxi.drive(NORTH, 7900, 1200)
    taxi.end()
    assert len(taxi.commands(TrackReport)) + len(taxi.commands(LiveStatus)) < 1200 / PING_S / 6


def test_a_long_trip_keeps_its_distance_in_a_bounded_track():
    taxi = Taxi()
    taxi.start()
    for turn in range(60):
        taxi.drive((NORTH, EAST)[turn % 2], 900, 120)
    largest = max(len(each.value or b"") for each in taxi.company.cluster.broker.history)
    assert (taxi.end()["tripDistanceM"], largest < 25_000) == (pytest.approx(54_000, rel=0.002), True)


def test_the_drivers_own_distance_comes_first():
    taxi = Taxi(by_actions=True)
    taxi.start()
    taxi.drive(NORTH, 3000, 300)
    ride = taxi.end(tripDistanceM=4000)
    assert (ride["tripDistanceM"], ride["distanceSource"], ride["fareCents"]) == (4000, "driver", 1025)


def test_with_no_pings_the_ride_waits_two_seconds_and_takes_the_quotes_distance():
    company = Company()
    company.request("a", dropoffLat=north(2000)[0], dropoffLon=HERE[1])
    company.act("a", "assign", operatorId="o", driverId="radio")
    company.act("a", "start")
    company.send_action("a", "complete", driverId="radio")
    company.send_action("a", "tip", riderId="rider-a", tipCents=200)
    company.wait(1.9)
    assert company.story("a")[-1] == "started"
    company.wait(0.3)

    completed, tipped = company.events("a")[-2:]
    assert (completed["tripDistanceM"], completed["distanceSource"]) == (2600, "estimate")
    assert (completed["action"], completed["tipCents"]) == ("complete", None)
    assert (tipped["type"], tipped["tipCents"], tipped["fareCents"]) == (
        "adjusted",
        200,
        completed["fareCents"],
    )


def test_a_phone_that_dies_midway_is_taken_to_have_reached_the_dropoff():
    taxi = Taxi(north(3000), by_actions=True)
    taxi.start()
    taxi.drive(NORTH, 2000, 201)
    taxi.company.wait(120)
    taxi.company.send_action("a", "complete", driverId="d")
    taxi.company.wait(3)
    assert (taxi.ride["tripDistanceM"], taxi.ride["tripDurationS"]) == (3300, 321)


@pytest.mark.parametrize("dropoff", [north(750), None])
@pytest.mark.parametrize("driven_since_m", [0, 3000])
def test_a_phone_that_dies_at_the_dropoff_bills_no_time_until_it_is_back(new_taxi, dropoff, driven_since_m):
    taxi = new_taxi(dropoff)
    taxi.start()
    taxi.drive(NORTH, 750, 75)
    taxi.drive(EAST, driven_since_m if dropoff else 0, 500, silence)
    taxi.end()
    taxi.stand(12)
    assert (taxi.ride["tripDurationS"], taxi.ride["tripDistanceM"]) == (75, 750)


def test_a_round_trip_with_no_pings_keeps_its_time():
    taxi = Taxi(HERE, by_actions=True)
    taxi.start()
    taxi.stand(9)
    taxi.company.wait(900)
    assert taxi.end()["tripDurationS"] == 909


def test_a_trip_that_was_never_started_is_metered_from_the_pickup():
    taxi = Taxi(at=north(-600), by_actions=True)
    taxi.drive(NORTH, 600, 60)
    taxi.stand(30)
    taxi.drive(EAST, 2400, 240)
    ride = taxi.end()
    assert (ride["tripDistanceM"], ride["tripDurationS"], ride["attention"]) == (2400, 240, None)


@pytest.mark.parametrize("flickers", [1, 30])
def test_one_available_far_from_the_dropoff_ends_no_trip(flickers):
    taxi = Taxi(north(8000))
    taxi.start()
    taxi.drive(NORTH, 300, 30)
    taxi.company.send_request("b", north(300))
    for _ in range(flickers):
        taxi.status = "AVAILABLE"
        taxi.drive(NORTH, 30, 3)
        taxi.status = "ON_TRIP"
        taxi.drive(NORTH, 90, 9)
    taxi.drive(NORTH, 7700 - 120 * flickers, 770 - 12 * flickers)
    assert (taxi.story[-1], taxi.company.ride("b")["driverId"]) == ("started", None)

    ride = taxi.end()
    assert (ride["type"], ride["tripDistanceM"], ride["tripDurationS"]) == ("completed", near(8000, 1), 800)


def test_a_last_available_far_from_the_dropoff_ends_the_trip_at_its_own_time():
    taxi = Taxi(north(8000))
    taxi.start()
    taxi.drive(NORTH, 600, 60)
    taxi.say("AVAILABLE")
    taxi.company.wait(8)
    assert taxi.story[-1] == "started"
    taxi.company.wait(2)
    assert (taxi.story[-1], taxi.ride["tripDurationS"], taxi.ride["tripDistanceM"]) == ("completed", 60, 600)


@pytest.mark.parametrize("fare_policy", ["metered", "upfront"])
@pytest.mark.parametrize("seconds", [1, 9, 300])
def test_a_driver_who_never_came_earns_no_fare_until_an_operator_gives_one(fare_policy, seconds):
    taxi = Taxi(north(5000), north(-1500), by_actions=True, fare_policy=fare_policy)
    taxi.stand(seconds)
    ride = taxi.end()
    assert (ride["status"], ride["attention"]) == ("completed", "never_at_pickup")
    assert [ride[name] for name in ("fareCents", "fareLines", "tripDistanceM", "tripDurationS")] == [None] * 4

    checked = taxi.company.act("a", "complete", operatorId="o")
    assert (checked["attention"], checked["fareCents"]) == (None, None)
    assert taxi.company.act("a", "complete", operatorId="o", fareCents=900)["fareCents"] == 900


@pytest.mark.parametrize(
    "doubt",
    [
        lambda taxi: taxi.company.wait(8),
        lambda taxi: (taxi.stand(9), taxi.company.wait(20)),
        lambda taxi: (taxi.stand(90, silence), taxi.stand(9)),
        lambda taxi: taxi.company.act("a", "arrive"),
        lambda taxi: (taxi.drive(NORTH, 1100, 60), taxi.drive(SOUTH, 1100, 60)),
    ],
    ids=["no more pings", "pings stop", "a long gap", "arrive", "came near"],
)
def test_missing_pings_and_a_drivers_word_leave_the_fare(doubt):
    taxi = Taxi(north(5000), north(-1500), by_actions=True)
    doubt(taxi)
    taxi.company.send_action("a", "complete", driverId="d")
    taxi.company.wait(3)
    assert (taxi.ride["fareCents"], taxi.ride["attention"]) == (taxi.ride["quotedFareCents"], None)


@pytest.mark.parametrize("metres", [90, 600, 3000])
def test_a_street_hail_after_the_match_is_not_the_riders_trip(metres):
    taxi = Taxi(north(5000), north(-1500))
    taxi.start()
    taxi.drive(SOUTH, metres, metres // 10)
    taxi.end()
    assert taxi.story[:3] == ["requested", "matched", "requested:driver_on_other_trip"]


@pytest.mark.parametrize(("from_m", "halt_s"), [(1500, 30), (1500, 3), (400, 30)])
def test_an_app_that_says_on_trip_all_the_way_is_metered_from_the_pickup(from_m, halt_s):
    taxi = Taxi(point_at(HERE, EAST, 3000), north(-from_m))
    taxi.start()
    taxi.drive(NORTH, from_m, from_m // 10)
    taxi.stand(halt_s)
    taxi.drive(EAST, 3000, 300)
    ride = taxi.end()
    assert (ride["type"], ride["tripDistanceM"], ride["tripDurationS"]) == ("completed", 3000, 300)


def test_a_rider_who_boards_beside_the_pickup_pays_from_there():
    taxi = Taxi(at=north(-300))
    taxi.start()
    taxi.drive(NORTH, 2100, 210)
    assert taxi.end()["tripDistanceM"] == 2100


@pytest.mark.parametrize(
    ("figures", "attention"),
    [
        ({"fareCents": 99_999_999}, "unusual_fare"),
        ({"tripDistanceM": 4_000_000}, "unusual_fare"),
        ({"fareCents": 1500, "tollsCents": 150_000}, "unusual_fare"),
        ({"fareCents": 2900, "tollsCents": 2000, "tipCents": 500}, None),
    ],
)
def test_a_drivers_unusual_figures_are_stored_and_need_attention(figures, attention):
    taxi = Taxi(north(4000), by_actions=True)
    taxi.start()
    taxi.drive(NORTH, 4000, 400)
    ride = taxi.end(**figures)
    assert (ride.items() >= figures.items(), ride["attention"]) == (True, attention)


def test_a_correction_keeps_the_lines_and_a_riders_tip_stands():
    taxi = Taxi()
    taxi.start()
    taxi.drive(NORTH, 6000, 300)
    assert taxi.company.act("a", "tip", riderId="rider-a", tipCents=1)["reason"] == "too_early"
    lines = (metered := taxi.end())["fareLines"]
    taxi.company.act("a", "tip", riderId="rider-a", tipCents=300)
    assert taxi.company.act("a", "complete", tipCents=0)["tipCents"] == 300

    for cents in (1000, 1200):
        corrected = taxi.company.act("a", "complete", operatorId="o", fareCents=cents)
        assert corrected["fareLines"] == [
            *lines,
            {"name": "correction", "cents": cents - metered["fareCents"]},
        ]
    waived = taxi.company.act("a", "complete", operatorId="o", fareCents=0)
    assert waived["fareLines"] == [{"name": "fare", "cents": 0}]


def test_a_next_ride_is_metered_from_its_own_start(new_taxi):
    taxi = new_taxi(north(1200), chain_within_s=120)
    taxi.start()
    taxi.drive(NORTH, 900, 90)
    if taxi.company.request("b", north(1500))["type"] == "offered":
        taxi.company.act("b", "accept")
    taxi.drive(NORTH, 300, 30)
    first = taxi.end()
    taxi.drive(NORTH, 300, 30)
    taxi.say("ON_TRIP")
    taxi.company.send_action("b", "start", driverId="d")
    taxi.drive(EAST, 2100, 210)
    taxi.say("AVAILABLE")
    taxi.company.send_action("b", "complete", driverId="d")
    taxi.company.wait(3)

    second = taxi.company.ride("b")
    assert (first["tripDistanceM"], second["afterRideId"], second["tripDistanceM"]) == (1200, "a", 2100)


def test_a_report_that_holds_no_track_is_a_dead_letter():
    taxi = Taxi()
    report = TrackReport("a", "d", 1, b"\xff" * 11)
    taxi.company.cluster.send([command_record(report)])
    taxi.company.wait(1)
    assert (is_track(report.track), taxi.company.dead_letters()) == (False, ["track is not a list of fixes"])


def steadily(taxi, bearing, mps, seconds, every_s, send=None):
    for _ in range(seconds // every_s):
        taxi.company.wait(every_s)
        taxi.place = point_at(taxi.place, bearing, mps * every_s)
        (send or taxi.ping)()


@pytest.mark.parametrize(
    ("ping_s", "fix_s", "mps"), [(1, 2, 30), (1, 3, 30), (1, 5, 15), (1, 10, 10), (3, 9, 25)]
)
def test_an_app_that_repeats_its_last_fix_is_metered_rightly(ping_s, fix_s, mps):
    taxi, fixes = Taxi(), [HERE]
    taxi.start()
    for passed_s in range(ping_s, 91, ping_s):
        steadily(taxi, NORTH, mps, ping_s, ping_s, silence)
        fixes += [taxi.place] * (passed_s % fix_s == 0)
        taxi.ping(fixes[-1])
    assert taxi.end()["tripDistanceM"] == 90 * mps


@pytest.mark.parametrize(
    "stretches",
    [
        [(NORTH, 3, 150), (NORTH, 30, 45)],
        [(NORTH, 30, 45), (NORTH, 2, 150)],
        [(NORTH, 8, 150), (NORTH, 25, 60), (NORTH, 8, 150)],
        [(NORTH, 0, 150), (NORTH, 25, 30)] * 3,
        [(NORTH, 8, 60), (SOUTH, 8, 60)],
        [(NORTH, 0, 120), (NORTH, 20, 45), (SOUTH, 20, 45), (NORTH, 0, 120)],
    ],
)
@pytest.mark.parametrize("ping_s", [3, 15])
def test_a_short_fast_stretch_is_no_wild_fix(stretches, ping_s):
    taxi = Taxi()
    taxi.start()
    for stretch in stretches:
        steadily(taxi, *stretch, ping_s)
    assert taxi.end()["tripDistanceM"] == near(sum(mps * seconds for _, mps, seconds in stretches), 10)


@pytest.mark.parametrize(("error_m", "most_m"), [(5, 30), (10, 120)])
def test_a_standing_cars_wandering_fixes_add_little(error_m, most_m):
    taxi, chance, off = Taxi(), random.Random(2), [0, 0]

    def wandering():
        off[:] = (0.9 * each + chance.gauss(0, 0.436 * error_m) for each in off)
        taxi.ping(point_at(north(off[0]), EAST, off[1]))

    taxi.start()
    steadily(taxi, NORTH, 0, 600, 1, wandering)
    assert taxi.end()["tripDistanceM"] < most_m


@pytest.mark.parametrize(("driven_m", "billed"), [(0, (750, 75)), (5000, (750 + 6500, 575))])
def test_a_complete_before_the_phones_first_new_ping_is_billed_by_that_ping(driven_m, billed):
    taxi = Taxi(by_actions=True)
    taxi.start()
    taxi.drive(NORTH, 750, 75)
    taxi.drive(EAST, driven_m, 500, silence)
    taxi.company.send_action("a", "complete", driverId="d")
    taxi.company.wait(3)
    ride = taxi.ride
    assert (ride["tripDistanceM"], ride["distanceSource"], ride["attention"]) == (
        750,
        "estimate",
        "pings_stopped",
    )

    taxi.stand(9)
    ride = taxi.ride
    assert (ride["type"], ride["tripDistanceM"], ride["tripDurationS"], ride["attention"]) == (
        "adjusted",
        *billed,
        None,
    )


def test_a_silence_after_which_the_trip_goes_on_is_billed(new_taxi):
    taxi = new_taxi(north(3000))
    taxi.start()
    taxi.drive(NORTH, 2790, 279)
    taxi.stand(300, silence)
    taxi.drive(NORTH, 210, 21)
    assert taxi.end()["tripDurationS"] == 600


def test_a_round_trip_that_the_pings_followed_only_at_first_keeps_its_time(new_taxi):
    taxi = new_taxi(HERE)
    taxi.start()
    taxi.drive(NORTH, 450, 45)
    taxi.drive(SOUTH, 450, 1155, silence)
    assert taxi.end()["tripDurationS"] == 1200


@pytest.mark.parametrize("approach", [[(SOUTH, 600), (NORTH, 2100)], [(NORTH, 1920), (SOUTH, 420)]])
def test_on_trip_all_the_way_by_a_detour_is_metered_from_the_halt_at_the_pickup(approach):
    taxi = Taxi(point_at(HERE, EAST, 3000), north(-1500))
    taxi.start()
    for bearing, metres in approach:
        taxi.drive(bearing, metres, metres // 10)
    taxi.stand(180)
    taxi.drive(EAST, 3000, 300)
    ride = taxi.end()
    assert (ride["tripDistanceM"], ride["tripDurationS"]) == (3000, 300)


@pytest.mark.parametrize("by_actions", [False, True], ids=["ON_TRIP all the way", "no start"])
def test_a_car_that_never_leaves_the_pickup_bills_no_way(by_actions):
    taxi = Taxi(north(15_000), north(-1500), by_actions)
    taxi.say("ON_TRIP")
    taxi.drive(NORTH, 1500, 150)
    taxi.stand(120)
    taxi.end()
    taxi.stand(12)
    assert (taxi.ride["tripDistanceM"], taxi.ride["fareCents"]) == (0, 700)


def test_a_round_trip_with_no_start_is_metered_from_where_the_driver_arrived():
    taxi = Taxi(at=north(-600), by_actions=True)
    taxi.drive(NORTH, 450, 45)
    taxi.company.act("a", "arrive")
    taxi.stand(30)
    taxi.drive(EAST, 3000, 150)
    taxi.drive(EAST + 180, 3000, 150)
    assert taxi.end()["tripDistanceM"] == near(6000, 2)


def test_a_street_hail_whose_first_ping_shares_its_time_with_the_one_before_is_not_billed():
    taxi = Taxi(north(5000), north(-1500))
    taxi.stand(60)
    taxi.start()
    taxi.drive(SOUTH, 600, 60)
    taxi.end()
    assert taxi.story == ["requested", "matched", "requested:driver_on_other_trip"]


def test_a_trip_that_the_driver_forgot_to_end_needs_attention_and_can_be_cut():
    taxi = Taxi(north(2000))
    taxi.start()
    taxi.drive(NORTH, 2000, 201)
    arrived_at = taxi.company.now_ms
    taxi.drive(EAST, 15_000, 600)
    taxi.end()
    taxi.stand(12)
    assert taxi.ride["attention"] == "unusual_fare"

    cut = taxi.company.act("a", "complete", operatorId="o", occurredAt=arrived_at)
    assert (cut["tripDistanceM"], cut["tripDurationS"], cut["attention"]) == (2000, 201, None)


def test_a_drivers_complete_that_moves_the_end_by_hours_needs_attention():
    taxi = Taxi(north(3000))
    taxi.start()
    taxi.drive(NORTH, 3000, 300)
    assert taxi.end()["attention"] is None

    taxi.company.wait(7200)
    late = taxi.company.act("a", "complete", occurredAt=taxi.company.now_ms)
    assert (late["type"], late["attention"]) == ("adjusted", "unusual_fare")


def test_a_mistyped_fare_leaves_no_line_once_corrected_and_a_mistyped_tip_needs_attention():
    taxi = Taxi(by_actions=True)
    taxi.start()
    taxi.end(fareCents=99_999_999)
    assert taxi.company.act("a", "complete", operatorId="o", fareCents=900)["fareLines"] == [
        {"name": "fare", "cents": 900}
    ]
    assert taxi.company.act("a", "tip", riderId="rider-a", tipCents=99_999)["attention"] == "unusual_fare"
