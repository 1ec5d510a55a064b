"""The checks can fail: each is shown a sound run with one thing spoiled."""

import pytest

from tests.simulation import checks, firm_checks, policy_checks, sharing_checks
from tests.simulation.run import FIRST_SHARING_SEED, history_of


def repeated(kind):
    def spoil(history):
        at = next(n for n, event in enumerate(history.events) if event["type"] == kind)
        history.events.insert(at + 1, history.events[at])

    return spoil


def without(kinds):
    def spoil(history):
        history.events = [event for event in history.events if event["type"] not in kinds]

    return spoil


def with_plans(**fields):
    def spoil(history):
        for plan in history.values("driver-holds"):
            plan.update(fields)

    return spoil


def changed(kind, **fields):
    def spoil(history):
        for event in history.events:
            if event["type"] == kind:
                event.update(fields)

    return spoil


def without_records(topic):
    def spoil(history):
        history.records = [each for each in history.records if each[0].topic != topic]

    return spoil


def with_zone_events_twice(history):
    history.records += [each for each in history.records if each[0].topic == "zone-events"][-1:]


def with_all_suspended(history):
    for hold in history.values("driver-holds"):
        hold["suspension"] = {"isOn": True}
    history.records = [each for each in history.records if each[0].topic != "ride-actions"]


def with_wrong_keys(history):
    history.everything = [each._replace(key=b"wrong") for each in history.everything]


def with_cancels_refused_at_once(history):
    for (ride_id, action_id), (_, (sent_at, *_)) in history.actions().items():
        cause = {"actionId": action_id, "action": "cancel", "actorRole": "rider"}
        history.events.append({"rideId": ride_id, "reason": "unknown_ride", "at": sent_at} | cause)


def with_searches_repeating_drivers(history):
    changed("matched", actionId=None)(history)
    repeated("matched")(history)


def with_a_second_ride_begun_on_a_trip(history):
    at = next(n for n, event in enumerate(history.events) if event["type"] == "started")
    history.events.insert(at + 1, history.events[at] | {"rideId": "another", "type": "enroute"})


CASES = [
    (checks.audit_passes, without_records("matched-rides")),
    (checks.nothing_is_left, without(["completed", "adjusted", "rejected"])),
    (checks.records_are_keyed_as_the_graph_says, with_wrong_keys),
    *(
        (checks.no_request_is_answered_twice, repeated(kind))
        for kind in ("requested", "matched", "completed")
    ),
    (checks.plans_follow_their_bookings, with_plans(stops=[])),
    (checks.plans_follow_their_bookings, with_plans(revision=1)),
    (checks.each_action_has_one_verdict, without(["rejected"])),
    (checks.early_cancel_waits_for_its_ride, with_cancels_refused_at_once),
    (checks.inbox_is_coherent, without_records("driver-inbox")),
    (checks.next_ride_waits_for_the_trip_before, with_a_second_ride_begun_on_a_trip),
    (checks.search_gives_no_driver_twice, with_searches_repeating_drivers),
    (checks.search_gets_its_whole_time, changed("completed", type="unmatched", at=0)),
    (
        checks.pings_bear_out_what_they_are_said_to_show,
        changed("completed", actionId=None, reason="driver_offline"),
    ),
]


@pytest.mark.parametrize(("check", "spoil"), CASES)
def test_a_check_finds_what_it_is_named_for(check, spoil):
    # One in which trips are completed and actions rejected.
    history = next(
        each
        for each in map(history_of, range(50))
        if {"completed", "rejected"} <= {e["type"] for e in each.events}
    )
    assert [*check(history)] == []

    spoil(history)

    assert [*check(history)] != []


POLICY_CASES = [
    (policy_checks.suspended_driver_gets_no_new_ride, with_all_suspended),
    (policy_checks.suspended_driver_gets_no_new_ride, without_records("driver-holds")),
    (policy_checks.ride_keeps_the_policy_of_its_pickup, changed("matched", currency="XXX")),
    (policy_checks.ride_keeps_the_policy_of_its_pickup, changed("matched", zone="elsewhere")),
    (policy_checks.booking_waits_for_its_time, changed("requested", at=0)),
    (policy_checks.car_meets_the_riders_needs, changed("matched", minSeats=9, driverId="d1", distanceM=1)),
    (policy_checks.rider_keeps_to_the_limit, changed("requested", riderId="one", distanceM=1)),
    (policy_checks.pickup_takes_its_time, changed("arrived", type="cancelled", reason="no_show", at=0)),
    (policy_checks.pickup_takes_its_time, changed("matched", type="requested", reason="driver_silent")),
    (policy_checks.price_is_as_promised, changed("requested", quoteId="forged")),
    (policy_checks.price_is_as_promised, changed("completed", fareSource="fee")),
    (policy_checks.drivers_enter_and_leave_by_turns, with_zone_events_twice),
]


def with_values(topic, change):
    def spoil(history):
        for value in history.values(topic):
            change(value)

    return spoil


def with_every_action_for_the_first_event(history):
    for action in history.values("ride-actions"):
        action["ifSequence"] = 0


def in_shadow(history):
    for _, policy in history.world.policies:
        for locality in policy.localities.values():
            locality.rules.mode = "shadow"


def twice(name):
    return lambda value: value.update({name: value[name] * 2})


POLICY_CASES += [
    (
        firm_checks.driver_hears_only_routes_that_the_ride_has_had,
        with_values("driver-inbox", lambda each: each["type"] == "plan" and each["stops"].reverse()),
    ),
    (firm_checks.new_route_keeps_the_surge_and_the_stops_behind, changed("rerouted", surge=9)),
    (firm_checks.new_route_keeps_the_surge_and_the_stops_behind, changed("completed", stopsReached=0)),
    (
        firm_checks.broadcast_and_reservation_are_each_answered_once,
        with_values("driver-inbox", lambda each: each.get("reason") == "taken" and each.update(type="plan")),
    ),
    (firm_checks.broadcast_keeps_to_its_time_and_size, changed("broadcast", at=0)),
    (firm_checks.broadcast_keeps_to_its_time_and_size, changed("broadcast", broadcastTo=["d0"] * 11)),
    (firm_checks.reservations_fit_and_are_guarded, with_values("driver-holds", twice("reservations"))),
    (
        firm_checks.only_a_licensed_driver_gets_a_ride,
        with_values("driver-holds", lambda each: each.update(registration=None)),
    ),
    (firm_checks.hail_has_its_own_driver_and_no_surge, changed("started", surge=2)),
    (firm_checks.action_on_a_changed_ride_is_rejected, with_every_action_for_the_first_event),
    (firm_checks.shadow_holds_nobody_and_tells_nobody, in_shadow),
]


def with_stops(**fields):
    return with_values("driver-holds", lambda plan: [each.update(fields) for each in plan["stops"]])


def with_large_parties(plan):
    for booking in plan["bookings"]:
        booking.get("share", {})["party"] = 9


POLICY_CASES += [
    (sharing_checks.no_plan_overfills_its_car, with_values("driver-holds", with_large_parties)),
    (sharing_checks.no_rider_is_added_who_would_break_a_promise, with_stops(latestAt=1)),
    (sharing_checks.promise_and_fare_of_a_shared_ride_are_fixed, changed("started", promisedDropoffAt=1)),
    (sharing_checks.promise_and_fare_of_a_shared_ride_are_fixed, changed("completed", fareSource="tariff")),
    (sharing_checks.only_actions_carry_a_ride_in_a_shared_car, changed("started", actionId=None)),
]


@pytest.mark.parametrize(("check", "spoil"), POLICY_CASES)
def test_a_check_of_the_policy_finds_what_it_is_named_for(check, spoil):
    def finds(seed):
        assert [*check(history_of(seed))] == []
        spoil(history := history_of(seed))
        return any(check(history))

    first = FIRST_SHARING_SEED if check in sharing_checks.SHARING_CHECKS else 0
    assert any(map(finds, range(first, first + 50)))


def test_every_check_has_a_case():
    assert {check for check, _ in CASES + POLICY_CASES} == {
        *checks.CHECKS,
        *policy_checks.POLICY_CHECKS,
        *firm_checks.FIRM_CHECKS,
        *sharing_checks.SHARING_CHECKS,
    }
