// The page of a tracking link. Its token stays in the address's fragment, which no server is sent.

import { facts } from "./card-parts.js";
import { byId, element, id, setText, show } from "./dom.js";
import { poll } from "./polling.js";
import { receiptOf } from "./receipt.js";
import { dropoffOf, marksOf, pickupOf, stopsOf } from "./route.js";
import { get, useToken } from "./server.js";
import { now, useDisplay } from "./setting.js";
import { draw, map } from "./small-map.js";
import { showTiles } from "./tiles.js";
import { duration, fullTime } from "./units.js";

const HEADLINES = {
  scheduled: "Your ride is booked",
  requested: "Looking for a car",
  matched: "Your car is on its way",
  enroute: "Your car is on its way",
  arrived: "Your car is here",
  started: "On the trip",
  completed: "You have arrived",
  cancelled: "This ride was cancelled",
  unmatched: "No car was found",
};
const ENDINGS = { 401: "This link is not valid", 410: "This link has ended" };
const TO_THE_PICKUP = ["matched", "enroute"];
// A ride does not say whether its quote or the meter will decide the fare, so this must be true of both.
const ABOUT_THE_QUOTE =
  "Unless you booked at a fixed price, this is an estimate, and the final fare may be higher or lower.";

function whenOf({ status, car, pickupAt }) {
  if (status === "scheduled") return `Pickup on ${fullTime(pickupAt)}`;
  if (status !== "started" && !TO_THE_PICKUP.includes(status)) return "";
  if (!car) return "The car's position is not known just now";
  if (car.etaS === null) return "";
  const minutes = Math.max(1, Math.round(car.etaS / 60));
  return `${status === "started" ? "Drop-off" : "Pickup"} in about ${minutes} min`;
}

function driverOf({ driverProfile }) {
  const { name, plate, vehicle } = driverProfile ?? {};
  return (
    (name || plate || vehicle) &&
    element(
      "div",
      { id: "driver", class: "card", "data-key": "driver" },
      element("div", {}, name && element("b", {}, id(name)), vehicle && element("p", {}, id(vehicle))),
      plate && element("span", { class: "plate" }, id(plate)),
    )
  );
}

// The quote of a ride that did not take place would be taken for a bill.
function priceOf(ride) {
  const isCharged = [ride.fareCents, ride.tollsCents, ride.tipCents].some((cents) => cents > 0);
  const isFree = ["cancelled", "unmatched"].includes(ride.status) && !isCharged;
  if (isFree) return element("p", { class: "lead" }, "Nothing to pay");
  const isOnlyQuoted = ride.quotedFareLines && ride.fareCents === null;
  return [receiptOf(ride), isOnlyQuoted && element("p", { class: "dim" }, ABOUT_THE_QUOTE)];
}

let answeredAt = null;

async function load() {
  const ride = await get("track/ride");
  useDisplay(ride.display);
  if (answeredAt === null && ride.display.tiles) showTiles(map, ride.display.tiles);
  answeredAt = now();
  setText(byId("notice"), "");
  setText(byId("headline"), HEADLINES[ride.status]);
  setText(byId("when"), whenOf(ride));
  show(
    byId("ride"),
    driverOf(ride),
    facts({
      "From (A)": ride.pickupAddress && id(ride.pickupAddress),
      "To (B)": ride.dropoffAddress && id(ride.dropoffAddress),
    }),
    priceOf(ride),
  );
  const marks = marksOf(pickupOf(ride), stopsOf(ride), dropoffOf(ride), ride.stopsReached);
  draw(ride.car && [ride.car.latitude, ride.car.longitude], ride.endedAt ? [] : marks);
}

function onRefusal({ status }) {
  if (!(status in ENDINGS)) {
    const age = answeredAt === null ? "" : ` What you see is ${duration(now() - answeredAt)} old.`;
    return setText(byId("notice"), `No connection. Trying again.${age}`);
  }
  polling.stop();
  setText(byId("headline"), ENDINGS[status]);
  setText(byId("when"), "");
  setText(byId("notice"), "");
  show(byId("ride"));
  draw(null, []);
}

useToken(location.hash.replace(/[^\w.-]/g, ""));
const polling = poll(load, 2000, onRefusal);
addEventListener("hashchange", () => location.reload());
