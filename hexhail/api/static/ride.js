// A ride's card.

import { ACTIONS, askTo, mayAssign } from "./actions.js";
import { link } from "./address.js";
import { openBooking } from "./booking.js";
import { button, facts } from "./card-parts.js";
import { askToAssign, carsNear } from "./cars.js";
import { ERASED, element } from "./dom.js";
import { bringIntoView, highlight } from "./map.js";
import { money } from "./money.js";
import { showVerdict } from "./panel.js";
import { receiptOf } from "./receipt.js";
import { note } from "./rows.js";
import { get } from "./server.js";
import { outcome, step } from "./story.js";
import { place, time } from "./units.js";
import { because, failure, STATUSES } from "./words.js";

const pickupOf = (ride) => (ride.latitude === null ? null : [ride.latitude, ride.longitude]);
const dropoffOf = (ride) =>
  ride.dropoffLatitude === null ? null : [ride.dropoffLatitude, ride.dropoffLongitude];

function factsOf(ride) {
  const surge = ride.surge > 1 ? `, with surge ${ride.surge}×` : "";
  return facts({
    Rider: ride.riderId ? link("rider", ride.riderId) : ERASED,
    Driver: ride.driverId && link("driver", ride.driverId),
    Product: [
      ride.product,
      ...(ride.requires ?? []),
      ...(ride.minSeats ? [`${ride.minSeats} seats`] : []),
    ].join(", "),
    "Pickup (A)": pickupOf(ride) && place(pickupOf(ride)),
    "Drop-off (B)": dropoffOf(ride) && place(dropoffOf(ride)),
    City: ride.city,
    Zone: ride.zone && link("zone", ride.zone),
    Quoted: ride.quotedFareCents !== null && money(ride.quotedFareCents, ride.currency) + surge,
  });
}

function buttonsOf(ride, isChoosing) {
  return element(
    "div",
    { class: "buttons", "data-key": "buttons" },
    mayAssign(ride) && button("choose", "Choose a car", { "aria-expanded": String(isChoosing) }),
    ride.status === "unmatched" && ride.riderId && button("again", "Book again"),
    Object.entries(ACTIONS).map(([name, { label, applies }]) => applies(ride) && button(name, label)),
  );
}

function stepsOf({ ride, events }) {
  return element(
    "ol",
    { id: "story-steps" },
    events.map((event, index) =>
      element(
        "li",
        { "data-key": event.sequence },
        element("time", {}, time(event.at, ride.city)),
        element("span", {}, step(event, events[index - 1])),
      ),
    ),
  );
}

export function rideCard(rideId) {
  let ride = null;
  let cars = null;
  const showFailure = (refusal) => showVerdict(failure(refusal), false);
  const card = {
    kind: "Ride",
    name: rideId,

    async load() {
      const story = await get("map/story", { rideId });
      ride = { ...story.ride, currency: story.currency };
      if (!mayAssign(ride)) cars = null;
      const content = [
        element("p", { class: `status ${ride.status}` }, STATUSES[ride.status]),
        element("p", { id: "story-outcome" }, outcome(story)),
        ride.attention &&
          element(
            "p",
            { class: "warning", "data-key": "attention" },
            `Check the fare: ${because(ride.attention)}.`,
          ),
        buttonsOf(ride, Boolean(cars)),
        cars &&
          element("div", { id: "cars", "data-key": "cars" }, cars(), note("Or click a car on the map.")),
        factsOf(ride),
        receiptOf(ride),
        stepsOf(story),
      ];
      const onMap = (isFirst) => {
        highlight(story.car && ride.driverId, [
          ["A", pickupOf(ride)],
          ["B", dropoffOf(ride)],
        ]);
        if (isFirst && pickupOf(ride)) bringIntoView([pickupOf(ride), story.car].filter(Boolean));
      };
      return { content, onMap };
    },

    async act({ do: name, driver }) {
      if (name in ACTIONS) askTo(name, ride);
      if (name === "again") openBooking(pickupOf(ride), dropoffOf(ride), ride);
      if (name === "assign")
        await askToAssign(ride, driver, () => {
          cars = null;
        }).catch(showFailure);
      if (name === "choose") cars = cars ? null : await carsNear(ride).catch(showFailure);
      card.polling.now();
    },

    // Whether it has used a click on the map.
    choose({ found }) {
      if (cars && found?.id) card.act({ do: "assign", driver: found.id });
      return Boolean(cars);
    },
  };
  return card;
}
