// Sends pings and actions in the order in which they happened, and keeps each until the server has answered.
// An action has its id from the start, and a ping its time, so one that is sent again counts only once.

import { announce, keep, kept, session } from "./drive-session.js";
import { takeAnswer, takeStep } from "./drive-work.js";
import { newKey, path, Refusal, send } from "./server.js";
import { now } from "./setting.js";

// A request takes 500 pings, and a ping may be in it twice.
const BATCH = 250;
const MOST_PINGS = 2400;
const PATIENCE_MS = 10000;
const RETRY_MS = 2000;
// These refusals say that the step has been taken all the same, by a ping or on another phone.
const TAKEN = { enroute: "already_enroute", start: "already_started", complete: "already_completed" };

// `blockedBy` is the refusal that holds the outbox up, and `pingTrouble` says why a ping was not stored.
export const outbox = { blockedBy: null, pingTrouble: null, onVerdict: () => {} };

export const waitingActions = () => kept.outbox.filter(({ action }) => action);

function add(entry) {
  const pings = kept.outbox.filter(({ ping }) => ping);
  const dropped = pings.length >= MOST_PINGS ? pings[0] : null;
  keep({ outbox: [...kept.outbox.filter((each) => each !== dropped), entry] });
  return flush();
}

export const sendPing = (ping, ageMs = 0) => add({ ping: { ...ping, timestamp: now() - ageMs } });

export function sendAction(rideId, action, fields = {}) {
  const body = { driverId: session.driverId, actionId: newKey(), occurredAt: now(), ...fields };
  return add({ rideId, action, body });
}

export function sendHail([latitude, longitude]) {
  const rideId = `hail-${newKey()}${newKey()}`;
  return add({
    rideId,
    action: "hail",
    body: { rideId, latitude, longitude, hailedAt: now(), product: kept.car.products?.[0] },
  });
}

// A matcher that has yet to hear of a street hail records only the car's newest ping. So a trip's earlier pings go
// twice. The second time the newest has overtaken them, and the gate passes them to the ride with no matcher's help.
async function deliverPings(entries) {
  const route = `${path("drivers", session.driverId, "location")}?skipInvalid=true`;
  const pings = entries.map(({ ping }) => ping);
  const overtaken = pings.slice(0, -1).filter(({ status }) => status === "ON_TRIP");
  const { rejected } = await send("POST", route, [...pings, ...overtaken], PATIENCE_MS);
  outbox.pingTrouble = rejected[0]?.reason ?? null;
}

async function deliverAction(entry) {
  const { rideId, action, body } = entry;
  const route =
    action === "hail" ? path("drivers", session.driverId, "hails") : path("rides", rideId, action);
  const ride = await send("POST", route, body, PATIENCE_MS).catch((refusal) => {
    if (!(action in TAKEN && refusal.reason === TAKEN[action])) throw refusal;
  });
  if (!ride || action === "cancel") return takeStep(entry);
  if (ride.status === "unmatched") throw new Refusal(409, ride);
  // No dispatcher has judged this hail yet.
  if (ride.sequence === 0) throw new Refusal(504, {});
  if (ride.driverId === session.driverId) takeAnswer(ride);
}

// The first action, or else the pings before it.
function nextEntries() {
  const action = kept.outbox.findIndex((entry) => entry.action);
  return kept.outbox.slice(0, action < 0 ? BATCH : Math.min(BATCH, Math.max(action, 1)));
}

const beginsTrip = ({ action }) => action === "start" || action === "hail";

// What waits behind a trip's refused start. Its pings would start and end another ride that the driver has got,
// so those stay only while another rider is aboard.
// A booked ride keeps its other steps, since `complete` still counts for one that has timed out.
function restOfTrip({ action, rideId }) {
  const started = kept.work.rides.filter(({ status }) => status === "started");
  const aboard = new Set(started.map((ride) => ride.rideId));
  const rest = [];
  for (const entry of kept.outbox.slice(1)) {
    if (beginsTrip(entry)) aboard.add(entry.rideId);
    if (entry.action === "complete") aboard.delete(entry.rideId);
    const isOfHail = action === "hail" && entry.rideId === rideId;
    if (isOfHail || (entry.ping?.status === "ON_TRIP" && aboard.size === 0)) rest.push(entry);
  }
  return rest;
}

// After a 401, the driver may sign in again.
const mayPassLater = (refusal) => refusal.isUncertain || [401, 408, 429].includes(refusal.status);

async function drain() {
  while (kept.outbox.length > 0) {
    const entries = nextEntries();
    const [first] = entries;
    let refusal = null;
    try {
      await (first.ping ? deliverPings(entries) : deliverAction(first));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusal = error;
    }
    outbox.blockedBy = refusal && mayPassLater(refusal) ? refusal : null;
    if (outbox.blockedBy) return announce();
    if (first.ping && refusal) outbox.pingTrouble = refusal.message;
    if (refusal && beginsTrip(first)) entries.push(...restOfTrip(first));
    keep({ outbox: kept.outbox.filter((entry) => !entries.includes(entry)) });
    if (first.action) outbox.onVerdict(first, refusal);
  }
}

let draining = null;

function flush() {
  draining ??= drain().finally(() => {
    draining = null;
  });
  return draining;
}

export function startSending(onVerdict) {
  outbox.onVerdict = onVerdict;
  setInterval(flush, RETRY_MS);
  addEventListener("online", flush);
  flush();
}
