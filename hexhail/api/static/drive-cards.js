// What the driver's page shows of offers, stops and money.

import { button, facts } from "./card-parts.js";
import { element, id } from "./dom.js";
import { navigationTo } from "./drive-phone.js";
import { pointOf } from "./drive-work.js";
import { money } from "./money.js";
import { receiptOf } from "./receipt.js";
import { now } from "./setting.js";
import { distance, duration, fullTime, place, plural } from "./units.js";

const KINDS = { pickup: "Pick up", via: "Stop on the way", dropoff: "Drop off" };

const card = (key, title, ...content) =>
  element("section", { class: "card stack", "data-key": key }, element("h2", {}, title), content);

const row = (...buttons) => element("div", { class: "buttons" }, buttons);

const named = (address, point) => (address ? id(address) : point && place(point));

function whereIs(stop) {
  const address = { pickup: stop.ride.pickupAddress, dropoff: stop.ride.dropoffAddress }[stop.kind];
  return named(address, pointOf(stop));
}

const quoteOf = ({ quotedFareCents, currency }) => quotedFareCents > 0 && money(quotedFareCents, currency);

const partyOf = ({ passengers }) => passengers > 1 && String(passengers);

// Firms that book by telephone name a rider by the number. A number has 7 to 15 digits.
function riderOf({ riderId }) {
  const number = riderId?.replace(/[ ()-]/g, "");
  return /^\+?\d{7,15}$/.test(number) ? element("a", { href: `tel:${number}` }, id(riderId)) : id(riderId);
}

// A button that asks before it acts.
const asking = (name, label, question, about) => button(name, label, { "data-question": question, ...about });

const endEarly = (label, about) => asking("complete", label, "End this rider's trip here?", about);

export function offerCard(offer, isAnswered) {
  const about = { "data-ride": offer.rideId, disabled: isAnswered && "" };
  const dropoff = pointOf({ latitude: offer.dropoffLatitude, longitude: offer.dropoffLongitude });
  const seconds = Math.floor((offer.expiresAt - now()) / 1000);
  return card(
    `offer ${offer.rideId}`,
    [
      offer.broadcast ? "Offer to several drivers" : "Offer",
      element("span", { role: "timer" }, `${seconds} s`),
    ],
    element("progress", {
      max: offer.expiresAt - offer.at,
      value: seconds * 1000,
      "aria-label": "Time left",
    }),
    offer.broadcast && element("p", {}, "The first to accept gets the ride."),
    facts({
      Pickup: named(offer.pickupAddress, pointOf(offer)),
      Away: offer.etaS !== null && `${duration(offer.etaS * 1000)}, ${distance(offer.distanceM)}`,
      When: offer.pickupAt && fullTime(offer.pickupAt),
      "Drop-off": named(offer.dropoffAddress, dropoff),
      Stops: offer.stops?.length > 0 && `${offer.stops.length} on the way`,
      People: partyOf(offer),
      Ride: (offer.sharedSeats && "Shared") || (offer.afterRideId && "After this trip"),
      Quote: quoteOf(offer),
      Note: offer.note && id(offer.note),
    }),
    button("accept", "Accept", { class: "large", ...about }),
    button("decline", "Decline", about),
  );
}

function stepAt({ kind, ride }) {
  if (kind === "via") return ["reach_stop", "I am at the stop"];
  if (kind === "dropoff") return ["complete", "End the trip"];
  return ride.status === "arrived" ? ["start", "Start the trip"] : ["arrive", "I have arrived"];
}

export function stopCard(stop, isResting) {
  const { kind, ride, rideId, stopIndex } = stop;
  const about = { "data-ride": rideId, "data-stop": stopIndex, disabled: isResting && "" };
  const navigation = pointOf(stop) && {
    class: "button",
    href: navigationTo(pointOf(stop)),
    "data-do": "navigate",
    "data-ride": rideId,
  };
  return card(
    "stop",
    pointOf(stop) ? KINDS[kind] : "On a trip",
    element("p", { class: "lead" }, whereIs(stop) || "It has no set drop-off"),
    facts({
      Rider: ride.riderId && riderOf(ride),
      People: partyOf(ride),
      When: kind === "pickup" && ride.pickupAt && fullTime(ride.pickupAt),
      Quote: quoteOf(ride),
      Note: ride.note && id(ride.note),
    }),
    button(...stepAt(stop), { class: "large", "data-key": "step", ...about }),
    row(
      navigation && element("a", navigation, "Navigate"),
      kind === "pickup" &&
        ride.status === "arrived" &&
        asking("no_show", "No-show", "Cancel the ride, as the rider has not come?", about),
      kind === "pickup" && asking("cancel", "Give back", "Give this ride back?", about),
      kind === "via" && endEarly("End the trip here", { ...about, "data-stop": null }),
    ),
  );
}

function listCard(title, rows, start = 1) {
  const items = rows.map((each) => element("li", {}, each));
  return rows.length > 0 && card(title, title, element("ol", { start }, items));
}

function laterStop(stop, isResting) {
  const { kind, ride, rideId } = stop;
  const mayGetOut = kind === "dropoff" && ride.sharedSeats && ride.status === "started";
  return [
    `${KINDS[kind]}: `,
    whereIs(stop),
    ride.riderId && element("small", {}, riderOf(ride), partyOf(ride) && `, ${partyOf(ride)} people`),
    mayGetOut && endEarly("Gets out here", { "data-ride": rideId, disabled: isResting && "" }),
  ];
}

// Numbered as on the map, where the next stop is 1.
export const laterCard = (stops, isResting) =>
  listCard(
    "Then",
    stops.map((stop) => laterStop(stop, isResting)),
    2,
  );

export const reservationsCard = (reservations) =>
  listCard(
    "Reserved for you",
    reservations.map((each) => `${fullTime(each.pickupAt)}, at ${place(pointOf(each))}`),
  );

export const waitingCard = (queue, canHail) =>
  card(
    "waiting",
    "Waiting for a ride",
    queue?.zone &&
      element("p", { class: "lead" }, `Number ${queue.position} in the queue at `, id(queue.zone)),
    button("hail", "Start a street hail", { disabled: !canHail && "" }),
  );

const titled = (title, ride) => [title, ride.riderId && element("small", {}, riderOf(ride))];

export function receiptCard(ride) {
  const title = ride.status === "completed" ? "Ended" : ride.reason === "no_show" ? "No-show" : "Cancelled";
  const receipt =
    ride.status === "completed" || ride.fareCents > 0 ? receiptOf(ride) : element("p", {}, "No fare");
  return card(`receipt ${ride.rideId}`, titled(title, ride), receipt);
}

export const unbilledCard = (ride, isOffline) =>
  card(
    `unbilled ${ride.rideId}`,
    titled("Ended", ride),
    facts({ Quote: quoteOf(ride) }),
    element("p", {}, isOffline ? "The fare comes when the connection is back." : "Working out the fare."),
  );

export function earningsCard(totals) {
  const lines = totals.map(({ currency, rides, fareCents, tipCents, tollsCents }) => {
    const tips = tipCents > 0 ? `, with ${money(tipCents, currency)} in tips` : "";
    return `${money(fareCents + tipCents + tollsCents, currency)} from ${plural(rides, "ride")}${tips}`;
  });
  const shown = (lines.length > 0 ? lines : ["No fares yet"]).map((line) => element("p", {}, line));
  return card("earnings", "Today", shown);
}
