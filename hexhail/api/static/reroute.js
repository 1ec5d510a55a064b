// Changing a ride's drop-off or stops. The form is in the panel, so that places can be picked on the map.

import { mayReroute } from "./actions.js";
import { go } from "./address.js";
import { button } from "./card-parts.js";
import { act, confirmOn, isSame } from "./confirm-ride.js";
import { element } from "./dom.js";
import { keepDraft, leaveDraft } from "./drafts.js";
import { money } from "./money.js";
import { openCard, openedCard, showVerdict } from "./panel.js";
import { aheadOf, dropoffOf, pickupOf, reachedOf, toStops } from "./route.js";
import { RouteFields } from "./route-fields.js";
import { farWarning, lengthOf, placeName } from "./trip.js";

const endOf = (ride) => ({ point: dropoffOf(ride), address: ride.dropoffAddress ?? null });
const aheadAsPlaces = (ride) => aheadOf(ride).map((point) => ({ point }));
const pointsOf = (places) => places.map(({ point }) => point);
const routeOf = (ride) => [reachedOf(ride), aheadOf(ride), endOf(ride)];
const backTo = (ride) => go("ride", ride.rideId, { replace: true });

// What the operator has changed of `opened`, as it applies to the ride as it now is.
function changesOf(opened, typed, ride) {
  const reachedSince = reachedOf(ride).slice(reachedOf(opened).length);
  const stops = typed.stops.filter(({ point }) => !reachedSince.some((each) => isSame(each, point)));
  return {
    stops: isSame(pointsOf(typed.stops), aheadOf(opened)) ? null : stops,
    dropoff: isSame(typed.dropoff, endOf(opened)) ? null : typed.dropoff,
  };
}

function question(form, ride, { stops, dropoff }) {
  const [ahead, end] = [stops ?? aheadAsPlaces(ride), dropoff ?? endOf(ride)];
  const via = ahead.map(placeName).join("; ");
  const points = [pickupOf(ride), ...reachedOf(ride), ...pointsOf(ahead), end.point].filter(Boolean);
  const far = farWarning(points);
  const quoted =
    ride.quotedFareCents === null ? "" : `, in place of ${money(ride.quotedFareCents, ride.currency)}`;
  return {
    title: "Change the route?",
    subject: `The new route for ${ride.rideId}`,
    text: `The ride goes to ${placeName(end)}, ${via ? `by way of ${via}` : "with no stop ahead"}. The whole trip is ${lengthOf(points)}. It is quoted again${quoted}.`,
    warnings: far ? [far] : [],
    button: far ? "Change it anyway" : "Change the route",
    restsOn: routeOf,
    async run(_, key) {
      const { quotedFareCents, currency } = await act(ride, "reroute", key, {
        dropoffLatitude: dropoff?.point[0],
        dropoffLongitude: dropoff?.point[1],
        dropoffAddress: dropoff?.address,
        stops: stops && toStops([...reachedOf(ride), ...pointsOf(stops)]),
      });
      // The operator may have moved on while the answer was on its way.
      if (openedCard()?.form === form) backTo(ride);
      const price = quotedFareCents === null ? "" : ` The quote is now ${money(quotedFareCents, currency)}.`;
      return `The route is changed.${price}`;
    },
  };
}

export function openReroute(opened) {
  const route = new RouteFields({
    pickup: { point: pickupOf(opened) },
    reached: reachedOf(opened),
    stops: aheadAsPlaces(opened),
    dropoff: endOf(opened),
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
    const typed = route.places;
    if (!Object.values(changesOf(opened, typed, opened)).some(Boolean))
      showVerdict("Change the drop-off or a stop first.", false);
    else
      confirmOn(opened, (ride) => mayReroute(ride) && question(form, ride, changesOf(opened, typed, ride)));
  };
  keepDraft(form);
  openCard({
    kind: "New route for",
    name: opened.rideId,
    form,
    act: () => leaveDraft(() => backTo(opened)),
    choose({ point }) {
      route.choose(point);
      return true;
    },
  });
  route.show();
}
