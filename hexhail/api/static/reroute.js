// Changing a ride's drop-off or stops. The form is in the panel, so that places can be picked on the map.

import { mayReroute } from "./actions.js";
import { go } from "./address.js";
import { button } from "./card-parts.js";
import { act, confirmOn, loadStory } from "./confirm-ride.js";
import { element } from "./dom.js";
import { money } from "./money.js";
import { openCard, showVerdict } from "./panel.js";
import { aheadOf, dropoffOf, pickupOf, reachedOf, toStops } from "./route.js";
import { RouteFields } from "./route-fields.js";
import { Refusal } from "./server.js";
import { place } from "./units.js";

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const routeOf = (ride) => [reachedOf(ride), aheadOf(ride), dropoffOf(ride)];
const backTo = (ride) => go("ride", ride.rideId, { replace: true });

// What the operator has changed of `opened`, as it applies to the ride as it now is.
function changesOf(opened, typed, ride) {
  const reachedSince = reachedOf(ride).slice(reachedOf(opened).length);
  const stops = typed.stops.filter((stop) => !reachedSince.some((each) => isSame(each, stop)));
  return {
    stops: isSame(typed.stops, aheadOf(opened)) ? null : stops,
    dropoff: isSame(typed.dropoff, dropoffOf(opened)) ? null : typed.dropoff,
  };
}

function question(ride, { stops, dropoff }) {
  const via = (stops ?? aheadOf(ride)).map(place).join("; ");
  const quoted =
    ride.quotedFareCents === null ? "" : `, in place of ${money(ride.quotedFareCents, ride.currency)}`;
  let isSent = false;
  return {
    title: "Change the route?",
    text: `The ride goes to ${place(dropoff ?? dropoffOf(ride))}, ${via ? `by way of ${via}` : "with no stop ahead"}. It is quoted again${quoted}.`,
    button: "Change the route",
    async run(_, key) {
      // `ifSequence` guards only the status and the driver.
      if (!(isSent || isSame(routeOf(ride), routeOf((await loadStory(ride.rideId)).ride))))
        throw new Refusal(409, { reason: "ride_changed" });
      isSent = true;
      const { quotedFareCents, currency } = await act(ride, "reroute", key, {
        dropoffLatitude: dropoff?.[0],
        dropoffLongitude: dropoff?.[1],
        stops: stops && toStops([...reachedOf(ride), ...stops]),
      });
      backTo(ride);
      const price = quotedFareCents === null ? "" : ` The quote is now ${money(quotedFareCents, currency)}.`;
      return `The dispatcher has changed the route.${price}`;
    },
  };
}

export function openReroute(opened) {
  const route = new RouteFields({
    pickup: pickupOf(opened),
    reached: reachedOf(opened),
    stops: aheadOf(opened),
    dropoff: dropoffOf(opened),
  });
  const buttons = [button("back", "Back to the ride", { type: "button" }), element("button", {}, "Review")];
  const form = element(
    "form",
    { class: "booking" },
    route.element,
    element("div", { class: "buttons" }, buttons),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = route.points;
    if (!Object.values(changesOf(opened, typed, opened)).some(Boolean))
      showVerdict("Change the drop-off or a stop first.", false);
    else confirmOn(opened, (ride) => mayReroute(ride) && question(ride, changesOf(opened, typed, ride)));
  };
  openCard({
    kind: "New route for",
    name: opened.rideId,
    form,
    act: () => backTo(opened),
    choose({ point }) {
      route.choose(point);
      return true;
    },
  });
  route.show();
}
