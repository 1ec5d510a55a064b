// What an operator can do to a ride.

import { act, confirmOn } from "./confirm-ride.js";
import { element, field, id } from "./dom.js";
import { amountInput, money, toCents } from "./money.js";
import { driverName, hasNoRider } from "./people.js";
import { hasFare, isTooLateToCorrect } from "./receipt.js";
import { Refusal } from "./server.js";
import { now } from "./setting.js";
import { fromWallTime, fullTime, time, toWallTime, zoneName } from "./units.js";

const PICKING_UP = ["matched", "enroute", "arrived"];

// To assign a pre-booking is to reserve a driver for it.
export const mayAssign = ({ status }) => ["scheduled", "requested", ...PICKING_UP].includes(status);

const mayCancel = (ride) => mayAssign(ride) || ride.status === "started";

export const mayReroute = (ride) => !ride.shared && mayCancel(ride);

// The amounts beside the fare that this ride has, each as its field and its label.
const besideFare = (ride) =>
  Object.entries({ tollsCents: "Tolls", tipCents: "Tip" }).filter(([name]) => ride[name] > 0);

async function setAmounts(ride, key, amounts) {
  const { fareCents, currency } = await act(ride, "complete", key, amounts);
  return `The fare is now ${money(fareCents, currency)}.`;
}

const fareOf = ({ fareCents }) => fareCents;

// What a pickup time means, if it is not simply later.
export function soonWarning(pickupAt, leadMs) {
  if (pickupAt <= now()) return "That time has passed, so a car will be sent now.";
  return pickupAt - leadMs <= now() ? "That time is so near that a car will be sent now." : null;
}

const waitForRider = ({ noShowAt, city }) =>
  noShowAt
    ? `the driver must wait for the rider until ${time(noShowAt, city)}`
    : "the driver must wait longer";

async function reportNoShow(ride, key) {
  try {
    await act(ride, "no_show", key);
    return "The no-show is recorded.";
  } catch (error) {
    if (error.reason !== "too_early") throw error;
    throw new Refusal(422, { detail: `it is too early, and ${waitForRider(ride)}` });
  }
}

// Each has its button's label, when it applies, and what to confirm.
export const ACTIONS = {
  redispatch: {
    label: "Search again",
    applies: (ride) => mayAssign(ride) && ride.driverId && !ride.reserved,
    ask: (ride) => ({
      text: ["Driver ", driverName(ride), " loses this ride and is told so. Another car is looked for."],
      run: (_, key) => act(ride, "redispatch", key).then(() => "The search has begun again."),
    }),
  },
  unreserve: {
    label: "End the reservation",
    applies: ({ reserved }) => reserved,
    ask: (ride) => ({
      text: ["Driver ", driverName(ride.reserved), " loses this ride and is told so. It stays booked."],
      run: (_, key) => act(ride, "redispatch", key).then(() => "The reservation has ended."),
    }),
  },
  reschedule: {
    label: "Change the time",
    applies: ({ status }) => status === "scheduled",
    ask: (ride) => ({
      text: `The pickup moves to this time.${ride.reserved ? " The reservation ends if its driver is not free then." : ""}`,
      fields: [
        field(
          `Pickup time, in ${zoneName(ride.city)}`,
          element("input", {
            name: "at",
            type: "datetime-local",
            required: "",
            value: toWallTime(ride.pickupAt, ride.city),
          }),
        ),
      ],
      restsOn: ({ pickupAt }) => pickupAt,
      caution({ at }) {
        const pickupAt = fromWallTime(at, ride.city);
        const warning = pickupAt !== null && soonWarning(pickupAt, ride.pickupAt - ride.searchAt);
        return warning ? { warning, button: "Send a car now" } : null;
      },
      async run({ at }, key) {
        const moved = await act(ride, "reschedule", key, { pickupAt: pickupTime(at, ride.city) });
        const sent = moved.searchAt <= now() ? " A car is looked for now." : "";
        return `The pickup is moved to ${fullTime(moved.pickupAt, ride.city)}.${sent}`;
      },
    }),
  },
  noShow: {
    label: "Report a no-show",
    applies: ({ status }) => status === "arrived",
    ask: (ride) => ({
      text: "The ride is cancelled, the driver is freed, and the rider is charged any fee of the tariff.",
      warnings: ride.noShowAt > now() ? [`It is too early: ${waitForRider(ride)}.`] : [],
      run: (_, key) => reportNoShow(ride, key),
    }),
  },
  complete: {
    label: "End the trip",
    applies: ({ status }) => status === "started",
    ask: (ride) => ({
      text: "The trip ends now, the fare is worked out, and the driver is freed.",
      run: (_, key) => act(ride, "complete", key).then(() => "The trip is ended."),
    }),
  },
  approve: {
    label: "Accept the fare",
    applies: (ride) => ride.attention && ride.fareCents !== null && !isTooLateToCorrect(ride),
    ask: (ride) => ({
      text: `The fare stays at ${money(ride.fareCents, ride.currency)}, and the ride no longer needs attention.`,
      restsOn: fareOf,
      async run(_, key) {
        const { fareCents, currency } = await act(ride, "complete", key);
        return `The fare stands at ${money(fareCents, currency)}.`;
      },
    }),
  },
  waive: {
    label: "Charge nothing",
    applies: (ride) => ride.attention && !isTooLateToCorrect(ride),
    ask: (ride) => ({
      text: "The fare and any tolls and tip become zero, also in the driver's earnings, and the ride no longer needs attention.",
      restsOn: (each) => [each.fareCents, besideFare(each)],
      run: (_, key) =>
        setAmounts(ride, key, {
          fareCents: 0,
          ...Object.fromEntries(besideFare(ride).map(([name]) => [name, 0])),
        }),
    }),
  },
  correct: {
    label: "Correct the fare",
    // On a ride that has not ended, the same action would end it.
    applies: (ride) => hasFare(ride) && !isTooLateToCorrect(ride),
    ask: (ride) => ({
      text: `This replaces ${ride.fareCents === null ? "the missing fare" : money(ride.fareCents, ride.currency)}, also in the driver's earnings.`,
      fields: [
        field(
          `New fare${ride.currency ? `, in ${ride.currency}` : ""}`,
          amountInput("fareCents", ride.currency),
        ),
        ...besideFare(ride).map(([name, label]) =>
          field(label, amountInput(name, ride.currency, ride[name])),
        ),
      ],
      restsOn: fareOf,
      run(typed, key) {
        // A tip that is left as it was is not sent, since the rider may have changed it meanwhile.
        const amounts = Object.entries(typed)
          .map(([name, text]) => [name, toCents(text, ride.currency)])
          .filter(([name, cents]) => name === "fareCents" || cents !== ride[name]);
        return setAmounts(ride, key, Object.fromEntries(amounts));
      },
    }),
  },
  cancel: {
    label: "Cancel the ride",
    applies: mayCancel,
    ask: (ride) => ({
      text: [
        hasNoRider(ride) ? "The street hail" : ["The ride of ", id(ride.riderId)],
        " ends, with no fee.",
        (ride.reserved ?? ride).driverId && [
          " Driver ",
          driverName(ride.reserved ?? ride),
          " is told and freed.",
        ],
      ],
      warnings: ride.status === "started" ? ["The rider is in the car, and no fare will be charged."] : [],
      fields: [field("Why (optional)", element("input", { name: "why", maxlength: 200 }))],
      run: ({ why }, key) =>
        act(ride, "cancel", key, { cancelReason: why }).then(() => "The ride is cancelled."),
    }),
  },
};

export function askTo(name, shown) {
  const { label, applies, ask } = ACTIONS[name];
  return confirmOn(shown, (ride) => applies(ride) && { title: `${label}?`, button: label, ...ask(ride) });
}

export function pickupTime(wallTime, city) {
  const at = fromWallTime(wallTime, city);
  if (at === null) throw new Refusal(422, { detail: "that time is never on the clocks there" });
  return at;
}
