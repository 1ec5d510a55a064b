// A ride's events, and why it waits, in plain words.

import { ERASED } from "./dom.js";
import { money } from "./money.js";
import { nameAndPlate } from "./people.js";
import { dropoffOf } from "./route.js";
import { now } from "./setting.js";
import { distance, duration, fullTime, place, plural, time } from "./units.js";
import { because, whyNot } from "./words.js";

const VERBS = {
  assign: "assign a car",
  redispatch: "search again",
  no_show: "report a no-show",
  enroute: "set off",
  complete: "end it",
  reschedule: "change the time",
  reroute: "change the route",
  reach_stop: "report a stop",
};

// In a sentence, an id must not turn the words around it.
const isolated = (text) => `\u2068${text ?? ERASED}\u2069`;

function named({ driverId, driverProfile }) {
  const known = nameAndPlate(driverProfile);
  return isolated(driverId) + (known && ` (${isolated(known)})`);
}

const driver = (event) => `driver ${named(event)}`;
const Driver = (event) => `Driver ${named(event)}`;
const actor = ({ actorRole, actorId }) => `${actorRole} ${isolated(actorId)}`;

function after({ afterRideId, stopOrder }) {
  const others = new Set(stopOrder).size - 1;
  if (others > 0) return `, who has ${plural(others, "other shared ride")}`;
  return afterRideId ? ", who ends another trip first" : "";
}

function whence({ distanceM, etaS, queueTurn }) {
  const queue = queueTurn?.since ? ", next in the queue" : "";
  return distanceM === null ? "" : `${queue}, ${distance(distanceM)} and ${duration(etaS * 1000)} away`;
}

function charge({ fareCents, fareSource, currency }) {
  return fareCents === null
    ? ""
    : ` The ${fareSource === "fee" ? "fee" : "fare"} is ${money(fareCents, currency)}.`;
}

const bookedBy = (event) =>
  event.bookedBy && event.sequence === 1 ? ` by operator ${isolated(event.bookedBy)}` : "";

function newRoute(event) {
  const ahead = (event.stops?.length ?? 0) - event.stopsReached;
  const to = dropoffOf(event) ? `: to ${place(dropoffOf(event))}` : "";
  const price =
    event.quotedFareCents === null ? "" : ` The quote is ${money(event.quotedFareCents, event.currency)}.`;
  return `New route${to}${ahead > 0 ? `, with ${plural(ahead, "stop")} ahead` : ""}.${price}`;
}

const STEPS = {
  scheduled: (event) =>
    `${event.reason ? "Still booked" : "Booked"}${bookedBy(event)} for ${fullTime(event.pickupAt, event.city)}.`,
  rescheduled: (event) => `Moved to ${fullTime(event.pickupAt, event.city)}.`,
  reserved: (event) => `${event.reason === "moved" ? "Still reserved" : "Reserved"} for ${driver(event)}.`,
  unreserved: (event) => `The reservation ended: ${whyNot(event)}.`,
  requested(event) {
    if (event.hailedDriverId) return `A street hail was reported${bookedBy(event)}.`;
    if (event.reason) return `Searching again: ${because(event.reason)}.`;
    return event.sequence === 1 ? `Requested${bookedBy(event)}.` : "The search began.";
  },
  offered: (event) => `Offered to ${driver(event)}${whence(event)}${after(event)}.`,
  broadcast: ({ broadcastTo }) =>
    `Offered to ${plural(broadcastTo.length, "driver")} at once: ${broadcastTo.map(named).join(", ")}.`,
  declined: (event) => `${Driver(event)} declined.`,
  offer_expired: (event) =>
    event.broadcastTo ? "Nobody took the offer." : `${Driver(event)} did not answer the offer.`,
  matched: (event) =>
    event.action === "accept"
      ? `${Driver(event)} accepted.`
      : `Given to ${driver(event)}${whence(event)}${after(event)}.`,
  enroute: () => "The car set off.",
  approaching: () => "The car is nearly there.",
  arrived: () => "The car reached the pickup.",
  eta_changed(event) {
    const [what, seconds] =
      event.status === "started" ? ["drop-off", event.dropoffEtaS] : ["car", event.etaS];
    return `The ${what} is now due at ${time((event.matchedAt ?? event.at) + seconds * 1000, event.city)}: ${because(event.reason)}.`;
  },
  started: (event) =>
    event.sequence === 1
      ? `The trip began as a street hail${event.bookedBy ? `, recorded${bookedBy(event)}` : ""}.`
      : "The trip began.",
  stop_reached: ({ stopIndex }) => `The car reached stop ${stopIndex + 1}.`,
  rerouted: newRoute,
  completed: (event) => `The trip ended.${charge(event)}`,
  cancelled: (event) =>
    `Cancelled: ${because(event.reason)}${event.cancelReason ? `, saying “${isolated(event.cancelReason)}”` : ""}.${charge(event)}`,
  unmatched: (event) => `No car: ${because(event.reason)}.`,
  adjusted(event, before) {
    if (event.action === "tip") return `The rider tipped ${money(event.tipCents, event.currency)}.`;
    const isSettled = before?.attention && !event.attention;
    return `${isSettled ? "The fare was checked" : "The figures were corrected"}.${charge(event)}`;
  },
  rejected: (event) =>
    `The ${actor(event)} tried to ${VERBS[event.action] ?? event.action}, and was refused: ${whyNot(event)}.`,
};

export function step(event, before) {
  const isOperators = event.actorRole === "operator" && event.type !== "rejected";
  return (
    (STEPS[event.type]?.(event, before) ?? event.type) + (isOperators ? ` Done by ${actor(event)}.` : "")
  );
}

function passedOver(search) {
  const parts = Object.entries({
    busy: "busy",
    stale: "silent",
    unlicensed: "with no licence in force",
    reserved: "kept for a reservation",
    otherProduct: "without what the rider asked for",
    excluded: "excluded, or already tried",
  }).filter(([name]) => search?.[name]);
  return parts.length
    ? ` In range: ${parts.map(([name, words]) => `${plural(search[name], "car")} ${words}`).join(", ")}.`
    : "";
}

function widening({ rangeM, widestM, widensAt }) {
  if (widestM <= rangeM) return "";
  return widensAt > now()
    ? ` The search widens to ${distance(widestM)} in ${duration(widensAt - now())}.`
    : ` The search has widened to ${distance(widestM)}, and found nobody yet.`;
}

export const NOT_TAKEN_UP = "The request is stored, but Hexhail has not taken it up yet.";

function whySearching(story) {
  const { ride, search, rangeM } = story;
  if (!ride.sequence) return NOT_TAKEN_UP;
  if (ride.driverId)
    return `No car yet: ${driver(ride)} has the offer for ${duration(ride.offerExpiresAt - now())} more.`;
  if (ride.broadcastTo?.length)
    return `No car yet: it is on offer to ${plural(ride.broadcastTo.length, "driver")} for ${duration(ride.offerExpiresAt - now())} more. The first to accept gets it.`;
  if (ride.reserved) return `No car yet: it waits to hear from ${driver(ride.reserved)}, who is reserved.`;
  if (!search) return "No car yet: the matching service does not answer.";
  if (search.candidates)
    return `No car yet: ${plural(search.candidates, "free car")} in range, still to be tried.`;
  return `No car yet: no free driver in range (${distance(rangeM)}).${passedOver(search)}${widening(story)}`;
}

// `etaS` is from the car's last ping. The ride's own ETA is the one that was given at the match.
function whenDue(ride, etaS) {
  const away = etaS === null ? "" : `, ${duration(etaS * 1000)} away`;
  if (ride.etaS === null && !ride.pickupAt) return away;
  const inMs = Math.max(ride.matchedAt + ride.etaS * 1000, ride.pickupAt) - now();
  if (inMs <= 0) return `${away}, and was due ${duration(-inMs)} ago`;
  return away && !ride.pickupAt ? away : `${away}, due in ${duration(inMs)}`;
}

// Where the ride stands now.
export function outcome(story) {
  const { ride, isSilent, etaS } = story;
  const silence = isSilent ? " Their phone is silent or signed off." : "";
  if (ride.reason === "shadow") return `${Driver(ride)} would have got this ride. No car was sent.`;
  switch (ride.status) {
    case "scheduled":
      return `Booked for ${fullTime(ride.pickupAt, ride.city)}. ${ride.reserved ? `${Driver(ride.reserved)} is reserved, and is called` : "The search begins"} at ${time(ride.searchAt, ride.city)}.`;
    case "requested":
      return whySearching(story);
    case "matched":
    case "enroute":
      return `${Driver(ride)} is coming${whenDue(ride, etaS)}.${silence}`;
    case "arrived":
      return `${Driver(ride)} has waited at the pickup for ${duration(now() - ride.arrivedAt)}.${silence}`;
    case "started":
      return `On the trip with ${driver(ride)}.${etaS === null ? "" : ` The drop-off is ${duration(etaS * 1000)} away.`}${silence}`;
    case "completed":
      return `The trip has ended.${charge(ride)}`;
    case "unmatched":
      if (ride.hailedDriverId) return `The street hail was refused: ${because(ride.reason)}.`;
      return `No car: ${because(ride.reason)}.${passedOver(ride.lastSearch)}`;
    default:
      return `Cancelled${ride.reason ? `: ${because(ride.reason)}` : ""}.${charge(ride)}`;
  }
}
