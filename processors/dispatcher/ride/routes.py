"""The steps along a ride's route: reaching a stop, and changing where the ride goes."""

from msgspec.structs import replace

from partitioners.cells import Point, distance_m
from processors.dispatcher.ride import bookings, metering, pricing, reservations
from processors.dispatcher.ride.asking import ANSWER_WAIT_MS
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Ended, Held, Scheduled, Stage, Started
from processors.dispatcher.ride.state import Timer
from processors.pricing.tariffs import straight_trip
from processors.schema.commands import Action, NewRoute, Timeout, WayAhead
from processors.schema.fields import MAX_STOPS
from processors.schema.requests import Request
from processors.schema.searches import RouteCall

_SAME_PLACE_M = 200
"""A route that a matcher began this near the car is the car's."""


def reach_stop(context: Context, stage: Started, action: Action) -> None:
    """Any earlier stop that is still ahead is passed over."""
    ride, index = context.ride, action.stop_index or 0
    if index >= len(ride.request.stops or ()):
        context.reject("no_such_stop")
    elif index < len(ride.stop_times):
        context.reject("already_reached")
    else:
        ride.stop_times += [None] * (index - len(ride.stop_times))
        ride.stop_times.append(metering.instant_of(stage.assignment, action).at)
        context.emit(stage, "stop_reached", stop_index=index)
        bookings.tell_progress(context, stage)


def reroute(context: Context, stage: Stage, action: Action) -> None:
    """A ride with a price asks a matcher for the car's track and the way by road, and answers after that."""
    ride, behind = context.ride, len(_times_behind(context, stage))
    if ride.request.shared:
        context.reject("shared_ride")
    elif ride.reroute:
        context.reject("reroute_pending")
    elif _can_follow(context, request := _rerouted(ride.request, action, behind)):
        ride.reroute = action
        if not ride.price.is_locked:
            apply_new_route(context, stage, None)
            return
        ride.timers[Timer.ROUTE_TIMEOUT] = context.now_ms + ANSWER_WAIT_MS
        if isinstance(stage, Started):
            context.ask(RouteCall(ride.request, _ahead(request, behind), stage.assignment.driver_id))
        else:
            context.ask(RouteCall(ride.request, [request.pickup, *_ahead(request, behind)]))


def apply_new_route(context: Context, stage: Stage, answer: WayAhead | Timeout | None) -> None:
    """The new quote is for the way already driven and the way still to go, at the ride's own surge."""
    ride = context.ride
    if (action := ride.reroute) is None:
        return
    times = _times_behind(context, stage)
    context.cause, request = action, _rerouted(ride.request, action, len(times))
    ahead = _ahead(request, len(times))
    ride.reroute = None
    ride.timers.pop(Timer.ROUTE_TIMEOUT, None)
    if not _can_follow(context, request):
        return
    driven, car_at = (
        metering.driven_so_far(context, stage) if isinstance(stage, Started) else ((0, 0), request.pickup)
    )
    to_go = straight_trip(car_at, ahead[-1], context.rules.pickup_speed_kmh, ahead[:-1]) or (0, 0)
    if isinstance(answer, WayAhead) and answer.by_road and answer.points[1:] == ahead:
        to_go = answer.by_road if distance_m(answer.points[0], car_at) <= _SAME_PLACE_M else to_go
    ride.request, ride.is_rerouted = request, True
    if action.route and action.route.stops is not None:
        ride.stop_times = times
    trip = driven[0] + to_go[0], driven[1] + to_go[1]
    ride.price = pricing.rerouted(ride.price, context.scope.policy.at(request.pickup), request, trip)
    context.emit(stage, "rerouted")
    if isinstance(stage, Started):
        bookings.tell_progress(context, stage, car_at=car_at, left_s=to_go[1])
    elif isinstance(stage, Held):
        bookings.tell_progress(context, stage)
    elif isinstance(stage, Scheduled):
        reservations.keep_up(context)


def reject_late(context: Context, stage: Stage, *_: object) -> None:
    """The trip ended while its new route was being measured."""
    context.cause, context.ride.reroute = context.ride.reroute, None
    context.ride.timers.pop(Timer.ROUTE_TIMEOUT, None)
    if context.cause:
        context.reject(f"already_{stage.outcome if isinstance(stage, Ended) else 'completed'}")


def _rerouted(request: Request, action: Action, stops_behind: int) -> Request:
    """New stops replace those that are still ahead. An app may also send the reached ones before them."""
    new = action.route or NewRoute()
    if new.dropoff:
        request = replace(request, dropoff_latitude=new.dropoff[0], dropoff_longitude=new.dropoff[1])
        request = replace(request, dropoff_address=new.dropoff_address)
    if new.stops is None:
        return request
    behind = (request.stops or [])[:stops_behind]
    repeated = max(n for n in range(stops_behind + 1) if new.stops[:n] == behind[stops_behind - n :])
    return replace(request, stops=behind + new.stops[repeated:] or None)


def _can_follow(context: Context, request: Request) -> bool:
    """Rejects the action if not."""
    if request.dropoff is None:
        context.reject("no_dropoff")
    elif len(request.via) > MAX_STOPS:
        context.reject("too_many_stops")
    else:
        return True
    return False


def _times_behind(context: Context, stage: Stage) -> list[int | None]:
    """As `Ride.stop_times`, with the stops at which only the track shows a halt."""
    times = context.ride.stop_times
    if not isinstance(stage, Started):
        return times
    journey = metering.journey_of(context, stage.assignment)
    visits = {
        index: at for index, (at, _) in journey.visits(stage.meter.boarded_at or 0, context.now_ms).items()
    }
    return [*times, *map(visits.get, range(len(times), max(visits, default=-1) + 1))]


def _ahead(request: Request, behind: int) -> list[Point]:
    return [*request.via[behind:], request.dropoff or request.pickup]
