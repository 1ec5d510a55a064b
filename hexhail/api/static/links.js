// Shows an operator a link to pass on.

import { confirm } from "./confirm.js";
import { element } from "./dom.js";
import { path, send } from "./server.js";
import { fullTime } from "./units.js";

// One click selects the whole address.
const address = (url) => element("code", { id: "link", class: "address" }, url);

export async function showTrackingLink(rideId) {
  const { url } = await send("POST", path("rides", rideId, "link"));
  confirm({
    title: "Tracking link",
    text: ["Whoever has this link can follow the ride, until an hour after its end.", address(url)],
  });
}

export async function showSignInLink(driverId) {
  const { url, qrCode, expiresAt } = await send("POST", path("drivers", driverId, "link"));
  const lasts = expiresAt ? `, until ${fullTime(expiresAt)}` : "";
  confirm({
    title: "Sign-in link",
    text: [
      `Whoever has this link or scans its code can drive as this driver${lasts}.`,
      element("img", { src: qrCode, alt: "The link as a QR code" }),
      address(url),
    ],
  });
}
