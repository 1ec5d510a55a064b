"""An invariant for each rule of shared rides."""

from itertools import accumulate

from processors.schema.topics import DRIVER_HOLDS
from tests.simulation.policy_checks import stories_of


def no_plan_overfills_its_car(history):
    """Only the driver can do that, by a stop out of order."""
    for plan in history.values(DRIVER_HOLDS):
        if not (shares := {each["rideId"]: each["share"] for each in plan["bookings"] if "share" in each}):
            continue
        if len(shares) < len(plan["bookings"]):
            yield f"{plan['driverId']} has a ride that is not shared beside one that is"
            continue
        changes = [
            shares[each["rideId"]]["party"] * (1 if each["kind"] == "pickup" else -1)
            for each in plan["stops"]
        ]
        aboard = [*accumulate(changes, initial=-sum(changes))][1:]
        seats = max(each["seats"] for each in shares.values())
        if any(change > 0 and load > seats for change, load in zip(changes, aboard, strict=True)):
            yield f"{plan['driverId']} is to carry {aboard} in {seats} seats"


def no_rider_is_added_who_would_break_a_promise(history):
    last_tokens = {}
    for plan in history.values(DRIVER_HOLDS):
        is_new = last_tokens.get(plan["driverId"], 0) < plan["lastToken"]
        last_tokens[plan["driverId"]] = plan["lastToken"]
        newest = plan["bookings"][-1] if len(plan["bookings"]) > 1 else {}
        if (
            is_new
            and "share" in newest
            and newest["token"] == plan["lastToken"]
            and newest["state"] != "aboard"
        ):
            at, is_delayed = plan["setOut"]["at"], False
            for stop in plan["stops"]:
                at = max(at + stop.get("legMs", 0), stop.get("earliestAt", 0))
                is_delayed |= stop["rideId"] == newest["rideId"]
                if is_delayed and at > stop["latestAt"]:
                    yield f"ride {newest['rideId']} makes the {stop['kind']} of ride {stop['rideId']} late"


def promise_and_fare_of_a_shared_ride_are_fixed(history):
    for story in stories_of(history):
        if not story.events[0]["shared"]:
            continue
        promises = {}
        for event in (each for each in story.events if each["matchedAt"]):
            promise = event["promisedPickupAt"], event["promisedDropoffAt"]
            if None in promise or promises.setdefault(event["matchNumber"], promise) != promise:
                yield f"{story} has no fixed promise"
            if event["fareSource"] in ("tariff", "driver") and event["quotedFareCents"] is not None:
                yield f"{story} was not charged its quote"
        if story.of("rerouted"):
            yield f"{story} got a new route"


def only_actions_carry_a_ride_in_a_shared_car(history):
    for event in history.events:
        if event.get("sharedSeats") and event["type"] in ("started", "completed") and not event["actionId"]:
            yield f"ride {event['rideId']} was {event['type']} by a ping"


SHARING_CHECKS = [
    no_plan_overfills_its_car,
    no_rider_is_added_who_would_break_a_promise,
    promise_and_fare_of_a_shared_ride_are_fixed,
    only_actions_carry_a_ride_in_a_shared_car,
]
