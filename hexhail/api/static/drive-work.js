// A driver's rides and stops: as the server last gave them, and then with the steps that wait to be sent.

import { keep, kept, session } from "./drive-session.js";
import { get, path } from "./server.js";
import { now } from "./setting.js";

const RECEIPT_MS = 180000;
const IN_HAND = ["matched", "enroute", "arrived", "started"];
const EFFECTS = {
  enroute: () => ({ status: "enroute" }),
  arrive: () => ({ status: "arrived" }),
  start: () => ({ status: "started" }),
  reach_stop: ({ stopIndex }) => ({ stopsReached: stopIndex + 1 }),
  complete: () => ({ status: "completed" }),
  cancel: () => ({ status: "requested" }),
  hail: (body) => ({ status: "started", hailedDriverId: session.driverId, ...body }),
};

export const isInHand = (ride) => IN_HAND.includes(ride.status);

let answers = 0;

// The ride as an action's answer gave it. It is newer than any load that is under way.
export function takeAnswer(ride) {
  answers += 1;
  kept.work.rides = [ride, ...kept.work.rides.filter(({ rideId }) => rideId !== ride.rideId)];
}

// For a step that is known to have happened, though no answer shows the ride after it.
export function takeStep({ action, rideId, body }) {
  answers += 1;
  const step = EFFECTS[action](body);
  kept.work.rides = kept.work.rides.map((ride) => (ride.rideId === rideId ? { ...ride, ...step } : ride));
}

// Another replica may not have the last step yet. A trip that seemed not to have started would be pinged to its end.
function newerOf(loaded) {
  const known = kept.work?.rides.find(({ rideId }) => rideId === loaded.rideId);
  return known?.receivedAt === loaded.receivedAt && known.sequence > loaded.sequence ? known : loaded;
}

function unlessGone(refusal) {
  if (refusal.status !== 404) throw refusal;
}

// Gives the rides that the driver has `lost`, each with its reason if that is known, and `hasNewRide`.
export async function loadWork() {
  const [answersBefore, driver] = [answers, path("drivers", session.driverId)];
  const [plan, recent] = await Promise.all([get(`${driver}/plan`), get(`${driver}/rides`, { limit: 5 })]);
  const had = (kept.work?.rides ?? []).filter(isInHand);
  // A ride that was booked long ago is not among the recent ones.
  const missing = new Set([...plan.stops, ...had, ...justEnded()].map(({ rideId }) => rideId));
  for (const { rideId } of recent.results) missing.delete(rideId);
  const older = await Promise.all([...missing].map((each) => get(path("rides", each)).catch(unlessGone)));
  if (answers !== answersBefore) return loadWork();
  const rides = [...recent.results, ...older]
    .filter(Boolean)
    .map(newerOf)
    .filter((ride) => ride.driverId === session.driverId && ride.matchedAt);
  keep({ work: { rides, stops: numbered(plan.stops, rides), reservations: plan.reservations } });
  const lost = had
    .map(({ rideId }) => rides.find((ride) => ride.rideId === rideId) ?? { rideId })
    .filter((ride) => !isInHand(ride) && ride.status !== "completed");
  const isNew = (ride) => isInHand(ride) && !had.some(({ rideId }) => rideId === ride.rideId);
  return { lost, hasNewRide: rides.some(isNew) };
}

// A plan has only the stops on the way that are still ahead, which are the last of their ride's.
function numbered(stops, rides) {
  return stops.map((stop, index) => {
    const all = rides.find(({ rideId }) => rideId === stop.rideId)?.stops ?? [];
    const ahead = stops.slice(index).filter(({ rideId, kind }) => rideId === stop.rideId && kind === "via");
    return stop.kind === "via" ? { ...stop, stopIndex: all.length - ahead.length } : stop;
  });
}

export function ridesInHand() {
  const rides = new Map((kept.work?.rides ?? []).map((ride) => [ride.rideId, ride]));
  for (const { action, rideId, body } of kept.outbox) {
    const applies = action === "hail" ? !rides.has(rideId) : rides.has(rideId) && isInHand(rides.get(rideId));
    if (applies && action in EFFECTS) rides.set(rideId, { ...rides.get(rideId), ...EFFECTS[action](body) });
  }
  return [...rides.values()].filter(isInHand);
}

function isAhead({ kind, stopIndex, ride }) {
  if (!ride) return false;
  if (kind === "pickup") return ride.status !== "started";
  return kind === "dropoff" || stopIndex >= ride.stopsReached;
}

// Each with its ride. A trip with no drop-off ends in a stop that has no position.
export function stopsAhead() {
  const rides = ridesInHand();
  const planned = (kept.work?.stops ?? [])
    .map((stop) => ({ ...stop, ride: rides.find(({ rideId }) => rideId === stop.rideId) }))
    .filter(isAhead);
  const open = rides.filter(
    (ride) => ride.status === "started" && !planned.some((stop) => stop.ride === ride),
  );
  return [...open.map((ride) => ({ kind: "dropoff", rideId: ride.rideId, ride })), ...planned];
}

export const pointOf = (stop) => (Number.isFinite(stop?.latitude) ? [stop.latitude, stop.longitude] : null);

// The last trip whose end still waits in the phone. The server may not know a street hail yet.
export function awaitingFare() {
  const rideId = kept.outbox.findLast(({ action }) => action === "complete")?.rideId;
  return rideId && (kept.work.rides.find((ride) => ride.rideId === rideId) ?? { rideId });
}

// The latest first.
export const ended = () =>
  (kept.work?.rides ?? []).filter((ride) => ride.endedAt).sort((a, b) => b.endedAt - a.endedAt);

// Those whose fare the driver may still have to collect, though the next ride has begun.
export const justEnded = () =>
  ended().filter((ride) => ride.fareCents > 0 && now() - ride.endedAt < RECEIPT_MS);
