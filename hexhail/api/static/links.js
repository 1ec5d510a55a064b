// Shows an operator a link to pass on.

import { confirm } from "./confirm.js";
import { element } from "./dom.js";
import { path, send } from "./server.js";

// One click selects the whole address.
const address = (url) => element("code", { id: "link", class: "address" }, url);

export async function showTrackingLink(rideId) {
  const { url } = await send("POST", path("rides", rideId, "link"));
  confirm({
    title: "Tracking link",
    text: ["Whoever has this link can follow the ride, until an hour after its end.", address(url)],
  });
}
