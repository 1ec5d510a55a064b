// What a booking will do, in words. A `plan` is the form's request with all that the server says of it.

import { soonWarning } from "./actions.js";
import { link } from "./address.js";
import { addressOrPoint, facts } from "./card-parts.js";
import { id } from "./dom.js";
import { money } from "./money.js";
import { now } from "./setting.js";
import { farWarning, lengthOf } from "./trip.js";
import { duration, fullTime, plural, time } from "./units.js";
import { statusOf } from "./words.js";

export const REAL = "This is a real ride: a real driver will be sent.";
const SAME_TRIP_MS = 3_600_000;
const MOST_OTHER_RIDES = 3;

const pointsOf = ({ pickup, stops, dropoff }) =>
  [pickup, ...stops, dropoff].filter(Boolean).map(({ point }) => point);

const soonOf = ({ request: { pickupAt, leadS }, where }) =>
  pickupAt && soonWarning(pickupAt, (leadS ?? where.leadS) * 1000);

const isForNow = (plan) => !plan.request.pickupAt || Boolean(soonOf(plan));

const carsOf = ({ request, where }) => where.products.find(({ product }) => product === request.product);

export const seatsOf = ({ minSeats, passengers }) => Math.max(minSeats ?? 0, passengers ?? 0) || null;

const needsOf = ({ requires, excludedDriverIds, ...request }) =>
  [
    seatsOf(request) && plural(seatsOf(request), "seat"),
    ...(requires ?? []),
    excludedDriverIds?.length > 0 && "a driver whom the rider has not excluded",
  ]
    .filter(Boolean)
    .join(", ");

// Why nothing can be booked at this pickup, if that is so.
export function obstacleAt({ isInShadow, allowsPickups, zone }) {
  if (isInShadow) return "Hexhail runs in shadow there, and takes no bookings.";
  return allowsPickups ? null : `Pickups are not allowed in ${zone}.`;
}

export function priceOf(plan) {
  const { quote, where, request, places } = plan;
  if (!quote) return "No price can be given just now.";
  const { quotedFareCents, currency, surge, etaS } = quote;
  const surged = surge > 1 ? `, with surge ${surge}×` : "";
  const kind =
    where.isMetered && !request.shared ? "This is an estimate: the meter decides." : "This price is fixed.";
  const none = places.dropoff ? "This product has no tariff" : "The price needs a drop-off";
  const price =
    quotedFareCents === null
      ? `${none}${surged}.`
      : `Price ${money(quotedFareCents, currency)}${surged}. ${kind}`;
  if (!isForNow(plan)) return price;
  const { inRange = 0, fitting = 0 } = carsOf(plan) ?? {};
  if (etaS === null || (inRange && !fitting)) return `${price} No free car that fits is in range just now.`;
  // A quote's ETA takes account of the seats, and of no other need.
  const isSure = fitting === inRange || !(request.requires?.length || request.excludedDriverIds?.length);
  return isSure ? `${price} A car is ${duration(etaS * 1000)} away.` : price;
}

// The rider's rides that this one may repeat: any around the same time, and any since the one that is booked again.
export const rivalsOf = (rides, { pickupAt }, earlier) =>
  rides
    .filter((ride) => {
      const apartMs = Math.abs(Math.max(ride.pickupAt ?? 0, now()) - Math.max(pickupAt ?? 0, now()));
      return (!ride.endedAt && apartMs < SAME_TRIP_MS) || ride.receivedAt > earlier?.receivedAt;
    })
    .slice(0, MOST_OTHER_RIDES);

const rivalWarning = (ride, { riderId }) => [
  ride.riderId === riderId
    ? "This rider already has "
    : ["Rider ", id(ride.riderId), ", who may be the same caller, already has "],
  link("ride", ride.rideId, `another ride, for ${time(ride.pickupAt ?? ride.receivedAt, ride.city)}`),
  ` (${statusOf(ride).toLowerCase()}). Booking sends a second car.`,
];

// What suggests that the booking is a mistake.
export function doubtsOf(plan) {
  const { inRange, fitting } = carsOf(plan) ?? {};
  return [
    ...plan.rivals.map((ride) => rivalWarning(ride, plan.request)),
    farWarning(pointsOf(plan.places)),
    inRange > 0 && !fitting && `No car in range has what the rider needs: ${needsOf(plan.request)}.`,
    soonOf(plan),
  ].filter(Boolean);
}

export function summaryOf(plan) {
  const { riderId, product, pickupAt, stops, shared, leadS } = plan.request;
  const when = isForNow(plan) ? " now. " : ` on ${fullTime(pickupAt, plan.where.city)}. `;
  return [
    ["Rider ", id(riderId), /^[aeiou]/i.test(product) ? " gets an " : " gets a ", id(product), " car", when],
    stops && `It has ${plural(stops.length, "stop")} on the way. `,
    shared && "Others may share the car. ",
    leadS !== null && !isForNow(plan) && `The search begins ${duration(leadS * 1000)} before. `,
    priceOf(plan),
  ];
}

export function detailsOf({ places, request }) {
  return facts({
    From: addressOrPoint(places.pickup),
    ...Object.fromEntries(places.stops.map((stop, index) => [`Stop ${index + 1}`, addressOrPoint(stop)])),
    To: places.dropoff ? addressOrPoint(places.dropoff) : "Not given",
    Distance: places.dropoff && lengthOf(pointsOf(places)),
    Party: request.passengers && String(request.passengers),
    Needs: needsOf(request),
    Note: request.note && id(request.note),
  });
}
