// A ride's quote and its fare, side by side and line by line.

import { facts } from "./card-parts.js";
import { element, id } from "./dom.js";
import { amount } from "./money.js";
import { now } from "./setting.js";
import { duration, time } from "./units.js";

// Any other name is a tariff's or a taximeter's own, and is shown as it is.
const LINES = new Map(
  Object.entries({
    base: "Base fare",
    distance: "Distance",
    time: "Time",
    meter: "Meter",
    minimum: "Up to the minimum",
    surge: "Surge",
    waiting: "Waiting",
    surcharge: "Zone surcharge",
    rounding: "Rounding",
    fare: "Trip",
    cancellation_fee: "Cancellation fee",
    correction: "Correction",
  }),
);
const FARE_SOURCES = {
  driver: "The driver",
  operator: "An operator",
  tariff: "The tariff",
  quote: "The upfront quote",
  fee: "The tariff's fee",
};
const DISTANCE_SOURCES = {
  driver: "as stated",
  pings: "measured by GPS",
  estimate: "estimated",
};

// Each charged line takes the first quoted line of its name that is still free. Names may repeat.
function paired(quoted, charged) {
  const rest = [...quoted];
  const rows = charged.map(({ name, cents }) => {
    const index = rest.findIndex((line) => line.name === name);
    return [name, index < 0 ? null : rest.splice(index, 1)[0].cents, cents];
  });
  return [...rows, ...rest.map(({ name, cents }) => [name, cents, null])];
}

function table({ quotedFareLines, fareLines, quotedFareCents, fareCents, tipCents, tollsCents, currency }) {
  const paid = [fareCents, tollsCents, tipCents].filter(Number.isInteger);
  const columns = (quoted, charged) => [quotedFareLines && quoted, paid.length > 0 && charged];
  const cell = (cents) => element("td", {}, Number.isInteger(cents) && amount(cents, currency));
  const row = (title, quoted, charged, kind) =>
    element(
      "tr",
      { class: kind },
      element("th", { scope: "row" }, title),
      columns(cell(quoted), cell(charged)),
    );
  const heading = (title) => element("th", { scope: "col" }, title);
  if (!quotedFareLines && !paid.length) return null;
  return element(
    "table",
    {},
    element(
      "thead",
      {},
      element(
        "tr",
        {},
        heading(`${paid.length ? "Receipt" : "Price"}${currency ? `, in ${currency}` : ""}`),
        columns(heading("Quoted"), heading("Charged")),
      ),
    ),
    element(
      "tbody",
      {},
      paired(quotedFareLines ?? [], fareLines ?? []).map(([name, ...cents]) =>
        row(LINES.get(name) ?? id(name), ...cents),
      ),
      row("Fare", quotedFareCents, fareCents, "sum"),
      tollsCents > 0 && row("Tolls", null, tollsCents),
      tipCents > 0 && row("Tip", null, tipCents),
      (tollsCents > 0 || tipCents > 0) &&
        row(
          "Total",
          null,
          paid.reduce((sum, cents) => sum + cents),
          "sum",
        ),
    ),
  );
}

// Whether the ride has ended with a fare, or in a way that lets an operator give it one.
export const hasFare = ({ endedAt, status, reason, fareCents }) =>
  endedAt && (status === "completed" || fareCents !== null || /_timeout$/.test(reason));

export const isTooLateToCorrect = ({ correctableUntil }) => correctableUntil && correctableUntil <= now();

const tooLate = ({ correctableUntil, city }) =>
  element(
    "p",
    { class: "dim" },
    `The fare can no longer be changed. The time for that ended at ${time(correctableUntil, city)}.`,
  );

export function receiptOf(ride) {
  const { tripDistanceM, distanceSource, tripDurationS, fareSource, paymentType } = ride;
  const lines = table(ride);
  const trip = {
    Distance:
      distanceSource && `${(tripDistanceM / 1000).toFixed(2)} km, ${DISTANCE_SOURCES[distanceSource]}`,
    Duration: Number.isInteger(tripDurationS) && duration(tripDurationS * 1000),
    "Fare from": FARE_SOURCES[fareSource],
    "Paid by": paymentType && id(paymentType),
  };
  const parts = [lines, facts(trip), hasFare(ride) && isTooLateToCorrect(ride) && tooLate(ride)];
  return (lines || ride.endedAt) && element("div", { id: "receipt", "data-key": "receipt" }, parts);
}
