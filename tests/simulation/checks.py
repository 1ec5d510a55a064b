"""What must hold once all has settled: the audit's verdict, and what the audit cannot see."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

import orjson

from hexhail.tools.audit.judge import Judge, Limits
from partitioners.cells import distance_m
from processors.dispatcher.ride.unknown import MAX_KEPT_ACTIONS
from processors.rules import to_ms
from processors.schema.commands import ALARM_KEY, RIDER_KEY, ZONE_KEY
from processors.schema.records import TOO_OLD, is_halo_copy
from processors.schema.topics import (
    DEAD_LETTERS,
    DISPATCH_COMMANDS,
    DRIVER_HOLDS,
    DRIVER_INBOX,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    MATCHED_RIDES,
    RIDE_ACTIONS,
    RIDE_EVENTS,
    RIDE_SEARCHES,
    RIDE_STATE,
    RIDER_REQUESTS,
    ZONE_EVENTS,
)
from tests.simulation.world import MOST_SKEW_MS
from topology.graph import TOPICS

_CLOCKS_MS = 2 * MOST_SKEW_MS
_FINAL = ("completed", "cancelled", "unmatched")
_SIDE_EFFECTS = (("requested", "reassigned"),)
"""This names the action too, beside its verdict, the match."""


class History:
    def __init__(self, world, cluster):
        self.rules = cluster.rules
        self.world, self.written = world, cluster.broker.history
        self.now_ms = world.agenda.now_ms
        self.window_ms = to_ms(self.rules.dedupe_window_s)
        self.search_ms = to_ms(self.rules.search_timeout_s)
        self.state = {key: value for each in cluster.dispatchers for key, value in each.store.values.items()}
        self.everything = [each for each in cluster.broker.history if not is_halo_copy(each.headers)]
        self.records = [
            (record, orjson.loads(record.value), record.headers)
            for record in cluster.broker.history
            if record.topic not in (RIDE_STATE, DISPATCH_COMMANDS, RIDE_SEARCHES)
            and not is_halo_copy(record.headers)
        ]
        self.events = self.values(RIDE_EVENTS)
        self.event_places = [place for place, each in enumerate(self.written) if each.topic == RIDE_EVENTS]
        # When the dispatcher read each request and action: it may drop one that is older than the window.
        self.opened_at = {}
        self.readings = defaultdict(list)
        for value, at in world.handled:
            if value.startswith(b'{"type":"open"'):
                request = orjson.loads(value)["request"]
                self.opened_at.setdefault((request["rideId"], request["receivedAt"]), at)
            elif value.startswith(b'{"type":"action"'):
                action = orjson.loads(value)
                self.readings[action["rideId"], action["actionId"]].append((at, at - action["receivedAt"]))

    def values(self, topic):
        return [value for record, value, _ in self.records if record.topic == topic]

    def actions(self):
        """By ride and action id: the action, and each time at which it was sent."""
        sent = {}
        for record, action, _ in self.records:
            if record.topic == RIDE_ACTIONS and "rideId" in action:
                action_id = action.get("actionId", f"{record.topic}:{record.partition}:{record.offset}")
                sent.setdefault((action["rideId"], action_id), (action, []))[1].append(record.time_ms)
        return sent


def audit_passes(history):
    rules = history.rules
    judge = Judge(
        Limits(
            search_ms=history.search_ms,
            pickup_ms=to_ms(rules.pickup_timeout_s),
            trip_ms=to_ms(rules.trip_timeout_s),
            dedupe_ms=history.window_ms,
            grace_ms=0,
            clock_skew_ms=_CLOCKS_MS,
            offer_ms=to_ms(rules.offer_timeout_s),
            no_show_ms=to_ms(rules.no_show_wait_s),
        )
    )
    for record, value, headers in history.records:
        if record.topic == RIDER_REQUESTS:
            judge.see_input(f"{record.partition}:{record.offset}", record.time_ms)
        elif record.topic == ENRICHED_REQUESTS:
            # A gate that crashes before it sends the `Open` reads the request again, by another clock.
            if handled_at := history.opened_at.get((value["rideId"], value["receivedAt"])):
                judge.see_enriched(value, dict(headers)["source"].decode(), handled_at)
        elif record.topic == MATCHED_RIDES:
            judge.see_match(value)
        elif record.topic == RIDE_EVENTS:
            judge.see_event(value)
        elif record.topic == ZONE_EVENTS:
            judge.queues.see_zone_event(value)
        elif record.topic == DEAD_LETTERS:
            letter = {name: text.decode() for name, text in headers}
            if not letter["reason"].startswith(TOO_OLD):
                yield f"dead letter: {letter['reason']}"
            elif letter["topic"] == RIDER_REQUESTS:
                judge.see_dead_letter(f"{letter['partition']}:{letter['offset']}", is_too_old=True)
    for promise, detail in judge.verdict(history.now_ms + 86_400_000).breaches:
        yield f"{promise}: {detail}"


def nothing_is_left(history):
    last = {event["rideId"]: event["status"] for event in history.events if "sequence" in event}
    yield from (
        f"ride {ride_id} is left {status}" for ride_id, status in last.items() if status not in _FINAL
    )
    for (topic, _, key), value in history.state.items():
        if topic == RIDE_STATE:
            yield f"{key} is never purged"
        elif topic == DRIVER_HOLDS and (bookings := orjson.loads(value)["bookings"]):
            yield f"driver {key.decode()} is left held by ride {bookings[0]['rideId']}"
        elif topic == DRIVER_HOLDS and (reservations := orjson.loads(value).get("reservations")):
            yield f"driver {key.decode()} is left reserved for ride {reservations[0]['rideId']}"


def no_request_is_answered_twice(history):
    """A ride's id may be used again after the window, but only by a request that is new."""
    answers, matched, ended_at = Counter(), set(), {}
    for event in history.events:
        ride_id, kind = event["rideId"], event["type"]
        request = ride_id, event.get("receivedAt")
        if event.get("sequence") == 1:
            # A hail opens with no event, and may then wait for its driver's machine.
            opened_at = (
                history.opened_at.get(request, event["at"]) if event["hailedDriverId"] else event["at"]
            )
            if opened_at - event["receivedAt"] >= history.window_ms:
                yield f"ride {ride_id} was opened by a request older than the window"
            if ride_id in ended_at and not event["at"] - ended_at[ride_id] >= history.window_ms - _CLOCKS_MS:
                yield f"ride {ride_id} was opened again within the window"
            ended_at[ride_id] = math.inf
            answers[request, "opening"] += 1
        elif kind in _FINAL:
            ended_at[ride_id] = event["at"]
            answers[request, "end"] += 1
        elif kind == "requested":
            matched.discard(request)
        elif kind == "matched":
            if request in matched:
                yield f"ride {ride_id} was matched again while it had a driver"
            matched.add(request)
    yield from (
        f"request {request} had its {what} {n} times" for (request, what), n in answers.items() if n > 1
    )


def plans_follow_their_bookings(history):
    """Each ride's stops stand together and in order, a second only behind a trip. Shared rides may mix."""
    last = {}
    for plan in history.values(DRIVER_HOLDS):
        driver_id, bookings = plan["driverId"], plan["bookings"]
        is_shared = any("share" in each for each in bookings)
        wanted = [
            (each["rideId"], kind)
            for each in bookings
            for kind in ("pickup", "dropoff")[each["state"] == "aboard" :]
            if kind == "pickup" or each["rideId"] != "probe"
        ]
        stops = [(each["rideId"], each["kind"]) for each in plan["stops"]]
        is_via_last = any(
            one[1] == "via" and other not in (one, (one[0], "dropoff")) for one, other in pairwise(stops)
        )
        if is_shared:
            # Any order will do that keeps each ride's own.
            by_ride = sorted(stops, key=lambda each: [ride_id for ride_id, _ in wanted].index(each[0]))
        else:
            by_ride = [each for each in stops if each[1] != "via"]
        if is_via_last or by_ride != wanted:
            yield f"driver {driver_id} has the stops {stops}, and should have {wanted}"
        states = [each["state"] for each in bookings]
        if (
            len(states) > 1
            and not is_shared
            and (len(states) > 2 or states[0] != "aboard" or states[1] == "aboard")
        ):
            yield f"driver {driver_id} has bookings that are {states}"
        before, last[driver_id] = last.get(driver_id), (plan["revision"], stops, states)
        if before and before[1:] != (stops, states) and plan["revision"] <= before[0]:
            yield f"the plan of {driver_id} changed, and its revision did not rise"


def records_are_keyed_as_the_graph_says(history):
    for record in history.everything:
        if (paths := TOPICS[record.topic].key) and record.key and record.value:
            if record.key.startswith((RIDER_KEY, ZONE_KEY, ALARM_KEY)):
                continue
            value = orjson.loads(record.value)
            if (
                record.key.decode() not in [_follow(value, path) for path in paths.split(" or ")]
                and value.get("type") != "unknown"
            ):
                yield f"a record of {record.topic} has the key {record.key}, which is not its {paths}"


def _follow(value, path):
    for name in path.split("."):
        value = value.get(name, {})
    return value


def each_action_has_one_verdict(history):
    verdicts = Counter(
        (event["rideId"], event["actionId"])
        for event in history.events
        if event["actionId"] and (event["type"], event["reason"]) not in _SIDE_EFFECTS
    )
    for name, (_, sent_at) in history.actions().items():
        if not history.readings[name]:
            yield f"action {name} never reached a dispatcher"
        in_time = [at for at, age_ms in history.readings[name] if age_ms < history.window_ms]
        # Once the window is over, an action that is sent again may count as a new one.
        anew = sum(at - sent_at[0] >= history.window_ms - _CLOCKS_MS for at in in_time)
        if not bool(in_time) <= (given := verdicts.pop(name, 0)) <= 1 + anew:
            yield f"action {name} has {given} verdicts"
    yield from (f"action {name} has a verdict, and was never sent" for name in verdicts)


def early_cancel_waits_for_its_ride(history):
    actions = history.actions()
    for event in history.events:
        if (event["reason"], event["action"], event["actorRole"]) == ("unknown_ride", "cancel", "rider"):
            cancels = sum(
                a["rideId"] == event["rideId"] and a["action"] == "cancel" for a, _ in actions.values()
            )
            waited_ms = event["at"] - actions[event["rideId"], event["actionId"]][1][0]
            if waited_ms < history.search_ms - _CLOCKS_MS and cancels <= MAX_KEPT_ACTIONS:
                yield f"a cancel of ride {event['rideId']} waited only {waited_ms} ms for it"


def inbox_is_coherent(history):
    """For the rides that hold a driver. Broadcasts and reservations have their own check."""
    follows = {
        "offer": [None],
        "assigned": [None, "offer"],
        "withdrawn": ["offer"],
        "cancelled": ["assigned"],
    }
    standing, shared = defaultdict(dict), set()
    for record, value, _ in history.records:
        kind, driver_id = value.get("type"), value.get("driverId")
        hold, own = (value.get("rideId"), value.get("driverVersion")), standing[driver_id]
        if record.topic == DRIVER_INBOX and hold[1] is not None:
            last_kind = own.pop(hold, None)
            shared |= {hold} if value["sharedSeats"] else set()
            others = [(each[0], heard) for each, heard in own.items() if not {each, hold} <= shared]
            is_new = kind in ("offer", "assigned")
            if last_kind not in follows[kind] or (
                is_new and others not in ([], [(value["afterRideId"], "assigned")])
            ):
                yield f"driver {driver_id} heard {kind} for {hold} after {last_kind}, beside {others}"
            if is_new:
                own[hold] = kind
        # Drivers are not told of a completion that they brought about.
        elif record.topic == RIDE_EVENTS and (kind, value["reason"]) == ("completed", None):
            last_kind = own.pop(hold, None)
            if last_kind != "assigned":
                yield f"driver {driver_id} completed {hold} without being assigned"
    for driver_id, own in standing.items():
        yield from (f"driver {driver_id} heard nothing after {kind} for {hold}" for hold, kind in own.items())


def next_ride_waits_for_the_trip_before(history):
    """By the order of writing, where the audit must allow for clocks."""
    on_trips = {}
    for event in history.events:
        ride_id, kind, driver_id = event["rideId"], event["type"], event.get("driverId")
        if event.get("sharedSeats") and driver_id not in on_trips:
            continue
        if kind in ("enroute", "arrived", "started") and on_trips.get(driver_id, ride_id) != ride_id:
            yield f"ride {ride_id} was {kind} while {driver_id} was on the trip {on_trips[driver_id]}"
        if kind == "started":
            on_trips[driver_id] = ride_id
        elif kind in _FINAL and on_trips.get(driver_id) == ride_id:
            del on_trips[driver_id]


def search_gives_no_driver_twice(history):
    """But for one whom a chained ride left for a sooner driver."""
    had = defaultdict(list)
    for event in history.events:
        drivers = had[event["rideId"]]
        if event.get("sequence") == 1:
            drivers.clear()
        elif event["type"] == "requested" and (event["reason"] or "").startswith("previous_trip"):
            drivers[:] = [each for each in drivers if each != drivers[-1]]
        elif event["type"] in ("offered", "matched"):
            if event["driverId"] in drivers and not event["actionId"]:
                yield f"ride {event['rideId']} got {event['driverId']} again"
            drivers.append(event["driverId"])


def search_gets_its_whole_time(history):
    began_at = {}
    for event in history.events:
        if event["type"] == "requested":
            began_at[event["rideId"]] = (
                event["at"] if event["reason"] else event["searchAt"] or event["receivedAt"]
            )
        elif (
            event["type"] == "unmatched"
            and event["reason"] not in ("overloaded", "no_pickup_zone", "invalid_quote", "rider_busy")
            and not event["hailedDriverId"]
            and event["at"] < began_at[event["rideId"]] + history.search_ms
        ):
            yield f"ride {event['rideId']} gave up early"


def pings_bear_out_what_they_are_said_to_show(history):
    pings, matches = defaultdict(list), {}
    for record in history.everything:
        if record.topic == DISPATCH_COMMANDS and record.value.startswith(b'{"type":"latestatuses"'):
            late = orjson.loads(record.value)
            pings[late["driverId"]] += [mark | {"timestamp": mark["pingAt"]} for mark in late["marks"]]
    for record, value, _ in history.records:
        if record.topic == DRIVER_LOCATIONS:
            pings[value["driverId"]].append(value)
        elif record.topic == MATCHED_RIDES or (value.get("type") == "started" and value["hailedDriverId"]):
            matches[value["rideId"]] = value
        elif record.topic == RIDE_EVENTS and not value["actionId"]:
            step = value["reason"] or value["type"]
            if step in ("started", "completed", "driver_offline", "driver_on_other_trip"):
                match = matches[value["rideId"]]
                if not _shows(pings[match["driverId"]], match, step):
                    yield f"no ping of {match['driverId']} bears out {step} in ride {value['rideId']}"


def _shows(pings, match, step):
    def times(status):
        """As given, and as a slow clock's would have been."""
        own = (ping for ping in pings if ping.get("status") == status)
        return [(ping["timestamp"], ping["timestamp"] - min(ping.get("clockOffsetMs", 0), 0)) for ping in own]

    place, matched_at = (match["driverLatitude"], match["driverLongitude"]), match["matchedAt"]
    there = [ping["timestamp"] for ping in pings if (ping.get("latitude"), ping.get("longitude")) == place]
    claimed_at = min(there, default=matched_at) if place != (None, None) else matched_at
    if step == "driver_offline":
        return any(sent_at > claimed_at for _, sent_at in times("OFFLINE"))
    if step == "driver_on_other_trip":
        pickup = match["latitude"], match["longitude"]
        is_hailed_elsewhere = any(
            ping["timestamp"] > claimed_at and distance_m((ping["latitude"], ping["longitude"]), pickup) > 500
            for ping in pings
            if ping.get("status") == "ON_TRIP" and "latitude" in ping
        )
        was_on_trip = any(claimed_at < at and sent_at < matched_at for at, sent_at in times("ON_TRIP"))
        return was_on_trip or is_hailed_elsewhere
    aboard = [at for at, sent_at in times("ON_TRIP") if sent_at >= matched_at]
    return bool(aboard) and (step == "started" or max(times("AVAILABLE"))[0] >= min(aboard))


CHECKS = [
    audit_passes,
    nothing_is_left,
    records_are_keyed_as_the_graph_says,
    no_request_is_answered_twice,
    plans_follow_their_bookings,
    each_action_has_one_verdict,
    early_cancel_waits_for_its_ride,
    inbox_is_coherent,
    next_ride_waits_for_the_trip_before,
    search_gives_no_driver_twice,
    search_gets_its_whole_time,
    pings_bear_out_what_they_are_said_to_show,
]
