// What the driver's page says, where the control room's words would not do for a driver.

import { fullTime } from "./units.js";
import { because } from "./words.js";

const LOSSES = {
  rider_cancelled: "The rider cancelled the ride.",
  operator_cancelled: "The office cancelled the ride.",
  no_show: "The ride is cancelled, as the rider did not come.",
  pickup_timeout: "The ride is cancelled, as the trip did not start in time.",
  trip_timeout: "The ride is cancelled, as the trip was never ended.",
};
// By action and reason.
const REFUSALS = {
  "accept wrong_driver": "That offer is gone.",
  "no_show too_early": "It is too early for a no-show. Wait a little longer for the rider.",
  "hail driver_busy": "The street hail was not recorded, as the office had given you a ride.",
  "hail driver_suspended": "The street hail was not recorded, as the office has suspended you.",
  "hail driver_unlicensed": "The street hail was not recorded, as you have no licence in force.",
};
const LICENCES = {
  lapsed: "Your licence has lapsed. You get no new rides until the office has recorded a new one.",
  missing: "The office has no licence of yours on record. You get no new rides until it has one.",
};

export const lossOf = ({ reason }) =>
  reason ? (LOSSES[reason] ?? `The ride is cancelled: ${because(reason)}.`) : "A ride is no longer yours.";

export function refusalOf(action, { status, reason, message }) {
  const cause = status === 409 ? because(reason) : message;
  return REFUSALS[`${action} ${reason}`] ?? `That did not work: ${cause}.`;
}

// Why the driver gets no new rides, if that is so.
export function barOf({ suspended, suspendedUntil, licenceTrouble }) {
  if (!suspended) return licenceTrouble && { headline: "No licence", text: LICENCES[licenceTrouble] };
  const end = suspendedUntil ? fullTime(suspendedUntil) : "it lifts the suspension";
  return { headline: "Suspended", text: `The office has suspended you. You get no new rides until ${end}.` };
}
