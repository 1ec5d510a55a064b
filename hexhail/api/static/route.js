// A ride's places, each as a latitude and a longitude, and their marks on the map.

export const pickupOf = (ride) => (ride.latitude === null ? null : [ride.latitude, ride.longitude]);

export const dropoffOf = (ride) =>
  ride.dropoffLatitude === null ? null : [ride.dropoffLatitude, ride.dropoffLongitude];

export const stopsOf = (ride) => (ride.stops ?? []).map(({ latitude, longitude }) => [latitude, longitude]);

// The way that the car took, with `keep_routes`.
export const drivenOf = (ride) => (ride.route ?? []).map(({ latitude, longitude }) => [latitude, longitude]);

export const reachedOf = (ride) => stopsOf(ride).slice(0, ride.stopsReached ?? 0);

export const aheadOf = (ride) => stopsOf(ride).slice(ride.stopsReached ?? 0);

export const toStops = (points) => points.map(([latitude, longitude]) => ({ latitude, longitude }));

export const marksOf = (pickup, stops, dropoff, reached = 0) => [
  ["A", pickup],
  ...stops.map((point, index) => [index < reached ? "✓" : String(index + 1), point]),
  ["B", dropoff],
];
