// Giving a ride to a car that the operator chooses, or reserving its driver for a pre-booking.

import { mayAssign } from "./actions.js";
import { button } from "./card-parts.js";
import { act, confirmOn } from "./confirm-ride.js";
import { element, field, id } from "./dom.js";
import { driverName, LICENCES } from "./people.js";
import { list, note } from "./rows.js";
import { get } from "./server.js";
import { distance, fullTime } from "./units.js";
import { because } from "./words.js";

function warningsOf(car, ride) {
  const words = {
    ...LICENCES,
    unknown: "No driver with this id is known.",
    suspended: "Suspended.",
    reserved: "This ride could make the driver late for a reservation.",
    busy: "Has another ride.",
    excluded: "Excluded by the rider.",
    silent: "Not on the road: silent or signed off.",
    product: `Does not serve ${ride.product}.`,
    seats: `Has ${car.seats} seats, and the rider needs ${Math.max(ride.minSeats ?? 0, ride.passengers ?? 0)}.`,
    attributes: `Lacks ${car.lacks.join(", ")}.`,
    former: "Has already declined or left this ride.",
    far: "Further than a search would look.",
  };
  return car.warnings.map((name) => words[name]);
}

const isReserving = ({ status }) => status === "scheduled";

export const choosingLabel = (ride) => (isReserving(ride) ? "Reserve a driver" : "Choose a car");

const placeInQueue = ({ queue }) =>
  queue && [`Number ${queue.position} in the queue of `, id(queue.zone), ". "];

function carRow(car, ride) {
  const warnings = warningsOf(car, ride).join(" ");
  const fits = isReserving(ride) ? "Fits." : "Free, and fits.";
  return element(
    "li",
    { "data-key": car.driverId },
    element(
      "button",
      { "data-do": "assign", "data-driver": car.driverId },
      element("span", {}, driverName(car)),
      element("b", {}, distance(car.distanceM)),
      element("small", { class: warnings && "caution" }, placeInQueue(car), warnings || fits),
    ),
  );
}

// The driver for tomorrow may not be on the road today.
const byTyping = () =>
  element(
    "form",
    { class: "pair" },
    field(
      "Or a driver's id",
      element("input", {
        name: "driver",
        required: "",
        maxlength: 128,
        autocomplete: "off",
        autocapitalize: "off",
      }),
    ),
    button("assign", "Choose"),
  );

// Asked for once, so that the list stays still while the operator chooses.
export async function carsNear(ride) {
  const cars = await get("map/cars", { rideId: ride.rideId });
  return () => [
    list(
      cars.map((car) => carRow(car, ride)),
      "No car is anywhere near.",
    ),
    note("Or click a car on the map."),
    byTyping(),
  ];
}

async function question(ride, driverId, onDone) {
  const [car] = await get("map/cars", { rideId: ride.rideId, driverId });
  const [warnings, loser] = [warningsOf(car, ride), ride.reserved ?? ride];
  const away = car.distanceM === null ? "" : `, ${distance(car.distanceM)} away,`;
  const [title, effect, label, anyway] = isReserving(ride)
    ? [
        "Reserve this driver?",
        ` is reserved for ${fullTime(ride.pickupAt, ride.city)}.`,
        "Reserve",
        "Reserve anyway",
      ]
    : ["Give the ride to this car?", `${away} gets the ride at once.`, "Give the ride", "Give it anyway"];
  if (car.refusal)
    return {
      title: "Choose another driver",
      text: ["Driver ", driverName(car), ` cannot have this ride: ${because(car.refusal)}.`],
    };
  return {
    title,
    text: [
      ["Driver ", driverName(car), effect],
      loser.driverId && loser.driverId !== driverId && [" Driver ", driverName(loser), " loses it."],
    ],
    warnings,
    button: warnings.length ? anyway : label,
    async run(_, key) {
      await act(ride, "assign", key, { driverId });
      onDone();
      return isReserving(ride) ? "That driver is reserved." : "That car has the ride.";
    },
  };
}

export const askToAssign = (shown, driverId, onDone) =>
  confirmOn(shown, (ride) => mayAssign(ride) && question(ride, driverId, onDone));
