// What an operator can do to a driver.

import { pickupTime } from "./actions.js";
import { go, opened } from "./address.js";
import { element, field } from "./dom.js";
import { driverName } from "./people.js";
import { placeInput } from "./route-fields.js";
import { path, Refusal, send } from "./server.js";
import { now } from "./setting.js";
import { plural, toPoint, toWallTime, zoneName } from "./units.js";

const PROFILE = { name: "Name", plate: "Plate", vehicle: "Vehicle" };

const named = ({ driverId, profile }) => ["Driver ", driverName({ driverId, driverProfile: profile })];
const routeOf = ({ driverId }, part) => path("drivers", driverId, part);
const textInput = (name, value) => element("input", { name, value, maxlength: 200, autocomplete: "off" });

async function suspension(method, driver, body) {
  const { suspended } = await send(method, routeOf(driver, "suspension"), body);
  return `The driver is ${suspended ? "suspended" : "reinstated"}.`;
}

async function recordHail(driver, typed, requestId) {
  const [pickup, dropoff] = [typed.pickup, typed.dropoff].map((text) => toPoint(text ?? ""));
  const ride = await send("POST", routeOf(driver, "hails"), {
    requestId,
    product: typed.product,
    latitude: pickup?.[0],
    longitude: pickup?.[1],
    dropoffLatitude: dropoff?.[0],
    dropoffLongitude: dropoff?.[1],
  });
  // The operator may have moved on while the answer was on its way.
  if (opened()?.kind === "driver" && opened().name === driver.driverId) go("ride", ride.rideId);
  if (ride.status === "unmatched") throw new Refusal(409, ride);
  return ride.sequence ? "The trip has begun." : "The hail is stored, but Hexhail has not answered yet.";
}

const profileFields = (profile) => [
  ...Object.entries(PROFILE).map(([name, label]) => field(label, textInput(name, profile?.[name]))),
  field(
    "Last day of the licence",
    element("input", {
      name: "licensedUntil",
      type: "date",
      max: "9999-12-31",
      value: profile?.licensedUntil,
    }),
  ),
];

// Null if every field is empty.
function filledIn(typed) {
  const given = Object.entries(typed).filter(([, text]) => text.trim());
  return given.length ? Object.fromEntries(given) : null;
}

// A driver who has never pinged is known only by their profile, so it cannot be empty.
export function askToAdd(driverId) {
  const fields = profileFields();
  Object.assign(fields[0].control, { required: true, pattern: ".*\\S.*" });
  return {
    title: "Add a driver",
    text: [named({ driverId }), ". A matched rider sees the name, plate and vehicle."],
    fields,
    button: "Add",
    async run(typed) {
      await send("PUT", routeOf({ driverId }, "profile"), filledIn(typed));
      if (opened()?.name.trim() === driverId) go("driver", driverId, { replace: true });
      return "The driver is added. Press Sign-in link to sign their phone in.";
    },
  };
}

// Each has its button's label, when it applies, and what to confirm.
export const DRIVER_ACTIONS = {
  hail: {
    label: "Record a street hail",
    applies: ({ rideId, suspended, isUnlicensed, isInShadow }) =>
      !(rideId || suspended || isUnlicensed || isInShadow),
    ask: (driver) => ({
      title: "Record a street hail?",
      text: [named(driver), " has a passenger from the street. The trip begins now, on the meter."],
      fields: [
        (driver.stale || driver.status === "OFFLINE") && field("Pickup", placeInput("pickup", null, true)),
        field("Drop-off (optional)", placeInput("dropoff")),
        driver.products?.length > 0 &&
          field(
            "Product",
            element(
              "select",
              { name: "product" },
              driver.products.map((each) => new Option(each, each)),
            ),
          ),
      ],
      button: "Begin the trip",
      run: (typed, key) => recordHail(driver, typed, key),
    }),
  },
  profile: {
    label: "Edit the profile",
    applies: () => true,
    ask: (driver) => ({
      title: "Edit the profile",
      text: [named(driver), ". A matched rider sees the name, plate and vehicle."],
      fields: profileFields(driver.profile),
      button: "Save",
      async run(typed) {
        const given = filledIn(typed);
        if (given) await send("PUT", routeOf(driver, "profile"), given);
        else await send("DELETE", routeOf(driver, "profile"));
        return `The profile is ${given ? "saved" : "removed"}.`;
      },
    }),
  },
  suspend: {
    label: "Suspend",
    applies: ({ suspended }) => !suspended,
    ask: (driver) => ({
      title: "Suspend this driver?",
      text: [
        named(driver),
        " finishes any ride in hand, loses any place in a queue, and gets no other ride.",
      ],
      warnings: driver.reservations.length
        ? [
            `The driver has ${plural(driver.reservations.length, "reservation")}, and loses any that falls in the suspension.`,
          ]
        : [],
      fields: [
        field("Why (optional)", textInput("reason")),
        field(
          `Until, in ${zoneName(driver.city)} (empty is until reinstated)`,
          element("input", {
            name: "until",
            type: "datetime-local",
            min: toWallTime(now() + 60000, driver.city),
          }),
        ),
      ],
      button: "Suspend",
      run: ({ reason, until }) =>
        suspension("PUT", driver, {
          reason: reason.trim() || null,
          until: until ? pickupTime(until, driver.city) : null,
        }),
    }),
  },
  reinstate: {
    label: "Reinstate",
    applies: ({ suspended }) => suspended,
    ask: (driver) => ({
      title: "Reinstate this driver?",
      text: [named(driver), " can get rides again."],
      button: "Reinstate",
      run: () => suspension("DELETE", driver),
    }),
  },
};
