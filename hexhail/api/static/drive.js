// The driver's page: duty, pings, and what each button does.

import { byId, element, id, setText, show } from "./dom.js";
import * as cards from "./drive-cards.js";
import { dropOffer, followInbox, inbox, standingOffers } from "./drive-inbox.js";
import { outbox, sendAction, sendHail, sendPing, startSending, waitingActions } from "./drive-outbox.js";
import { chime, isMuted, keepAwake, screen } from "./drive-phone.js";
import { gps, simulatedCar } from "./drive-position.js";
import { changes, keep, kept, session, signOut } from "./drive-session.js";
import { barOf, lossOf, refusalOf } from "./drive-words.js";
import { awaitingFare, ended, justEnded, loadWork, pointOf, ridesInHand, stopsAhead } from "./drive-work.js";
import { poll } from "./polling.js";
import { get, path } from "./server.js";
import { now, setting, useDisplay } from "./setting.js";
import { draw, map } from "./small-map.js";
import { showTiles } from "./tiles.js";
import { plural, toPoint } from "./units.js";

const PING_MS = 3000;
// So that a double tap, or a tap just as the plan changes, does not take another step than was meant.
const REST_MS = 700;
// A browser opens another app only soon after a tap.
const NAVIGATE_WITHIN_MS = 900;
// A ping's status can start or end a trip. So it waits until the server has been asked this recently.
const ASKED_WITHIN_MS = 20000;

const start = session.at && toPoint(session.at);
const source = start ? simulatedCar(start, map) : gps();
const state = {
  position: {},
  askedAt: 0,
  pingedAt: 0,
  lastStamp: 0,
  steppedAt: 0,
  stop: null,
  refusal: null,
  queue: null,
  totals: null,
  isNewsOfLoss: false,
};
let loading = null;

// Any news goes at the next tap or offer. News of a lost ride also goes when the next ride comes.
function tell(news, { isOfLoss = false } = {}) {
  state.isNewsOfLoss = isOfLoss;
  setText(byId("news"), news);
}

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
    start && "This car is simulated. It drives to its next stop, or to where you click the map.",
    kept.isOnDuty && isMuted() && "Tap anywhere to turn the sound on.",
    screen.maySleep && "This browser cannot keep the screen on. Pings stop when it locks.",
  ].map((hint) => hint && element("small", {}, hint));
}

function rest() {
  state.steppedAt = Date.now();
  setTimeout(render, REST_MS);
}

function render() {
  const [next, ...later] = stopsAhead();
  const stop = JSON.stringify([next?.rideId, next?.kind]);
  if (stop !== state.stop) rest();
  state.stop = stop;
  const offers = standingOffers();
  const isResting = Date.now() - state.steppedAt < REST_MS;
  const isAnswered = (offer) => waitingActions().some(({ rideId }) => rideId === offer.rideId);
  // The server may refuse a no-show, so its ride stays on the screen until the verdict.
  const awaitsNoShow = waitingActions().some(
    ({ action, rideId }) => action === "no_show" && rideId === next?.rideId,
  );
  const hasRide = ridesInHand().length > 0;
  const isIdle = !hasRide && offers.length === 0;
  // While a step waits, the last receipt would be taken for that of the ride in the phone.
  const toPay = waitingActions().length === 0 && (isIdle ? ended() : justEnded())[0];
  const car = pointOf(state.position.fix);
  const [unbilled, bar] = [awaitingFare(), barOf(kept.eligibility)];
  setText(byId("headline"), bar?.headline ?? (kept.isOnDuty ? "On duty" : "Off duty"));
  setText(byId("bar"), bar?.text ?? "");
  setText(byId("duty"), kept.isOnDuty ? "Go off duty" : "Go on duty");
  byId("duty").className = kept.isOnDuty ? "quiet" : "large";
  // Going off duty would give a ride back, or stop its meter.
  byId("duty").hidden = kept.isOnDuty && hasRide;
  byId("sign-out").hidden = kept.isOnDuty || kept.outbox.length > 0;
  setText(byId("notice"), troubleOf());
  show(
    byId("work"),
    offers.map((offer) => cards.offerCard(offer, isResting || isAnswered(offer))),
    next && cards.stopCard(next, isResting || awaitsNoShow),
    cards.laterCard(later, isResting),
    unbilled && cards.unbilledCard(unbilled, Boolean(outbox.blockedBy)),
    isIdle &&
      kept.isOnDuty &&
      !bar &&
      cards.waitingCard(state.queue, Boolean(car && kept.work) && !isResting),
    toPay && cards.receiptCard(toPay),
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

async function ping() {
  state.pingedAt = Date.now();
  // The page has just opened, or was hidden. With no connection, it goes by what it has kept.
  if (Date.now() - state.askedAt > ASKED_WITHIN_MS) await askForWork().catch(noteRefusal);
  if (!(kept.work && kept.isOnDuty && state.position.fix)) return;
  const isOnTrip = ridesInHand().some(({ status }) => status === "started");
  const { fix, takenAt, isStanding } = state.position;
  // A waiting car repeats its fix, so that searches find it. On a trip, the meter would charge repeats as a halt.
  const stamp = isStanding && !isOnTrip ? Date.now() : takenAt;
  if (stamp <= state.lastStamp) return;
  state.lastStamp = stamp;
  sendPing({ ...fix, ...kept.car, status: isOnTrip ? "ON_TRIP" : "AVAILABLE" }, Date.now() - stamp);
}

function tick() {
  state.position = kept.isOnDuty ? source.read() : {};
  if (state.position.fix && Date.now() - state.pingedAt >= PING_MS) ping();
  keepAwake(kept.isOnDuty);
  render();
}

function noteRefusal(refusal) {
  state.refusal = refusal;
}

let hasDisplay = false;

async function loadDisplay() {
  if (hasDisplay) return;
  const display = await get("display");
  useDisplay(display);
  keep({ clockOffsetMs: setting.clockOffsetMs });
  if (display.tiles && !hasDisplay) showTiles(map, display.tiles);
  hasDisplay = true;
}

// The display comes first, since it sets the clock that stamps the pings.
async function askForWork() {
  const { lost, hasNewRide } = await loadDisplay()
    .then(loadWork)
    .finally(() => {
      state.askedAt = Date.now();
    });
  state.refusal = null;
  if (hasNewRide && state.isNewsOfLoss) tell("");
  for (const ride of lost) {
    tell(lossOf(ride), { isOfLoss: true });
    chime();
  }
}

async function load() {
  const driver = path("drivers", session.driverId);
  await askForWork();
  keep({ eligibility: await get(`${driver}/eligibility`) });
  const since = new Date(now()).setHours(0, 0, 0, 0);
  state.totals = (await get(`${driver}/earnings`, { since, limit: 1 })).totals;
  state.queue = await get(`${driver}/queue`);
  render();
}

function onMessage({ type, reason }) {
  if (type === "withdrawn" && reason === "taken") tell("Another driver accepted first.", { isOfLoss: true });
  if (type === "offer") tell("");
  if (["offer", "assigned", "reserved"].includes(type)) chime();
  if (type !== "offer") loading.now();
}

function onVerdict({ action, rideId }, refusal) {
  if (["accept", "decline"].includes(action)) dropOffer(rideId);
  if (refusal) tell(refusalOf(action, refusal));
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
  const { do: name, ride, stop, question } = pressed.dataset;
  if (name === "navigate") return navigate(ride, pressed.href);
  if (question && !window.confirm(question)) return;
  tell("");
  rest();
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
  loading = poll(load, 5000, noteRefusal);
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
