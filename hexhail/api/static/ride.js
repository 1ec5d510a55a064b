// A ride's card.

import { ACTIONS, askTo, mayAssign, mayReroute } from "./actions.js";
import { link } from "./address.js";
import { openBooking } from "./booking.js";
import { addressOrPoint, button, facts } from "./card-parts.js";
import { askToAssign, carsNear, choosingLabel } from "./cars.js";
import { loadStory } from "./confirm-ride.js";
import { ERASED, element, id } from "./dom.js";
import { showTrackingLink } from "./links.js";
import { bringIntoView, highlight } from "./map.js";
import { money } from "./money.js";
import { showVerdict } from "./panel.js";
import { driverName, hasNoRider, licenceWarning } from "./people.js";
import { receiptOf } from "./receipt.js";
import { openReroute } from "./reroute.js";
import { drivenOf, dropoffOf, marksOf, pickupOf, stopsOf } from "./route.js";
import { wayOf } from "./rows.js";
import { get } from "./server.js";
import { setting } from "./setting.js";
import { NOT_TAKEN_UP, outcome, step } from "./story.js";
import { duration, place, time } from "./units.js";
import { because, failure, statusOf } from "./words.js";

const driverLink = (named) => link("driver", named.driverId, driverName(named));

function placeOf(address, point) {
  const name = addressOrPoint({ address, point });
  return address && point ? [name, element("p", { class: "dim" }, place(point))] : name;
}

// A request that went straight to Kafka has no story until the dispatcher opens its ride.
async function unansweredCard(rideId, refusal) {
  const { unanswered } = refusal.status === 404 ? await get("map/attention") : {};
  const request = unanswered?.rides.find((each) => each.rideId === rideId);
  if (!request) throw refusal;
  return { content: [element("p", { id: "story-outcome" }, NOT_TAKEN_UP), wayOf(request)] };
}

function factsOf(ride) {
  const surge = ride.surge > 1 ? `, with surge ${ride.surge}×` : "";
  const stops = stopsOf(ride).map((point, index) => [
    `Stop ${index + 1}`,
    place(point) + (index < ride.stopsReached ? " ✓ passed" : ""),
  ]);
  return facts({
    Rider: ride.riderId ? link("rider", ride.riderId) : hasNoRider(ride) ? "None: a street hail" : ERASED,
    Driver: ride.driverId && !ride.reserved && driverLink(ride),
    Reserved: ride.reserved && driverLink(ride.reserved),
    "Offered to":
      ride.broadcastTo?.length > 0 && ride.broadcastTo.map((each) => element("p", {}, driverLink(each))),
    Product: [
      ride.product,
      ...(ride.requires ?? []),
      ...(ride.minSeats ? [`${ride.minSeats} seats`] : []),
      ...(ride.shared ? [`shared, for ${ride.passengers ?? 1}`] : []),
    ].join(", "),
    "Pickup (A)": placeOf(ride.pickupAddress, pickupOf(ride)),
    ...Object.fromEntries(stops),
    "Drop-off (B)": placeOf(ride.dropoffAddress, dropoffOf(ride)),
    Note: ride.note && id(ride.note),
    Route: ride.route?.length > 1 && "The line on the map is the way that the car took",
    Promised:
      ride.promisedPickupAt &&
      `Pickup by ${time(ride.promisedPickupAt, ride.city)}, drop-off by ${time(ride.promisedDropoffAt, ride.city)}`,
    Lead: ride.pickupAt && Number.isFinite(ride.leadS) && duration(ride.leadS * 1000),
    City: ride.city,
    Zone: ride.zone && link("zone", ride.zone),
    Quoted: ride.quotedFareCents !== null && money(ride.quotedFareCents, ride.currency) + surge,
  });
}

function buttonsOf({ ride, isInShadow }, isChoosing) {
  const mayBookAgain = ride.status === "unmatched" && ride.riderId && !ride.hailedDriverId && !isInShadow;
  return element(
    "div",
    { class: "buttons", "data-key": "buttons" },
    mayAssign(ride) && button("choose", choosingLabel(ride), { "aria-expanded": String(isChoosing) }),
    mayBookAgain && button("again", "Book again"),
    mayReroute(ride) && button("reroute", "Change the route"),
    Object.entries(ACTIONS).map(([name, { label, applies }]) => applies(ride) && button(name, label)),
    button("track", "Tracking link"),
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
  const showFailure = (refusal) => showVerdict(failure(refusal), false, card);
  const card = {
    kind: "Ride",
    name: rideId,

    async load() {
      let story;
      try {
        story = await loadStory(rideId);
      } catch (refusal) {
        return unansweredCard(rideId, refusal);
      }
      // Cars that were listed for a reservation are judged by other rules.
      if (!mayAssign(story.ride) || (ride?.status === "scheduled" && story.ride.status !== "scheduled"))
        cars = null;
      ride = story.ride;
      const content = [
        element("p", { class: `status ${ride.status}` }, statusOf(ride)),
        element("p", { id: "story-outcome" }, outcome(story)),
        ride.attention &&
          element(
            "p",
            { class: "warning", "data-key": "attention" },
            `Check the fare: ${because(ride.attention)}.`,
          ),
        licenceWarning(story.licence),
        !setting.isInShadow && buttonsOf(story, Boolean(cars)),
        cars && element("div", { id: "cars", "data-key": "cars" }, cars()),
        factsOf(ride),
        receiptOf(ride),
        stepsOf(story),
      ];
      const onMap = (isFirst) => {
        const marks = marksOf(pickupOf(ride), stopsOf(ride), dropoffOf(ride), ride.stopsReached);
        const offered = (ride.broadcastTo ?? []).map(({ driverId }) => driverId);
        highlight(story.car ? [ride.driverId] : offered, marks, drivenOf(ride));
        const points = ride.stops || ride.route ? marks.map(([, point]) => point) : [pickupOf(ride)];
        if (isFirst && pickupOf(ride))
          bringIntoView([...points, ...drivenOf(ride), !ride.reserved && story.car].filter(Boolean));
      };
      return { content, onMap };
    },

    async act({ do: name, driver }) {
      if (name in ACTIONS) await askTo(name, ride);
      if (name === "track") await showTrackingLink(rideId).catch(showFailure);
      if (name === "reroute") openReroute(ride);
      if (name === "again") openBooking(pickupOf(ride), ride);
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
