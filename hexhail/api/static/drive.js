// The driver's page: duty, pings, and what each button does.

import { byId, element, id, setText, show } from "./dom.js";
import * as cards from "./drive-cards.js";
import { dropOffer, followInbox, inbox, standingOffers } from "./drive-inbox.js";
import { outbox, sendAction, sendHail, sendPing, startSending, waitingActions } from "./drive-outbox.js";
import { chime, isMuted, keepAwake, screen } from "./drive-phone.js";
import { gps, pretendedCar } from "./drive-position.js";
import { changes, keep, kept, session, signOut } from "./drive-session.js";
import { lastEnded, loadWork, pointOf, ridesInHand, stopsAhead } from "./drive-work.js";
import { poll } from "./polling.js";
import { get, path } from "./server.js";
import { now, setting, useDisplay } from "./setting.js";
import { draw, map } from "./small-map.js";
import { showTiles } from "./tiles.js";
import { plural, toPoint } from "./units.js";
import { because } from "./words.js";

const PING_MS = 3000;
// So that a double tap does not take the next step too.
const REST_MS = 700;
// A browser opens another app only soon after a tap.
const NAVIGATE_WITHIN_MS = 900;
const QUESTIONS = { cancel: "Give this ride back?", no_show: "Cancel the ride, as the rider has not come?" };
// In `assign` mode a ping can take the step before its action does.
const HARMLESS = { enroute: "already_enroute", start: "already_started", complete: "already_completed" };

const start = session.at && toPoint(session.at);
const source = start ? pretendedCar(start, map) : gps();
const state = { position: {}, pingedAt: 0, steppedAt: 0, refusal: null, queue: null, totals: null };
let loading = null;

const tell = (news) => setText(byId("news"), news);

function troubleOf() {
  const refusal = outbox.blockedBy ?? state.refusal;
  if (refusal?.status === 401) return "Not pinging. Your sign-in has ended: ask the office for a new link.";
  if (refusal) {
    const steps = waitingActions().length;
    const waiting = steps > 0 ? ` ${plural(steps, "step")} will be sent when it is back.` : "";
    return `No connection to the office.${waiting}`;
  }
  if (!kept.isOnDuty) return "";
  if (state.position.trouble) return `Not pinging. ${state.position.trouble}`;
  if (outbox.pingTrouble) return `Not pinging. The server says: ${outbox.pingTrouble}`;
  return inbox.isLost ? "Offers cannot reach you just now. Trying again." : "";
}

function hintsOf() {
  return [
    start && "This car is pretended. It drives to its next stop, or to where you click the map.",
    kept.isOnDuty && isMuted() && "Tap anywhere to turn the sound on.",
    screen.maySleep && "This browser cannot keep the screen on. Pings stop when it locks.",
  ].map((hint) => hint && element("small", {}, hint));
}

function render() {
  const [next, ...later] = stopsAhead();
  const offers = standingOffers();
  const isResting = Date.now() - state.steppedAt < REST_MS;
  const isAnswered = (offer) => waitingActions().some(({ rideId }) => rideId === offer.rideId);
  const isIdle = !next && offers.length === 0;
  const car = pointOf(state.position.fix);
  setText(byId("headline"), kept.isOnDuty ? "On duty" : "Off duty");
  setText(byId("duty"), kept.isOnDuty ? "Go off duty" : "Go on duty");
  byId("duty").className = kept.isOnDuty ? "quiet" : "large";
  // Going off duty would give a ride back, or stop its meter.
  byId("duty").hidden = kept.isOnDuty && Boolean(next);
  byId("sign-out").hidden = kept.isOnDuty || kept.outbox.length > 0;
  setText(byId("notice"), troubleOf());
  show(
    byId("work"),
    offers.map((offer) => cards.offerCard(offer, isResting || isAnswered(offer))),
    next && cards.stopCard(next, isResting),
    cards.laterCard(later),
    isIdle && kept.isOnDuty && cards.waitingCard(state.queue, Boolean(car && kept.work) && !isResting),
    isIdle && lastEnded() && waitingActions().length === 0 && cards.receiptCard(lastEnded()),
  );
  show(
    byId("day"),
    cards.reservationsCard(kept.work?.reservations ?? []),
    state.totals && cards.earningsCard(state.totals),
    hintsOf(),
  );
  const places = [...(next ? [next, ...later] : offers)].map(pointOf);
  draw(
    car,
    places.map((point, index) => [String(index + 1), point]),
  );
}

function tick() {
  state.position = kept.isOnDuty ? source.read() : {};
  // Until the work is known, a ping's status could end a trip.
  if (state.position.fix && kept.work && Date.now() - state.pingedAt >= PING_MS) {
    state.pingedAt = Date.now();
    const isOnTrip = ridesInHand().some(({ status }) => status === "started");
    sendPing({ ...state.position.fix, ...kept.car, status: isOnTrip ? "ON_TRIP" : "AVAILABLE" });
  }
  keepAwake(kept.isOnDuty);
  render();
}

let hasDisplay = false;

async function load() {
  const driver = path("drivers", session.driverId);
  if (!hasDisplay) {
    const display = await get("display");
    useDisplay(display);
    keep({ clockOffsetMs: setting.clockOffsetMs });
    if (display.tiles) showTiles(map, display.tiles);
    hasDisplay = true;
  }
  for (const { reason } of await loadWork()) {
    tell(reason ? `Your ride is off: ${because(reason)}.` : "A ride is no longer yours.");
    chime();
  }
  state.refusal = null;
  const since = new Date(now()).setHours(0, 0, 0, 0);
  state.totals = (await get(`${driver}/earnings`, { since, limit: 1 })).totals;
  state.queue = await get(`${driver}/queue`);
  render();
}

function onMessage({ type }) {
  if (["offer", "assigned", "reserved"].includes(type)) chime();
  if (type !== "offer") loading.now();
}

function onVerdict({ action, rideId }, refusal) {
  if (["accept", "decline"].includes(action)) dropOffer(rideId);
  if (refusal && refusal.reason !== HARMLESS[action]) {
    tell(`That did not work: ${refusal.status === 409 ? because(refusal.reason) : refusal.message}.`);
  }
  loading.now();
}

async function navigate(rideId, address) {
  // A driver who has said `enroute` keeps the ride while the navigation app silences this page.
  if (ridesInHand().find((ride) => ride.rideId === rideId)?.status === "matched") {
    const patience = new Promise((resolve) => setTimeout(resolve, NAVIGATE_WITHIN_MS));
    await Promise.race([sendAction(rideId, "enroute"), patience]);
  }
  window.open(address, "_blank", "noreferrer");
}

function onPress(event) {
  const pressed = event.target.closest("[data-do]");
  if (!pressed) return;
  event.preventDefault();
  const { do: name, ride, stop } = pressed.dataset;
  if (name === "navigate") return navigate(ride, pressed.href);
  if (name in QUESTIONS && !window.confirm(QUESTIONS[name])) return;
  tell("");
  state.steppedAt = Date.now();
  setTimeout(render, REST_MS);
  if (name === "hail") sendHail(pointOf(state.position.fix));
  else sendAction(ride, name, stop ? { stopIndex: Number(stop) } : {});
}

function toggleDuty() {
  keep({ isOnDuty: !kept.isOnDuty });
  if (!kept.isOnDuty) {
    source.stop();
    sendPing({ status: "OFFLINE" });
  }
  tick();
}

function editCar(form) {
  const toList = (text) => text.match(/[^\s,]+/g) ?? undefined;
  for (const input of form.elements) input.value = String(kept.car[input.name] ?? "");
  form.onchange = () => {
    const { products, seats, attributes } = Object.fromEntries(new FormData(form));
    keep({
      car: { products: toList(products), seats: Number(seats) || undefined, attributes: toList(attributes) },
    });
  };
}

function drive() {
  setting.clockOffsetMs = kept.clockOffsetMs;
  show(byId("who"), id(session.driverId));
  byId("signed-out").hidden = true;
  byId("signed-in").hidden = false;
  byId("duty").onclick = toggleDuty;
  byId("sign-out").onclick = signOut;
  byId("work").onclick = onPress;
  editCar(byId("car"));
  changes.addEventListener("change", render);
  loading = poll(load, 5000, (refusal) => {
    state.refusal = refusal;
  });
  startSending(onVerdict);
  followInbox(onMessage);
  setInterval(tick, 1000);
  tick();
}

// Two tabs would each ping, and overwrite what the other has kept. So the newer tab takes over.
function yieldToNewerTabs() {
  const tabs = new BroadcastChannel("hexhail driver");
  tabs.postMessage("opened");
  tabs.onmessage = () => location.replace("about:blank");
}

if (session.driverId) {
  yieldToNewerTabs();
  drive();
}
