// Who drives, and what the phone keeps for them through a reload.

import { useToken } from "./server.js";

const SESSION = "hexhail driver";

function subjectOf(token) {
  try {
    const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)))).sub;
  } catch {
    return null;
  }
}

// A sign-in link has `token`, or `driver` if the API has no key. With `at`, the car needs no GPS.
function takeLink() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const driverId = given.token ? subjectOf(given.token) : given.driver;
  history.replaceState(null, "", location.pathname);
  if (!driverId) return;
  const token = given.token?.replace(/[^\w.-]/g, "") ?? null;
  localStorage.setItem(SESSION, JSON.stringify({ driverId, token, at: token ? null : given.at }));
}

takeLink();
addEventListener("hashchange", () => location.reload());
export const session = JSON.parse(localStorage.getItem(SESSION)) ?? { driverId: null, token: null };
useToken(session.token);

// Each driver who uses the phone has a store of their own, so a new link for the same driver loses nothing.
const STORE = `${SESSION} ${session.driverId}`;

export const kept = {
  isOnDuty: false,
  car: {},
  clockOffsetMs: 0,
  work: null,
  eligibility: {},
  outbox: [],
  ...JSON.parse(localStorage.getItem(STORE)),
};

export const changes = new EventTarget();

export const announce = () => changes.dispatchEvent(new Event("change"));

export function keep(changed) {
  localStorage.setItem(STORE, JSON.stringify(Object.assign(kept, changed)));
  announce();
}

export function signOut() {
  localStorage.removeItem(SESSION);
  localStorage.removeItem(STORE);
  location.reload();
}
