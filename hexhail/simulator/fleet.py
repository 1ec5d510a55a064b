"""Cars that cruise, answer offers, fetch riders and drop them off. No Kafka, no clock."""

import heapq
import random
from collections import deque
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from hexhail.client import input_record
from hexhail.simulator.car import Car
from hexhail.simulator.customs import Customs
from hexhail.simulator.habits import RELIABLE, Habits
from hexhail.simulator.pool import Pool
from hexhail.simulator.streets import find_way
from hexhail.simulator.trial import SELDOM_MS, Trial
from partitioners.cells import Point, distance_m
from processors.schema.records import Outgoing
from processors.schema.topics import RIDE_ACTIONS
from topology.roads.engines import Engine

OPERATOR = "simulator"
PING_INTERVAL_MS = 4000
SILENCE_MS = 20_000
RIDERS_PATIENCE_MS = 10_000
"""How long the rider of a silent car waits before cancelling."""
OFF_ROAD_M_PER_S = 7.0
_LONGEST_THOUGHT_S = 8
_SHORTEST_TRIP_MS = 500


def _dropoff_of(ride: dict[str, Any]) -> Point | None:
    return None if ride["dropoffLatitude"] is None else (ride["dropoffLatitude"], ride["dropoffLongitude"])


class Fleet:
    def __init__(
        self,
        prefix: str,
        starts: Sequence[Point],
        speed: float,
        seed: int,
        trip_s: Callable[[str], float | None],
        now_ms: int,
        habits: Habits = RELIABLE,
        sends_steps: bool = False,
        roads: Engine | None = None,
        trial: Trial | None = None,
        customs: Customs = Customs(),  # noqa: B008
        other_products: tuple[str, ...] = (),
        starts_at_ranks: bool = False,
    ) -> None:
        """`speed` is simulated seconds per real one; `trip_s` gives a ride's simulated length, if known.

        With `sends_steps`, or once any car has had an offer, actions carry the trips.
        """
        self._speed = speed
        self._trip_s = trip_s
        self._habits = habits
        self._roads = roads
        self._customs = customs
        self._trial = trial
        self._sends_steps = sends_steps
        self._random = random.Random(seed)
        self._hurrying = False
        self.busy_places: deque[Point] = deque(starts[:1000], maxlen=1000)
        """Recent pickups, toward which free cars drift."""
        self._cars = {f"{prefix}d{n}": Car(f"{prefix}d{n}", start, start) for n, start in enumerate(starts)}
        self._wakes: list[tuple[int, str]] = []
        self._actions: list[tuple[int, int, Outgoing]] = []
        self._action_numbers = count()
        for number, car in enumerate(self._cars.values()):
            car.is_van = habits.need_van > 0 and number % 3 == 0
            car.shares = habits.share > 0
            if customs.ranks and number % 5 < 2:
                car.stand = customs.ranks[number // 5 % len(customs.ranks)].holding_area
                if starts_at_ranks:
                    car.origin = car.target = car.stand
            car.products += other_products
            if customs.needs_profiles:
                self._register(car, now_ms)
            self._cruise(car, now_ms)
            self._schedule(car, now_ms)

    def hear(self, message: dict[str, Any], now_ms: int) -> None:
        """Takes a value of `driver-inbox`."""
        car = self._cars.get(message["driverId"])
        if car is None or car.doing == "gone":
            return
        if message["type"] == "offer":
            self._on_offer(car, message, now_ms)
        elif message["type"] == "assigned":
            self._on_match(car, message, now_ms)
        elif message["type"] == "reposition":
            self._on_advice(car, message, now_ms)
        elif message["type"] == "plan":
            self._on_plan(car, message, now_ms)
        elif message["rideId"] in car.pool.rides:
            car.pool.drop(message["rideId"])
            self._follow_pool(car, now_ms)
            self._schedule(car, now_ms)
        elif car.next_ride and car.next_ride["rideId"] == message["rideId"]:
            car.next_ride = None
        elif car.ride and car.ride["rideId"] == message["rideId"]:
            self._move_on(car, now_ms)
            self._schedule(car, now_ms)

    def tick(self, now_ms: int) -> list[Outgoing]:
        records = []
        while self._wakes and self._wakes[0][0] <= now_ms:
            at, driver_id = heapq.heappop(self._wakes)
            car = self._cars[driver_id]
            if at == car.wake_at and car.doing != "gone":
                if now_ms >= car.arrives_at:
                    self._arrive(car, now_ms)
                records.append(self._ping(car, now_ms))
                self._schedule(car, now_ms + 1)
        while self._actions and self._actions[0][0] <= now_ms:
            records.append(heapq.heappop(self._actions)[2])
        return records

    @property
    def has_rides(self) -> bool:
        return any(car.ride for car in self._cars.values())

    def any_car(self, now_ms: int) -> tuple[str, Point]:
        """A driver and the car's place. Of a few at random it prefers one with no ride."""
        cars = self._random.choices([*self._cars.values()], k=3)
        car = min(cars, key=lambda each: each.ride is not None)
        return car.driver_id, car.locate(now_ms)[0]

    def driven_m(self, now_ms: int) -> tuple[float, float]:
        """In all, and without a rider."""
        driven = [car.driven_m(now_ms) for car in self._cars.values()]
        return sum(each[0] for each in driven), sum(each[1] for each in driven)

    def hurry(self, now_ms: int) -> None:
        """Cuts every trip short, so that a run can end with no driver held."""
        self._hurrying = True
        self._actions = sorted((min(at, now_ms), number, record) for at, number, record in self._actions)
        for car in self._cars.values():
            if car.ride:
                car.arrives_at = min(car.arrives_at, now_ms + _SHORTEST_TRIP_MS)
                self._schedule(car, now_ms)

    def sign_off(self, now_ms: int) -> list[Outgoing]:
        for car in self._cars.values():
            car.doing = "gone"
        return [car.ping(now_ms) for car in self._cars.values()]

    def _register(self, car: Car, now_ms: int) -> None:
        action = {
            "action": "set_profile",
            "driverId": car.driver_id,
            "operatorId": OPERATOR,
            "licensedUntil": "9999-12-31",
        }
        record = input_record(RIDE_ACTIONS, car.driver_id, action)
        heapq.heappush(self._actions, (now_ms, next(self._action_numbers), record))

    def _on_plan(self, car: Car, plan: dict[str, Any], now_ms: int) -> None:
        """The driver takes the order of shared rides from it, or else a new drop-off."""
        car.pool.hear_plan(plan)
        if car.pool:
            self._follow_pool(car, now_ms)
            self._schedule(car, now_ms)
            return
        ends = {
            each["rideId"]: (each["latitude"], each["longitude"])
            for each in plan["stops"]
            if each["kind"] == "dropoff"
        }
        if (ride := car.ride) and (end := ends.get(ride["rideId"])) and end != _dropoff_of(ride):
            car.ride = ride | {"dropoffLatitude": end[0], "dropoffLongitude": end[1]}
            if car.doing == "carrying":
                self._drive_on(car, car.ride, now_ms)
                self._schedule(car, now_ms)

    def _on_offer(self, car: Car, offer: dict[str, Any], now_ms: int) -> None:
        self._sends_steps = True
        roll, habits = self._random.random(), self._habits
        if roll >= habits.ignore and now_ms >= car.silent_until:
            verb = "decline" if roll < habits.ignore + habits.decline else "accept"
            self._act(offer, verb, now_ms + self._thought_ms())

    def _on_match(self, car: Car, match: dict[str, Any], now_ms: int) -> None:
        roll, habits = self._random.random(), self._habits
        if match.get("sharedSeats") is None:
            car.pool = Pool()
        if match.get("hailedDriverId"):
            car.ride, car.next_ride, car.doing, car.stops_reached = match, None, "carrying", 0
            car.next_ping_at = now_ms
            self._drive_on(car, match, now_ms)
        elif roll < habits.go_silent or now_ms < car.silent_until:
            car.silent_until = now_ms + SILENCE_MS
            self._act(match, "cancel", now_ms + (0 if self._hurrying else RIDERS_PATIENCE_MS), "riderId")
        elif roll < habits.go_silent + habits.cancel:
            self._act(match, "cancel", now_ms + self._thought_ms())
        elif match.get("sharedSeats") is not None:
            car.pool.rides[match["rideId"]] = match
            self._follow_pool(car, now_ms)
        elif car.ride and car.ride["rideId"] == match.get("afterRideId"):
            car.next_ride = match
        else:
            self._fetch(car, match, now_ms)
        self._schedule(car, now_ms)

    def _on_advice(self, car: Car, advice: dict[str, Any], now_ms: int) -> None:
        if car.ride is None and self._random.random() < self._habits.follow_advice:
            self._drive(car, (advice["latitude"], advice["longitude"]), now_ms)
            car.next_ping_at = min(car.next_ping_at, now_ms + PING_INTERVAL_MS)
            self._schedule(car, now_ms)

    def _fetch(self, car: Car, ride: dict[str, Any], now_ms: int) -> None:
        car.ride, car.next_ride, car.doing = ride, None, "fetching"
        self._step(ride, "enroute", now_ms)
        self._drive(car, (ride["latitude"], ride["longitude"]), now_ms)

    def _follow_pool(self, car: Car, now_ms: int) -> None:
        """Heads for the next stop of the shared rides, unless the car is on its way there."""
        if not (pool := car.pool):
            self._cruise(car, now_ms)
            return
        ride = pool.next_ride()
        is_aboard = ride["rideId"] in pool.aboard
        if ride is car.ride and is_aboard == (car.doing == "carrying"):
            return
        # Only a trip that goes the direct way takes the time that it took in the file.
        recorded_s = self._trip_s(ride["rideId"]) if pool.last_boarded == ride["rideId"] else None
        car.ride, car.next_ride, pool.last_boarded = ride, None, None
        car.doing = "carrying" if is_aboard else "fetching"
        pickup = ride["latitude"], ride["longitude"]
        self._drive(car, _dropoff_of(ride) or pickup if is_aboard else pickup, now_ms, recorded_s)

    def _serve_pool(self, car: Car, ride: dict[str, Any], now_ms: int) -> None:
        if car.doing == "carrying":
            self._act(ride, "complete", now_ms)
            car.pool.drop(ride["rideId"])
        else:
            self._act(ride, "start", now_ms)
            car.pool.aboard.add(ride["rideId"])
            car.pool.last_boarded = ride["rideId"]
        self._follow_pool(car, now_ms)

    def _move_on(self, car: Car, now_ms: int) -> None:
        if car.next_ride:
            self._fetch(car, car.next_ride, now_ms)
        else:
            self._cruise(car, now_ms)

    def _thought_ms(self) -> int:
        return round(self._random.uniform(1, _LONGEST_THOUGHT_S) * 1000 / self._speed)

    def _act(self, ride: dict[str, Any], verb: str, at: int, actor: str = "driverId", **more: object) -> None:
        number, ride_id = next(self._action_numbers), ride["rideId"]
        action = {"rideId": ride_id, "action": verb, actor: ride[actor], "actionId": f"a{number}", **more}
        heapq.heappush(self._actions, (at, number, input_record(RIDE_ACTIONS, ride_id, action)))

    def _step(self, ride: dict[str, Any], verb: str, now_ms: int) -> None:
        if self._sends_steps:
            self._act(ride, verb, now_ms)

    def _arrive(self, car: Car, now_ms: int) -> None:
        if (ride := car.ride) and (
            car.doing == "waiting" or (car.doing == "fetching" and self._is_absent(ride, now_ms))
        ):
            self._wait_for_rider(car, ride, now_ms)
            return
        if ride and car.pool:
            self._serve_pool(car, ride, now_ms)
            return
        if ride and car.doing == "fetching":
            car.doing, car.stops_reached = "carrying", 0
            self._step(ride, "start", now_ms)
            self._drive_on(car, ride, now_ms)
            return
        if ride and car.stops_reached < len(ride.get("stops") or ()):
            self._act(ride, "reach_stop", now_ms, stopIndex=car.stops_reached)
            car.stops_reached += 1
            self._drive_on(car, ride, now_ms)
            return
        if ride and (self._sends_steps or ride.get("hailedDriverId")):
            self._act(ride, "complete", now_ms)
        self._move_on(car, now_ms)

    def _drive_on(self, car: Car, ride: dict[str, Any], now_ms: int) -> None:
        """With the rider, to the next stop or the drop-off."""
        if ahead := (ride.get("stops") or [])[car.stops_reached :]:
            self._drive(car, (ahead[0]["latitude"], ahead[0]["longitude"]), now_ms)
        else:
            # If the request had no drop-off, the rider names one in the car.
            dropoff = _dropoff_of(ride) or self._random.choice(self.busy_places)
            self._drive(car, dropoff, now_ms, self._trip_s(ride["rideId"]))

    def _is_absent(self, ride: dict[str, Any], now_ms: int) -> bool:
        """Whether the rider fails to come. A rider who booked ahead always comes.

        If no-shows are simulated at all, this also reports the driver's arrival.
        """
        if not self._habits.no_show:
            return False
        self._act(ride, "arrive", now_ms)
        return self._random.random() < self._habits.no_show and not ride.get("pickupAt")

    def _wait_for_rider(self, car: Car, ride: dict[str, Any], now_ms: int) -> None:
        """Until the inbox says that the ride is over."""
        if self._hurrying:
            self._act(ride, "cancel", now_ms, "riderId")
        elif car.doing == "waiting":
            self._act(ride, "no_show", now_ms)
        car.doing = "waiting"
        car.drive(
            car.target, _SHORTEST_TRIP_MS + (not self._hurrying) * self._customs.no_show_wait_ms, now_ms
        )

    def _cruise(self, car: Car, now_ms: int) -> None:
        car.ride, car.doing = None, "cruising"
        if self._trial:
            car.park(now_ms)
        else:
            self._drive(car, car.stand or self._random.choice(self.busy_places), now_ms)

    def _drive(self, car: Car, target: Point, now_ms: int, simulated_s: float | None = None) -> None:
        place, heading = car.locate(now_ms)
        way = find_way(self._roads, place, heading, target, now_ms) if self._roads else None
        if simulated_s is None:
            simulated_s = way.seconds if way else distance_m(place, target) / OFF_ROAD_M_PER_S
            if self._trial:
                simulated_s = self._trial.surprises.real_s(simulated_s, self._random)
        lasts_ms = 0 if self._hurrying and car.ride else round(simulated_s * 1000 / self._speed)
        car.drive(target, max(lasts_ms, _SHORTEST_TRIP_MS if car.ride else PING_INTERVAL_MS), now_ms, way)

    def _schedule(self, car: Car, earliest_ms: int) -> None:
        # A change of status is pinged at once; a free car turns at its next ping.
        at = min(car.next_ping_at, car.arrives_at) if car.ride else car.next_ping_at
        car.wake_at = max(at, earliest_ms, car.silent_until)
        heapq.heappush(self._wakes, (car.wake_at, car.driver_id))

    def _ping(self, car: Car, now_ms: int) -> Outgoing:
        # All cars send their first ping at once. A random first interval then spreads their pings out.
        interval_ms = PING_INTERVAL_MS if car.last_ping_at else self._random.randint(1, PING_INTERVAL_MS)
        if self._trial and (car.ride or now_ms >= car.arrives_at):
            interval_ms = self._trial.trip_ping_ms if car.doing == "carrying" or car.pool else SELDOM_MS
        car.last_ping_at, car.next_ping_at = now_ms, now_ms + interval_ms
        return car.ping(now_ms)
