"""Plays the requests on its standard input through ridepy. It runs in ridepy's own Python, which is 3.9."""

import json
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from ridepy.data_structures_cython import TransportationRequest
from ridepy.fleet_state import SlowSimpleFleetState
from ridepy.util.dispatchers_cython import BruteForceTotalTravelTimeMinimizingDispatcher
from ridepy.util.spaces_cython import Euclidean2D
from ridepy.vehicle_state_cython import VehicleState


def play(task: dict[str, Any]) -> Iterator[bool]:
    """Whether each request is served. Places are in metres, and times in seconds."""
    m_per_s, wait_s, (times, more_s) = task["m_per_s"], task["wait_s"], task["detour"]
    space = Euclidean2D(velocity=m_per_s)
    # The cars only borrow its dispatcher, so it must outlive them.
    state = SlowSimpleFleetState(
        initial_locations=dict(enumerate(map(tuple, task["starts"]))),
        vehicle_state_class=VehicleState,
        space=space,
        dispatcher=BruteForceTotalTravelTimeMinimizingDispatcher(space.loc_type),
        seat_capacities=task["seats"],
    )
    cars = state.fleet
    places, seen_s = np.array(task["starts"]), np.zeros(len(cars))
    for number, (at_s, pickup, dropoff) in enumerate(task["requests"]):
        # ridepy fixes a request's limits before it has a car, so the detour counts from the latest pickup.
        request = TransportationRequest(
            number,
            at_s,
            tuple(pickup),
            tuple(dropoff),
            pickup_timewindow_max=at_s + wait_s,
            delivery_timewindow_max=at_s + wait_s + times * math.dist(pickup, dropoff) / m_per_s + more_s,
        )
        # Its own fleet asks every car. Leaving out those that cannot come in time changes no answer.
        may_come, costs = np.hypot(*(places - pickup).T) <= (wait_s + at_s - seen_s) * m_per_s, []
        for car in np.flatnonzero(may_come).tolist():
            cars[car].fast_forward_time(at_s)
            if at_s - seen_s[car] > wait_s / 4:
                places[car], seen_s[car] = cars[car].stoplist[0].location, at_s
            costs.append((cars[car].handle_transportation_request_single_vehicle(request)[1], car))
        cost, car = min(costs, default=(math.inf, 0))
        if cost < math.inf:
            cars[car].select_new_stoplist()
        yield cost < math.inf


if __name__ == "__main__":
    json.dump([*play(json.load(sys.stdin))], sys.stdout)
