"""An invariant for each rule of cities, zones, pre-bookings, pickups, prices and suspensions."""

from collections import defaultdict
from itertools import takewhile
from typing import NamedTuple

import orjson

from processors.rules import Rules, to_ms
from processors.schema.topics import DRIVER_EVENTS, DRIVER_HOLDS, RIDE_ACTIONS, RIDE_SEARCHES, ZONE_EVENTS
from tests.simulation.policies import whereabouts
from tests.simulation.world import MOST_SKEW_MS

_CLOCKS_MS = 2 * MOST_SKEW_MS


class Story(NamedTuple):
    rules: Rules
    """Those in force at its pickup when it opened."""
    events: list
    places: list
    """Of its events among all records."""

    def __str__(self):
        return f"ride {self.events[0]['rideId']}"

    def of(self, *kinds):
        return [event for event in self.events if event["type"] in kinds]

    @property
    def picks(self):
        """The offers and matches, but for that of a driver who was reserved."""
        picks, reserved = [], None
        for event in self.events:
            if event["type"] in ("offered", "matched") and event["driverId"] != reserved:
                picks.append(event)
            if event["type"] in ("reserved", "unreserved", "matched"):
                reserved = event["driverId"] if event["type"] == "reserved" else None
        return picks


def stories_of(history):
    stories, open_now = [], {}
    for place, event in zip(history.event_places, history.events, strict=True):
        if event.get("sequence") == 1:
            policy = [policy for since, policy in history.world.policies if since <= place][-1]
            open_now[event["rideId"]] = Story(policy.localities[event["city"]].rules, [], [])
            stories.append(open_now[event["rideId"]])
        if "sequence" in event:
            open_now[event["rideId"]].events.append(event)
            open_now[event["rideId"]].places.append(place)
    return stories


def ride_keeps_the_policy_of_its_pickup(history):
    for story in stories_of(history):
        first, rules = story.events[0], story.rules
        where = whereabouts((first["latitude"], first["longitude"])) if rules.cities else (None, None)
        if {(event["city"], event["zone"]) for event in story.events} != {where}:
            yield f"{story} is not said to be in {where}"
        is_forbidden = where[1] == "park" and not first["hailedDriverId"]
        if is_forbidden and [event["reason"] for event in story.events[:2]] != [None, "no_pickup_zone"]:
            yield f"{story} was not refused at once"
        # Its first search may have run just before a change.
        radius_m = max(
            policy.city_at((first["latitude"], first["longitude"])).rules.max_pickup_m
            for _, policy in history.world.policies
        )
        widens_at = first["receivedAt"] + to_ms(rules.widen_after_s)
        for event in story.picks:
            if rules.widen_to_m and event["at"] + _CLOCKS_MS >= widens_at:
                radius_m = max(radius_m, rules.widen_to_m)
            if not event["actionId"] and (event["type"] == "offered") != (rules.mode == "offer"):
                yield f"{story} was {event['type']} in {rules.mode} mode"
            if (event["distanceM"] or 0) > radius_m + 0.1 and not (event["queueTurn"] or {}).get("since"):
                yield f"{story} got a driver {event['distanceM']} m away"
            if event["currency"] != rules.tariffs["default"].currency:
                yield f"{story} is priced in {event['currency']}"
            if where[1] == "airport" and event["distanceM"] is not None and not event["queueTurn"]:
                yield f"{story} did not ask the queue"


def booking_waits_for_its_time(history):
    searches = [(at, each) for at, each in enumerate(history.written) if each.topic == RIDE_SEARCHES]
    for story in stories_of(history):
        lead_ms, waits = to_ms(story.rules.schedule_lead_s), story.of("scheduled", "rescheduled")
        if not waits:
            continue
        next_at = next(
            at for at, each in zip(story.places, story.events, strict=True) if each["status"] != "scheduled"
        )
        for at, search in searches:
            asked = orjson.loads(search.value)
            if (
                story.places[0] < at < next_at
                and asked["request"]["rideId"] == waits[0]["rideId"]
                and asked["request"]["receivedAt"] == waits[0]["receivedAt"]
                and asked["type"] not in ("withdrawal", "routecall")
            ):
                yield f"{story} searched while it was scheduled"
        if any(each["at"] < waits[-1]["pickupAt"] - lead_ms for each in story.of("requested")[:1]):
            yield f"{story} began before its lead"
        for end in story.of("unmatched", "cancelled"):
            if (
                end["reason"] in ("no_driver", "drivers_taken", "pickup_timeout")
                and end["at"] < end["pickupAt"]
            ):
                yield f"{story} gave up before its pickup time"


def car_meets_the_riders_needs(history):
    vans = {ping["driverId"] for ping in history.values(DRIVER_EVENTS) if "seats" in ping}
    for story in stories_of(history):
        for event in story.picks:
            needs_van = (event["requires"] or event["minSeats"]) and event["distanceM"] is not None
            if needs_van and event["driverId"] not in vans:
                yield f"{story} needs a van, and got {event['driverId']}"


def rider_keeps_to_the_limit(history):
    """From a ride's first offer or match that a search gave, to its end."""
    spans = defaultdict(list)
    for story in stories_of(history):
        steps = [*zip(story.places, story.events, strict=True)]
        served = [at for at, each in steps if each["distanceM"] is not None]
        ended = [at for at, each in steps if each["endedAt"]]
        assigned = any(each["action"] == "assign" for each in story.events)
        if (most := story.rules.max_active_rides_per_rider) and served and not assigned:
            spans[story.events[0]["riderId"]].append((served[0], ended[0], most))
    for rider, own in spans.items():
        for began, _, _ in own:
            limits = [most for first, last, most in own if first <= began < last]
            if len(limits) > max(limits):
                yield f"rider {rider} had {len(limits)} rides at once"


def pickup_takes_its_time(history):
    for story in stories_of(history):
        matched_at = None
        for event in story.events:
            matched_at = event["matchedAt"] or matched_at
            if (event["type"], event["reason"]) == ("cancelled", "no_show"):
                waited_ms = event["at"] - max(event["arrivedAt"], event["pickupAt"] or 0)
                if waited_ms + _CLOCKS_MS < to_ms(story.rules.no_show_wait_s):
                    yield f"{story} is a no-show after {waited_ms} ms"
            elif (event["type"], event["reason"]) == ("requested", "driver_silent"):
                silence_s = story.rules.silence_limit_s
                if not silence_s or event["at"] - matched_at < to_ms(silence_s):
                    yield f"{story} lost its driver {event['at'] - matched_at} ms after the match"


def price_is_as_promised(history):
    for story in stories_of(history):
        first, prices = story.events[0], story.rules.tariffs["default"]
        as_asked = takewhile(lambda each: each["type"] != "rerouted", story.events)
        if first["quoteId"] and first["zone"] != "park":
            fare_cents, expires_at = history.world.quotes.get(first["quoteId"], (None, 0))
            is_good = first["receivedAt"] <= expires_at
            if is_good == any(event["reason"] == "invalid_quote" for event in story.events):
                yield f"{story} has a quote that is {'good' if is_good else 'bad'}, and was treated otherwise"
            elif is_good and {(each["quotedFareCents"], each["surge"]) for each in as_asked} != {
                (fare_cents, 1.7)
            }:
                yield f"{story} was not held to its quote"
        for end in story.of("completed", "cancelled", "unmatched"):
            is_upfront = story.rules.fare_policy == "upfront" and end["quotedFareCents"] is not None
            is_upfront &= not first["hailedDriverId"] and end["attention"] != "never_at_pickup"
            if end["type"] == "completed" and is_upfront and end["fareSource"] not in ("quote", "operator"):
                yield f"{story} is upfront, and was charged by the {end['fareSource']}"
            if end["fareSource"] == "fee" and not (
                end["reason"] in ("no_show", "rider_cancelled") and end["matchedAt"]
            ):
                yield f"{story} was charged a fee for {end['reason']}"
            if (
                end["reason"] == "no_show"
                and not first["quoteId"]
                and (end["fareCents"] or 0) != prices.cancellation_fee_cents
            ):
                yield f"{story} was charged {end['fareCents']} for a no-show"


def drivers_enter_and_leave_by_turns(history):
    inside = set()
    for event in history.values(ZONE_EVENTS):
        if ((visit := (event["zone"], event["driverId"])) in inside) == (event["type"] == "entered"):
            yield f"{visit} has {event['type']} twice"
        inside ^= {visit}
    yield from (f"{visit} never left" for visit in inside)


def rides_of(hold):
    return {each["rideId"] for each in hold["bookings"]}


def suspended_driver_gets_no_new_ride(history):
    """A changelog has only a transaction's last state, so a grant may show with a later suspension."""
    holds = {}
    for hold in history.values(DRIVER_HOLDS):
        before, holds[hold["driverId"]] = holds.get(hold["driverId"]), hold
        stood = before and hold["suspension"] and before["suspension"] == hold["suspension"]
        if stood and hold["suspension"]["isOn"] and (new := rides_of(hold) - rides_of(before)):
            yield f"{hold['driverId']} got {new} while suspended"
    last_words = {
        each["driverId"]: "a suspension that ends" if "until" in each else each["action"]
        for each in history.values(RIDE_ACTIONS)
        if each["action"] in ("suspend", "reinstate")
    }
    for driver_id, verb in last_words.items():
        if ((holds.get(driver_id) or {}).get("suspension") or {}).get("isOn") != (verb == "suspend"):
            yield f"the last word on {driver_id}, {verb}, does not stand"


POLICY_CHECKS = [
    suspended_driver_gets_no_new_ride,
    ride_keeps_the_policy_of_its_pickup,
    booking_waits_for_its_time,
    car_meets_the_riders_needs,
    rider_keeps_to_the_limit,
    pickup_takes_its_time,
    price_is_as_promised,
    drivers_enter_and_leave_by_turns,
]
