// How a ride's driver and rider are named.

import { element, id } from "./dom.js";

// Empty for a driver with no profile.
export const nameAndPlate = (profile) => [profile?.name, profile?.plate].filter(Boolean).join(", ");

export function driverName({ driverId, driverProfile }) {
  const known = nameAndPlate(driverProfile);
  return [id(driverId), known && [" (", id(known), ")"]];
}

// An erased rider's ride has no rider either, but it has lost its pickup too.
export const hasNoRider = ({ riderId, latitude }) => riderId === null && latitude !== null;

export const riderName = (ride) => (hasNoRider(ride) ? "Street hail" : id(ride.riderId));

export const LICENCES = { lapsed: "The licence has lapsed.", missing: "No licence is on record." };

export const licenceWarning = (trouble, ...more) =>
  trouble && element("p", { class: "warning bad", "data-key": "licence" }, LICENCES[trouble], more);
