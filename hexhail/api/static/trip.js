// A trip's places and length in words, and whether it is too long to be meant.

import { distance, place } from "./units.js";

const FURTHEST_USUAL_M = 150_000;

const metresBetween = (one, other) => L.latLng(one).distanceTo(other);
const legsOf = (points) => points.slice(1).map((point, index) => [points[index], point]);
const isFar = (leg) => metresBetween(...leg) > FURTHEST_USUAL_M;

// In a sentence, an address must not turn the words around it.
export const placeName = ({ point, address }) => (address ? `\u2068${address}\u2069` : place(point));

export function lengthOf(points) {
  const metres = legsOf(points).reduce((sum, leg) => sum + metresBetween(...leg), 0);
  return `${distance(metres)} as the crow flies`;
}

export function farWarning(points) {
  const leg = legsOf(points).find(isFar);
  if (!leg) return null;
  const [from, [latitude, longitude]] = leg;
  const meant = [
    ["A minus sign may be missing.", [latitude, -longitude]],
    ["A minus sign may be missing.", [-latitude, longitude]],
    ["A minus sign may be missing.", [-latitude, -longitude]],
    ["A latitude and a longitude may be swapped.", [longitude, latitude]],
  ].find(([, point]) => !isFar([from, point]));
  const apart = `${place(leg[1])} is ${distance(metresBetween(...leg))} from ${place(from)}.`;
  return `Check the places: ${apart}${meant ? ` ${meant[0]}` : ""}`;
}
