"""An invariant for each rule of stops, broadcasts, reservations, hails, licences and shadow."""

from collections import defaultdict
from itertools import pairwise

from processors.rules import to_ms
from processors.schema.topics import DRIVER_HOLDS, DRIVER_INBOX
from tests.simulation.policy_checks import rides_of, stories_of
from tests.simulation.world import MOST_SKEW_MS

_CLOCKS_MS = 2 * MOST_SKEW_MS


def _changes_of_plans(history):
    """Each record of a driver, with its time and the record before it."""
    last = defaultdict(lambda: {"bookings": [], "reservations": [], "registration": None})
    for record, hold, _ in history.records:
        if record.topic == DRIVER_HOLDS:
            before, last[hold["driverId"]] = last[hold["driverId"]], hold
            yield record.time_ms, before, hold


def _points(stops):
    return tuple((each["latitude"], each["longitude"]) for each in stops)


def driver_hears_only_routes_that_the_ride_has_had(history):
    routes, revisions = defaultdict(set), {}
    for event in history.events:
        if "sequence" in event:
            ahead = _points((event["stops"] or [])[event["stopsReached"] :])
            routes[event["rideId"]].add((*ahead, (event["dropoffLatitude"], event["dropoffLongitude"])))
    for plan in (each for each in history.values(DRIVER_INBOX) if each["type"] == "plan"):
        for ride_id in {each["rideId"] for each in plan["stops"]}:
            own = _points(
                each for each in plan["stops"] if each["rideId"] == ride_id and each["kind"] != "pickup"
            )
            if own not in routes[ride_id]:
                yield f"{plan['driverId']} heard of a route that ride {ride_id} never had"
        if plan["revision"] < revisions.get(plan["driverId"], 0):
            yield f"{plan['driverId']} heard of an older plan"
        revisions[plan["driverId"]] = plan["revision"]


def new_route_keeps_the_surge_and_the_stops_behind(history):
    for story in stories_of(history):
        for before, event in pairwise(story.events):
            behind = [(each["stops"] or [])[: before["stopsReached"]] for each in (before, event)]
            if behind[0] != behind[1] or event["stopsReached"] < before["stopsReached"]:
                yield f"{story} has lost a stop that it had reached"
            if (
                event["type"] == "rerouted"
                and before["quotedFareCents"]
                and event["surge"] != before["surge"]
            ):
                yield f"{story} got another surge with its new route"


def broadcast_and_reservation_are_each_answered_once(history):
    """In the inbox, by the ride itself or by a word that it is over."""
    standing = {}
    for message in history.values(DRIVER_INBOX):
        kind, pair = message["type"], (message["driverId"], message["rideId"])
        if kind == "assigned":
            standing.pop(pair, None)
        elif kind in ("plan", "reposition") or message["driverVersion"] is not None:
            pass
        elif kind in ("offer", "reserved"):
            if standing.get(pair, "reserved") != "reserved":
                yield f"{pair} was broadcast twice at once"
            standing[pair] = kind
        elif standing.pop(pair, None) != {"withdrawn": "offer", "cancelled": "reserved"}[kind]:
            yield f"{pair} was {kind} without standing"
    yield from (f"{pair} heard nothing after its {kind}" for pair, kind in standing.items())


def broadcast_keeps_to_its_time_and_size(history):
    for story in stories_of(history):
        rules, declined = story.rules, set()
        for event in story.events:
            if event["type"] == "declined":
                declined.add(event["driverId"])
            if event["type"] != "broadcast":
                continue
            if rules.mode != "offer" or event["at"] < event["receivedAt"] + to_ms(rules.broadcast_after_s):
                yield f"{story} was broadcast too soon"
            if not 1 <= len(event["broadcastTo"]) <= rules.broadcast_size or declined & {
                *event["broadcastTo"]
            }:
                yield f"{story} was broadcast to {event['broadcastTo']}"


def reservations_fit_and_are_guarded(history):
    for at, before, hold in _changes_of_plans(history):
        for one, other in pairwise(each["slot"] for each in hold["reservations"]):
            if one["endsAt"] > other["searchAt"]:
                yield f"{hold['driverId']} has two reservations that overlap"
        new = [
            each
            for each in hold["bookings"]
            if each["rideId"] not in rides_of(before) and each["state"] != "aboard"
        ]
        own = {each["rideId"] for each in before["reservations"]}
        for slot in (each["slot"] for each in hold["reservations"] if each in before["reservations"]):
            is_due = slot["searchAt"] + _CLOCKS_MS < at < slot["endsAt"] - _CLOCKS_MS
            if is_due and any(each["rideId"] not in own for each in new):
                yield f"{hold['driverId']} got a ride while a reservation was due"


def only_a_licensed_driver_gets_a_ride(history):
    for _, before, hold in _changes_of_plans(history) if history.rules.require_profile else ():
        profile = (hold["registration"] or {}).get("profile") or {}
        is_barred = (
            before["registration"] == hold["registration"] and profile.get("licensedUntil", "") < "2026"
        )
        if is_barred and (new := rides_of(hold) - rides_of(before)):
            yield f"{hold['driverId']} got {new} with no licence"


def hail_has_its_own_driver_and_no_surge(history):
    for story in stories_of(history):
        if driver_id := story.events[0]["hailedDriverId"]:
            if {each["driverId"] for each in story.events} - {None, driver_id}:
                yield f"{story} went to a driver who was not hailed"
            if {each["surge"] for each in story.events} != {1} or story.of("offered", "broadcast", "enroute"):
                yield f"{story} was treated as a request"


def action_on_a_changed_ride_is_rejected(history):
    actions = history.actions()
    for story in stories_of(history):
        changed_in, shown = 0, None
        for event in story.events:
            seen = (
                actions[event["rideId"], event["actionId"]][0].get("ifSequence")
                if event["actionId"]
                else None
            )
            is_at_once = event["type"] in ("enroute", "arrived", "started", "stop_reached", "cancelled")
            if seen is not None and seen < changed_in and is_at_once:
                yield f"{story} took {event['action']}, though it had changed since event {seen}"
            if event["type"] == "rejected":
                continue
            version = None if event["type"] in ("declined", "offer_expired") else event["driverVersion"]
            if (now := (event["status"], version)) != shown:
                changed_in, shown = event["sequence"], now


def shadow_holds_nobody_and_tells_nobody(history):
    shadows = {story.events[0]["rideId"] for story in stories_of(history) if story.rules.mode == "shadow"}
    shadows -= {story.events[0]["rideId"] for story in stories_of(history) if story.rules.mode != "shadow"}
    for hold in history.values(DRIVER_HOLDS):
        yield from (f"ride {each} holds {hold['driverId']} in shadow" for each in rides_of(hold) & shadows)
    for message in history.values(DRIVER_INBOX):
        if message["rideId"] in shadows:
            yield f"{message['driverId']} heard of ride {message['rideId']} in shadow"


FIRM_CHECKS = [
    driver_hears_only_routes_that_the_ride_has_had,
    new_route_keeps_the_surge_and_the_stops_behind,
    broadcast_and_reservation_are_each_answered_once,
    broadcast_keeps_to_its_time_and_size,
    reservations_fit_and_are_guarded,
    only_a_licensed_driver_gets_a_ride,
    hail_has_its_own_driver_and_no_surge,
    action_on_a_changed_ride_is_rejected,
    shadow_holds_nobody_and_tells_nobody,
]
