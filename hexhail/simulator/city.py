"""A fleet and its riders. Outputs and the time go in, inputs come out."""

import random
from typing import Any

from hexhail.client import input_record
from hexhail.simulator.car import PRODUCT, USUAL_SEATS, VAN_ATTRIBUTE, VAN_SEATS
from hexhail.simulator.fleet import OPERATOR, Fleet
from hexhail.simulator.phones import Phones
from hexhail.simulator.scenarios import Scenario
from hexhail.simulator.tally import Tally
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_INBOX, MATCHED_RIDES, RIDE_ACTIONS, RIDE_EVENTS, RIDER_REQUESTS

FOLLOWED_TOPICS = (MATCHED_RIDES, RIDE_EVENTS, DRIVER_INBOX)
_FROM_A_RANK = 0.3
_SHORTEST_BOOKING_MS = 1000
_HEAD_START_MS = 1500
"""The cars are on the map before the first rider looks for one."""


class City:
    def __init__(self, prefix: str, scenario: Scenario, now_ms: int, sends_steps: bool = False) -> None:
        self._prefix = prefix
        self._speed = scenario.speed
        self._habits, self._customs = scenario.habits, scenario.customs
        self._random = random.Random(scenario.seed)
        self._opens_at = now_ms + _HEAD_START_MS
        self._trips = iter(scenario.trips)
        self._next_trip = next(self._trips, None)
        self.tally = Tally()
        self._asked_at: dict[str, int] = {}
        self._trip_s: dict[str, float | None] = {}
        self._booked: dict[str, str] = {}
        """The riders of pre-bookings that have no car yet."""
        self._actions: list[Outgoing] = []
        self._longest_booking_ms = round(scenario.longest_booking_s * 1000)
        self._will_hurry = scenario.trial is None
        self.phones = Phones(scenario.habits.real_phone, scenario.seed)
        self.fleet = Fleet(
            prefix,
            scenario.starts,
            scenario.speed,
            scenario.seed,
            lambda ride_id: self._trip_s.get(ride_id),
            now_ms,
            scenario.habits,
            sends_steps,
            scenario.roads,
            scenario.trial,
            scenario.customs,
            scenario.other_products,
            scenario.starts_at_ranks,
        )

    @property
    def all_asked(self) -> bool:
        return self._next_trip is None

    @property
    def finished(self) -> bool:
        return self.all_asked and not (self._trip_s or self._asked_at or self.fleet.has_rides)

    def stop_asking(self) -> list[Outgoing]:
        """Riders who have booked ahead cancel."""
        self._next_trip = None
        return [
            input_record(RIDE_ACTIONS, ride_id, {"rideId": ride_id, "action": "cancel", "riderId": rider_id})
            for ride_id, rider_id in self._booked.items()
        ]

    def tick(self, now_ms: int) -> list[Outgoing]:
        records = self.phones.send(self.fleet.tick(now_ms), now_ms) + self._actions
        self._actions = []
        while (trip := self._next_trip) and self._opens_at + trip.start_s * 1000 / self._speed <= now_ms:
            self._next_trip = next(self._trips, None)
            self.tally.requests += 1
            ride_id = f"{self._prefix}{self.tally.requests}"
            self._asked_at[ride_id], self._trip_s[ride_id] = now_ms, trip.duration_s
            self.fleet.busy_places.append((trip.latitude, trip.longitude))
            request = {
                "rideId": ride_id,
                "riderId": f"{self._prefix}r{self.tally.requests}",
                "latitude": trip.latitude,
                "longitude": trip.longitude,
                "dropoffLatitude": trip.dropoff_latitude,
                "dropoffLongitude": trip.dropoff_longitude,
                "product": PRODUCT,
                "requestedAt": now_ms,
            }
            records.append(
                input_record(
                    RIDER_REQUESTS, ride_id, request | self._wishes(ride_id, trip.passengers, now_ms)
                )
            )
        if self.all_asked and self._will_hurry:
            self._will_hurry = False
            self.fleet.hurry(now_ms)
        self.tally.unanswered = len(self._asked_at)
        return records

    def _wishes(self, ride_id: str, party: int, now_ms: int) -> dict[str, object]:
        chance, habits, wishes = self._random, self._habits, dict[str, object]()
        if habits.add_stop and chance.random() < habits.add_stop:
            latitude, longitude = chance.choice(self.fleet.busy_places)
            wishes["stops"], self._trip_s[ride_id] = [{"latitude": latitude, "longitude": longitude}], None
        if habits.hail and chance.random() < habits.hail:
            driver_id, (latitude, longitude) = self.fleet.any_car(now_ms)
            return wishes | {
                "riderId": None,
                "hailedDriverId": driver_id,
                "latitude": latitude,
                "longitude": longitude,
            }
        if habits.share and "stops" not in wishes and chance.random() < habits.share:
            wishes |= {"shared": True, "passengers": min(party, USUAL_SEATS)}
        if self._customs.ranks and chance.random() < _FROM_A_RANK:
            wishes["latitude"], wishes["longitude"] = chance.choice(self._customs.ranks).pickup
            self._trip_s[ride_id] = None
        if chance.random() < habits.need_van:
            wishes |= chance.choice([{"requires": [VAN_ATTRIBUTE]}, {"minSeats": VAN_SEATS}])
        if chance.random() < habits.book_ahead:
            self._asked_at[ride_id] = searches_at = now_ms + chance.randint(
                _SHORTEST_BOOKING_MS, self._longest_booking_ms
            )
            self._booked[ride_id] = f"{self._prefix}r{self.tally.requests}"
            wishes["pickupAt"] = searches_at + self._customs.schedule_lead_ms
        return wishes

    def _follow(self, event: dict[str, Any], now_ms: int) -> None:
        """An operator may reserve a driver for a pre-booking, and a rider may change the drop-off."""
        chance, habits, action = self._random, self._habits, dict[str, object]()
        if event["type"] == "scheduled":
            if habits.reserve and chance.random() < habits.reserve:
                action = {
                    "action": "assign",
                    "operatorId": OPERATOR,
                    "driverId": self.fleet.any_car(now_ms)[0],
                }
        elif event["hailedDriverId"]:
            self._asked_at.pop(event["rideId"], None)
        elif habits.reroute and not event["shared"] and chance.random() < habits.reroute:
            latitude, longitude = chance.choice(self.fleet.busy_places)
            action = {
                "action": "reroute",
                "riderId": event["riderId"],
                "dropoffLat": latitude,
                "dropoffLon": longitude,
            }
            self._trip_s[event["rideId"]] = None
        if action:
            self._actions.append(
                input_record(RIDE_ACTIONS, event["rideId"], {"rideId": event["rideId"]} | action)
            )

    def hear(self, topic: str, value: dict[str, Any], now_ms: int) -> None:
        ride_id = value["rideId"]
        if topic == DRIVER_INBOX:
            self.fleet.hear(value, now_ms)
        elif topic == MATCHED_RIDES:
            self._booked.pop(ride_id, None)
            if (asked_at := self._asked_at.pop(ride_id, None)) is not None:
                # An operator may have brought a pre-booking forward.
                self.tally.latency_ms.append(max(0, now_ms - asked_at))
                # An operator's choice of driver comes with no distance.
                if value["distanceM"] is not None:
                    self.tally.pickup_m.append(value["distanceM"])
        elif value["type"] in ("completed", "cancelled", "unmatched") and ride_id in self._trip_s:
            del self._trip_s[ride_id]
            self._booked.pop(ride_id, None)
            if not value["matchNumber"]:
                del self._asked_at[ride_id]
            if value["type"] == "completed":
                self.tally.completed += 1
            elif value["type"] == "unmatched":
                self.tally.unmatched[value["reason"]] += 1
            else:
                self.tally.cancelled[value["reason"]] += 1
        elif value["type"] in ("started", "scheduled") and ride_id in self._trip_s:
            self._follow(value, now_ms)
        elif value["type"] == "rerouted":
            self.tally.rerouted += 1
        elif value["type"] in ("declined", "offer_expired"):
            self.tally.setbacks[value["type"]] += 1
        elif value["type"] == "requested" and value["reason"]:
            self.tally.setbacks[value["reason"]] += 1
        self.tally.unanswered = len(self._asked_at)
