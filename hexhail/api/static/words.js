// Statuses, reasons and failures, in an operator's words.

export const STATUSES = {
  scheduled: "Pre-booked",
  requested: "Looking for a car",
  matched: "Car assigned",
  enroute: "Car on its way",
  arrived: "Car at the pickup",
  started: "On the trip",
  completed: "Completed",
  cancelled: "Cancelled",
  unmatched: "No car found",
};

export const statusOf = ({ status, reason }) => (reason === "shadow" ? "Chosen in shadow" : STATUSES[status]);

const REASONS = {
  driver_cancelled: "the driver gave it back",
  driver_offline: "the driver signed off",
  driver_on_other_trip: "the driver already had a rider",
  driver_silent: "the driver's phone fell silent",
  previous_trip_overran: "the driver's trip before it ran late, and another car is sooner",
  previous_trip_cancelled: "the driver's trip before it was cancelled, and another car is sooner",
  plan_changed: "the shared car's plan has changed",
  previous_trip_rerouted: "the driver's trip before it has a new route",
  previous_trip_not_ended: "the driver has yet to end the trip before it",
  redispatched: "an operator took the driver off it",
  reassigned: "an operator chose another car",
  rider_cancelled: "the rider called it off",
  operator_cancelled: "an operator called it off",
  no_show: "the rider did not come",
  pickup_timeout: "the trip did not start in time",
  trip_timeout: "the trip was never ended",
  no_driver: "no free driver was in range",
  drivers_taken: "other rides took every driver in range",
  not_accepted: "no driver accepted in time",
  not_searched: "the matching service did not answer",
  overloaded: "there were more requests than the system could serve",
  no_pickup_zone: "pickups are not allowed there",
  invalid_quote: "its price had expired",
  rider_busy: "the rider already has as many rides as are allowed",
  expired: "the system was too far behind to try a driver",
  never_at_pickup: "the driver ended the ride, but the car never came near the pickup",
  unusual_fare: "the amount is several times what was expected",
  pings_stopped: "the pings stopped long before the end, so part of the way is not billed",
  unknown_ride: "Hexhail no longer has this ride",
  not_allowed: "that is not theirs to do",
  wrong_rider: "it is another rider's ride",
  wrong_driver: "the ride is not that driver's",
  offer_expired: "the offer had lapsed",
  not_matched: "the ride has no driver",
  too_early: "it is too early for that",
  not_scheduled: "its search has already begun",
  already_matched: "the ride already has its car",
  already_enroute: "the car is already on its way",
  already_arrived: "the car is already at the pickup",
  already_started: "the trip has already started",
  already_completed: "the trip has already ended",
  already_cancelled: "the ride is already cancelled",
  already_unmatched: "the ride has already ended without a car",
  driver_busy: "that driver has another ride",
  driver_suspended: "that driver is suspended",
  driver_excluded: "the rider has excluded that driver",
  assign_pending: "another car is just being assigned",
  accept_pending: "the driver's accept is still being judged",
  ride_changed: "the ride had changed meanwhile",
  not_started: "the trip has not started",
  no_such_stop: "the ride has no such stop",
  already_reached: "the car has already passed that stop",
  shared_ride: "a shared ride keeps its route",
  reroute_pending: "the route is just being changed",
  no_dropoff: "stops need a drop-off",
  too_many_stops: "the ride would have too many stops",
  already_reserved: "that driver is already reserved for it",
  driver_unlicensed: "that driver has no licence in force",
  driver_reserved: "it could make that driver late for a reservation",
  reservation_conflict: "it clashes with another of that driver's reservations",
  too_many_reservations: "that driver has as many reservations as are allowed",
  no_api_key: "the server has no api_key with which to sign a driver in",
  shadow: "Hexhail runs in shadow, and sends no car",
};

export const because = (reason) => REASONS[reason] ?? reason.replaceAll("_", " ");

// With the ride that stood in the way, if one did.
export const whyNot = ({ reason, conflictRideId }) =>
  because(reason) + (conflictRideId ? ` (ride \u2068${conflictRideId}\u2069)` : "");

const FIELDS = {
  until: "the suspension's end",
  licensedUntil: "the licence's last day",
  leadS: "the lead",
  passengers: "the seats",
  fareCents: "the fare",
  pickupAt: "the pickup time",
  riderId: "the rider's id",
  driverId: "the driver's id",
  id: "the id",
};

export function failure({ status, reason, message, conflictRideId }) {
  if (status === 0) return "The server does not answer.";
  if (status === 401) return /expired/.test(message) ? "Your token has expired." : "That token is not valid.";
  if (status === 403) return "Only an operator may do this, from the server's own address.";
  if (status === 404) return "Nothing has this id.";
  if (status === 409) return `Refused: ${whyNot({ reason, conflictRideId })}.`;
  if (status === 410) return "A tracking link ends an hour after its ride.";
  if (status === 504) return "Hexhail has not answered yet. It will act when it is back.";
  if (/^catching up/.test(message)) return "The server has just started, and is catching up.";
  if (/^Kafka/.test(message)) return "The server has lost touch with the rest of the system (Kafka).";
  if (/matcher/.test(message)) return "The matching service does not answer.";
  return `Not possible: ${String(message).replace(/^\w+/, (name) => FIELDS[name] ?? name)}.`;
}
