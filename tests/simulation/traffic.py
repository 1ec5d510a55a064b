"""The product's own simulated city, short of cars, and people who do what they should not."""

from functools import partial
from itertools import count

import orjson

from hexhail.client import input_record
from hexhail.simulator.car import PRODUCT
from hexhail.simulator.city import FOLLOWED_TOPICS, City
from hexhail.simulator.customs import customs_at
from hexhail.simulator.habits import Habits
from hexhail.simulator.scenarios import MIDTOWN, Scenario
from hexhail.trips.demand import Trip
from partitioners.cells import point_at
from processors.pricing import fares
from processors.pricing.quote_ids import Subject, sign
from processors.schema.topics import DRIVER_EVENTS, RIDE_ACTIONS, RIDE_EVENTS, RIDER_REQUESTS
from topology.memory.broker import INPUT_PARTITIONS

ASKING_MS = 25_000
DRIVING_MS = 36_000
_RADIUS_M = 450
_TICK_MS = 200
_DRIVERS_VERBS = ["accept", "decline", "enroute", "start", "complete", "cancel", "arrive", "no_show"]


def _scenario(chance, policy, world):
    def place():
        return point_at(MIDTOWN, chance.uniform(0, 360), _RADIUS_M * chance.random() ** 0.5)

    speed = chance.choice([5, 15, 40])
    # Riders come in clumps, so that they fight over a car.
    moments_s = [chance.uniform(0, ASKING_MS / 1000) for _ in range(5)]
    trips = sorted(
        Trip(chance.choice(moments_s) * speed, chance.uniform(0.5, 7) * speed, *place(), *place())
        for _ in range(chance.randint(5, 10))
    )
    habits = Habits(
        *(chance.uniform(0, most) for most in (0.4, 0.3, 0.3, 0.1)), real_phone=chance.choice([0, 0.5, 1])
    )
    if policy.plan.cities:
        habits = habits._replace(book_ahead=0.25, need_van=0.15, no_show=0.3)
    if world.has_firms_day:
        habits = habits._replace(book_ahead=0.3, add_stop=0.25, reroute=0.3, hail=0.12, reserve=0.7)
    if world.shares:
        habits = habits._replace(share=0.85)
        trips = [each._replace(passengers=chance.choice([1, 1, 2, 3])) for each in trips]
    starts = [place() for _ in range(chance.randint(2, 7 if policy.plan.cities else 5))]
    return Scenario(
        starts, trips, len(trips), speed, chance.getrandbits(32), habits, customs=customs_at(policy, MIDTOWN)
    )


class Traffic:
    def __init__(self, world, cluster):
        self._world, self._agenda, self._write = world, world.agenda, cluster.broker.write
        self._chance = chance = world.chance
        self._published = cluster.published
        scenario = _scenario(chance, policy := cluster.published.policy, world)
        sends_steps = not all(policy.every("pings_carry_trips")) or chance.random() < 0.3
        self._city = City("", scenario, self._agenda.now_ms, sends_steps)
        self._ends_at = self._agenda.now_ms + DRIVING_MS
        self._mischief_rate = chance.choice([0.03, 0.15, 0.3])
        self._drivers = [f"d{number}" for number in range(len(scenario.starts))]
        self._requests = []
        self._actions = []
        self._driver_of = {}
        self._sequence_of = {}
        self._numbers = count()
        cluster.listen(FOLLOWED_TOPICS, self._hear)
        self._tick()

    def _tick(self):
        world, chance = self._world, self._chance
        for record in self._city.tick(self._agenda.now_ms):
            if record.topic == RIDER_REQUESTS:
                self._ask(record)
            else:
                self._send(record)
        if self._requests and chance.random() < self._mischief_rate:
            mischief = chance.choice(
                [
                    self._repeat_request,
                    self._repeat_action,
                    self._act_as_a_stranger,
                    self._act_out_of_turn,
                    self._act_as_rider,
                    self._act_as_operator,
                    self._act_as_operator,
                    self._act_on_no_ride,
                    self._suspend,
                    self._ping_out_of_turn,
                    self._ping_out_of_turn,
                    *([self._reroute, self._reach_any_stop, self._lapse_licence] * world.has_firms_day),
                ]
            )
            world.seen[mischief.__name__.strip("_").replace("_", " ")] += 1
            mischief(orjson.loads(chance.choice(self._requests[-4:]).value))
        if self._agenda.now_ms < self._ends_at:
            self._agenda.after(_TICK_MS, self._tick)
        else:
            world.seen += self._city.phones.mishaps

    def _hear(self, record):
        if self._agenda.now_ms >= self._ends_at:
            return
        value = orjson.loads(record.value)
        if record.topic == RIDE_EVENTS:
            if value.get("driverId"):
                self._driver_of[value["rideId"]] = value["driverId"]
            if value["status"] is None:
                return
            self._sequence_of[value["rideId"]] = value["sequence"]
            if value["type"] in ("reserved", "broadcast") and self._chance.random() < 0.6:
                self._agenda.after(self._chance.choice([0, 300, 2000]), self._upset_promise, value)
            elif value["type"] == "matched" and value["afterRideId"]:
                self._agenda.after(self._chance.randrange(1500), self._upset_chain, value)
            elif value["type"] == "matched" and len(value["stopOrder"] or ()) > 2:
                self._agenda.after(self._chance.randrange(3000), self._upset_pool, value)
            elif value["type"] == "started" and self._published.policy.rules.chain_within_s:
                self._agenda.after(self._chance.randrange(1000), self._ask_at_dropoff, value)
        self._city.hear(record.topic, value, self._agenda.now_ms)

    def _ask_at_dropoff(self, trip):
        if self._chance.random() < 0.6 and len(trip["rideId"]) < 6:
            ride_id = f"{trip['rideId']}+"
            request = {"rideId": ride_id, "riderId": ride_id, "product": PRODUCT}
            request |= {"latitude": trip["dropoffLatitude"], "longitude": trip["dropoffLongitude"]}
            request |= {"dropoffLatitude": trip["latitude"], "dropoffLongitude": trip["longitude"]}
            self._ask(input_record(RIDER_REQUESTS, ride_id, request))

    def _upset_chain(self, match):
        """A free car turns up at a chained ride's pickup, and the trip before may be cancelled."""
        for number in range(self._chance.choice([0, 1, 1, 2])):
            place = {name: match[name] for name in ("latitude", "longitude")}
            ping = {"driverId": f"spare{number}", "products": [PRODUCT], **place}
            self._send(input_record(DRIVER_EVENTS, ping["driverId"], ping))
            self._flap(ping["driverId"])
        if self._chance.random() < 0.4:
            self._act({"rideId": match["afterRideId"]}, "cancel", operatorId="o1")
            return
        if self._world.has_firms_day and self._chance.random() < 0.6:
            self._reroute({"rideId": match["afterRideId"]})
        if match["driverId"] != self._drivers[0] and self._chance.random() < 0.3:
            self._flap(match["driverId"])
        for verb in self._chance.sample(_DRIVERS_VERBS, self._chance.choice([0, 1, 3])):
            self._act(match, verb, driverId=match["driverId"])

    def _upset_pool(self, match):
        """The driver serves a stop out of order."""
        if self._chance.random() < 0.3:
            ride_id, verb = (
                self._chance.choice(match["stopOrder"]),
                self._chance.choice(["start", "complete"]),
            )
            self._act({"rideId": ride_id}, verb, driverId=match["driverId"])

    def _upset_promise(self, event):
        """All who have a broadcast answer at once. A reservation is changed, also as its lead begins."""
        chance = self._chance
        for driver_id in event["broadcastTo"] or ():
            self._act(event, chance.choice(["accept"] * 6 + ["decline", "cancel"]), driverId=driver_id)
        if event["type"] == "reserved":
            verb, fields = chance.choice(
                [
                    ("cancel", {"driverId": event["driverId"]}),
                    ("redispatch", {"operatorId": "o1"}),
                    ("assign", {"operatorId": "o1", "driverId": chance.choice(self._drivers)}),
                    (
                        "reschedule",
                        {"operatorId": "o1", "pickupAt": event["pickupAt"] + chance.randint(-4000, 4000)},
                    ),
                ]
            )
            in_ms = chance.choice(
                [0, max(0, event["searchAt"] - self._agenda.now_ms + chance.randint(0, 600))]
            )
            self._agenda.after(in_ms, partial(self._act, event, verb, **fields))

    def _reroute(self, request):
        chance = self._chance
        places = [point_at(MIDTOWN, chance.uniform(0, 360), _RADIUS_M * chance.random()) for _ in range(3)]
        stops = [
            {"lat": latitude, "lon": longitude} for latitude, longitude in places[: chance.randint(0, 2)]
        ]
        route = chance.choice([{"stops": stops}, {"dropoffLat": places[2][0], "dropoffLon": places[2][1]}])
        for _ in range(chance.choice([1, 1, 2])):
            self._act(request, "reroute", operatorId="o1", **route)

    def _reach_any_stop(self, request):
        driver_id = self._driver_of.get(request["rideId"], "d0")
        self._act(request, "reach_stop", driverId=driver_id, stopIndex=self._chance.randint(0, 1))

    def _lapse_licence(self, _):
        driver_id = self._chance.choice(self._drivers)
        renewal = {"action": "set_profile", "licensedUntil": "2099-01-01", "name": driver_id}
        lapse = self._chance.choice([{"action": "delete_profile"}, renewal | {"licensedUntil": "2020-01-01"}])
        for action, in_ms in [(lapse, 0), (renewal, self._chance.randint(1, 9000))]:
            record = input_record(
                RIDE_ACTIONS, driver_id, action | {"driverId": driver_id, "operatorId": "o1"}
            )
            self._agenda.after(in_ms, self._write, record)

    def _flap(self, driver_id):
        """Suspended and reinstated so fast that a matcher's word on the driver is often wrong."""
        for step in range(self._chance.choice([0, 16, 16])):
            action = {"action": ("suspend", "reinstate")[step % 2], "driverId": driver_id, "operatorId": "o1"}
            self._agenda.after(1000 * step // 3, self._write, input_record(RIDE_ACTIONS, driver_id, action))

    def _send(self, record):
        if record.topic == RIDE_ACTIONS:
            self._actions.append(record)
        # A producer that sets no key gives up the order of its records.
        if self._chance.random() < 0.1:
            record = record._replace(key=None, partition=self._chance.randrange(INPUT_PARTITIONS))
        self._write(record)

    def _ask(self, record):
        request = orjson.loads(record.value)
        if self._published.policy.plan.cities and "hailedDriverId" not in request:
            record = record._replace(value=orjson.dumps(request := self._with_wishes(request)))
        self._requests.append(record)
        if "hailedDriverId" in request:
            self._send(record)
            self._act(request, self._chance.choice(["start", "enroute"]), driverId=request["hailedDriverId"])
        elif self._chance.random() < self._mischief_rate / 2:
            self._world.seen["cancel before its request"] += 1
            self._act(request, "cancel", riderId=request["riderId"])
            self._agenda.after(self._chance.randint(0, 2000), self._send, record)
        else:
            self._send(record)

    def _with_wishes(self, request):
        """A rider may have another ride, a driver to avoid, and a quote that is good, late or not theirs."""
        chance = self._chance
        if chance.random() < 0.4:
            request["riderId"] = "regular"
        if chance.random() < 0.2:
            request["excludedDriverIds"] = [chance.choice(self._drivers)]
        if chance.random() < 0.3:
            ends = [(request[f"{end}atitude"], request[f"{end}ongitude"]) for end in ("l", "dropoffL")]
            via = [(stop["latitude"], stop["longitude"]) for stop in request.get("stops", ())]
            quote = fares.quote(
                self._published.policy.at(ends[0]), PRODUCT, *ends, 1.7, None, self._agenda.now_ms, via
            )
            quote.is_shared = request.get("shared", False)
            rider = chance.choice([None, request["riderId"], request["riderId"], "stranger"])
            expires_at = self._agenda.now_ms + chance.choice([-1000, 5000, 5000, 5000])
            request["quoteId"] = sign(
                b"", Subject(*ends, PRODUCT, rider, None, via, quote.is_shared), quote, expires_at
            )
            if rider != "stranger":
                self._world.quotes[request["quoteId"]] = quote.fare_cents, expires_at
        if "pickupAt" in request and chance.random() < 0.6:
            actor = chance.choice([{"riderId": request["riderId"]}, {"operatorId": "o1"}])
            pickup_at = request["pickupAt"] + chance.randint(-9000, 5000)
            self._agenda.after(
                chance.randint(300, 4000),
                partial(self._act, request, "reschedule", pickupAt=pickup_at, **actor),
            )
        return request

    def _act(self, request, verb, **fields):
        action = {"rideId": request["rideId"], "action": verb, **fields}
        if self._chance.random() < 0.7:
            action["actionId"] = f"m{next(self._numbers)}"
        if "riderId" in fields:
            action["riderId"] = fields["riderId"] or "whoever hailed"
        if self._world.has_firms_day and self._chance.random() < 0.2:
            action["ifSequence"] = max(
                0, self._sequence_of.get(request["rideId"], 0) - self._chance.randint(0, 1)
            )
        if verb == "complete" and self._chance.random() < 0.7:
            action["fareCents"] = self._chance.randint(300, 9000)
        elif verb == "tip":
            action["tipCents"] = self._chance.randint(0, 500)
        self._send(input_record(RIDE_ACTIONS, request["rideId"], action))

    def _repeat_request(self, _):
        self._send(self._chance.choice(self._requests))

    def _repeat_action(self, _):
        if self._actions:
            self._send(self._chance.choice(self._actions[-5:]))

    def _act_as_a_stranger(self, request):
        if self._chance.random() < 0.3:
            self._act(request, "cancel", riderId="stranger")
        else:
            verb = self._chance.choice([*_DRIVERS_VERBS, "assign"])
            self._act(request, verb, driverId=self._chance.choice(self._drivers))

    def _act_out_of_turn(self, request):
        driver_id = self._driver_of.get(request["rideId"], "d0")
        self._act(request, self._chance.choice(_DRIVERS_VERBS), driverId=driver_id)

    def _act_as_rider(self, request):
        self._act(
            request,
            self._chance.choice(["cancel", "cancel", "start", "tip", "tip"]),
            riderId=request["riderId"],
        )

    def _act_as_operator(self, request):
        verb = self._chance.choice(["assign"] * 4 + ["cancel", "complete", "redispatch", "no_show"])
        for _ in range(self._chance.choice([1, 1, 2])):
            self._act(request, verb, operatorId="o1", driverId=self._chance.choice(self._drivers))

    def _suspend(self, _):
        """Never the probe's driver, who is the first."""
        driver_id = self._chance.choice(self._drivers[1:])
        if self._world.has_firms_day and self._chance.random() < 0.5:
            until = self._agenda.now_ms + self._chance.randint(1, 6000)
            action = {"action": "suspend", "driverId": driver_id, "operatorId": "o1", "until": until}
            self._write(input_record(RIDE_ACTIONS, driver_id, action))
            return
        for verb, in_ms in [("suspend", 0), ("reinstate", self._chance.randint(1, 6000))]:
            action = {"action": verb, "driverId": driver_id, "operatorId": "o1"}
            self._agenda.after(in_ms, self._write, input_record(RIDE_ACTIONS, driver_id, action))

    def _act_on_no_ride(self, request):
        self._act({"rideId": "none"}, self._chance.choice(["cancel", "start"]), riderId=request["riderId"])

    def _ping_out_of_turn(self, request):
        """A driver signs off, takes a street hail, or says for a moment that the trip is over."""
        ping = {
            "driverId": self._driver_of.get(request["rideId"], "d0"),
            "latitude": request["latitude"],
            "longitude": request["longitude"],
            "status": self._chance.choice(["OFFLINE", "ON_TRIP", "AVAILABLE"]),
            "timestamp": self._agenda.now_ms - self._chance.choice([0, 500, 3000]),
            "products": [PRODUCT],
        }
        self._send(input_record(DRIVER_EVENTS, ping["driverId"], ping))
