// A driver's card.

import { link } from "./address.js";
import { button, facts } from "./card-parts.js";
import { confirm } from "./confirm.js";
import { element, id } from "./dom.js";
import { DRIVER_ACTIONS } from "./driver-actions.js";
import { loadEarnings } from "./earnings.js";
import { showSignInLink } from "./links.js";
import { bringIntoView, highlight } from "./map.js";
import { showVerdict } from "./panel.js";
import { licenceWarning } from "./people.js";
import { list, Pages, row, wayOf, withCity } from "./rows.js";
import { get, path } from "./server.js";
import { now, setting } from "./setting.js";
import { duration, fullTime, place, time } from "./units.js";
import { failure } from "./words.js";

function activityOf({ status, stale, isSilent, rideId }) {
  if (status === "OFFLINE") return "Signed off";
  if (isSilent) return "Silent";
  if (stale) return "Waiting for a ping";
  if (status === "ON_TRIP") return "On a trip";
  return rideId ? "Has a ride" : "Free";
}

// A suspended driver still finishes a ride in hand.
function badgeOf(driver) {
  if (!driver.suspended) return element("p", { class: "status" }, activityOf(driver));
  const activity = driver.rideId && `, ${activityOf(driver).toLowerCase()}`;
  return element("p", { class: "status barred" }, "Suspended", activity);
}

function factsOf(driver, point) {
  const { name, plate, vehicle, licensedUntil } = driver.profile ?? {};
  return facts({
    Name: name && id(name),
    Plate: plate && id(plate),
    Vehicle: vehicle && id(vehicle),
    Licence: licensedUntil && `Until ${licensedUntil}`,
    Suspended: driver.suspended && [
      `Since ${fullTime(driver.suspendedAt, driver.city)}, by operator `,
      id(driver.suspendedBy),
    ],
    Why: driver.suspensionReason && id(driver.suspensionReason),
    Until: driver.suspendedUntil && fullTime(driver.suspendedUntil, driver.city),
    Ride: driver.rideId && link("ride", driver.rideId),
    "Last heard": driver.timestamp ? `${duration(now() - driver.timestamp)} ago` : "Not lately",
    "Last seen at": point && place(point),
    Products: driver.products?.join(", "),
    Car: driver.seats && [`${driver.seats} seats`, ...driver.attributes].join(", "),
  });
}

// Suspend and Reinstate share a key, so that the focus stays when one becomes the other.
const buttonsOf = (driver) =>
  element(
    "div",
    { class: "buttons", "data-key": "buttons" },
    Object.entries(DRIVER_ACTIONS).map(
      ([name, { label, applies }]) =>
        applies(driver) && button(name, label, { "data-key": name === "reinstate" ? "suspend" : name }),
    ),
    button("sign-in", "Sign-in link"),
  );

const AT_A_STOP = { pickup: "Pick up", via: "Stop for", dropoff: "Drop off" };

function planOf({ stops }) {
  const rows = stops.map(({ rideId, kind }, index) =>
    element(
      "li",
      { "data-key": `${index} ${kind} ${rideId}` },
      `${index + 1}. ${AT_A_STOP[kind]} `,
      link("ride", rideId),
    ),
  );
  return (
    rows.length > 0 &&
    element("div", { "data-key": "plan" }, element("h3", {}, "Plan"), element("ol", {}, rows))
  );
}

function reservationsOf({ reservations }) {
  const rows = reservations.map(({ rideId, riderId, pickupAt, city, ...texts }) =>
    row(
      "ride",
      rideId,
      id(riderId ?? rideId),
      time(pickupAt, city),
      withCity(`In ${duration(pickupAt - now())}`, city),
      wayOf(texts),
    ),
  );
  return (
    rows.length > 0 &&
    element("div", { "data-key": "reservations" }, element("h3", {}, "Reservations"), list(rows))
  );
}

export function driverCard(driverId) {
  const pages = new Pages();
  let shown = null;
  return {
    kind: "Driver",
    name: driverId,

    async load() {
      const [driver, rides] = await Promise.all([
        get("map/driver", { driverId }),
        pages.load(path("drivers", driverId, "rides")),
      ]);
      const earnings = await loadEarnings(driverId, driver.city);
      const point = driver.latitude !== null && [driver.latitude, driver.longitude];
      shown = driver;
      const content = [
        badgeOf(driver),
        licenceWarning(driver.licence, driver.isUnlicensed && " The driver gets no rides."),
        !setting.isInShadow && buttonsOf(driver),
        factsOf(driver, point),
        planOf(driver),
        reservationsOf(driver),
        earnings,
        element("h3", {}, "Rides"),
        rides,
      ];
      const onMap = (isFirst) => {
        const stops = driver.stops.map(({ latitude, longitude }) => [latitude, longitude]);
        const marks = stops.map((each, index) => [String(index + 1), each]);
        const way = [point, ...stops].filter(Boolean);
        if (driver.stale || driver.status === "OFFLINE") marks.push(["?", point]);
        highlight([driverId], marks, way);
        if (isFirst && way.length) bringIntoView(way);
      };
      return { content, onMap };
    },

    act({ do: name }) {
      pages.turn(name);
      if (name === "sign-in")
        showSignInLink(driverId).catch((refusal) => showVerdict(failure(refusal), false, this));
      if (name in DRIVER_ACTIONS) confirm(DRIVER_ACTIONS[name].ask(shown));
    },
  };
}
