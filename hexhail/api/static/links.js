// Shows an operator a link to pass on.

import { confirm } from "./confirm.js";
import { byId, element, setText } from "./dom.js";
import { path, send } from "./server.js";
import { fullTime } from "./units.js";

const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

const warningsOf = (url) =>
  LOOPBACK.test(new URL(url).hostname)
    ? [
        "No phone can open this link, because its address means this computer. Open the control room at an address that phones can reach, and make the link there.",
      ]
    : [];

// One click selects the whole address.
function address(url) {
  const text = element("code", { id: "link", class: "address" }, url);
  const copy = element("button", { type: "button", class: "quiet" }, "Copy");
  copy.onclick = () => {
    getSelection().selectAllChildren(text);
    // A page that is served over plain HTTP has no `navigator.clipboard`.
    const isCopied = document.execCommand("copy");
    setText(byId("confirm-note"), isCopied ? "Copied." : "The link is selected. Copy it with the keyboard.");
  };
  return [text, copy];
}

export async function showTrackingLink(rideId) {
  const { url } = await send("POST", path("rides", rideId, "link"));
  confirm({
    title: "Tracking link",
    text: ["Whoever has this link can follow the ride, until an hour after its end.", address(url)],
    warnings: warningsOf(url),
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
    warnings: warningsOf(url),
  });
}
