// Signs the operator in, and starts the page's parts.

import { go, opened, view } from "./address.js";
import { openBooking } from "./booking.js";
import { CARDS } from "./cards.js";
import { byId, setText } from "./dom.js";
import { hasDraft, leaveDraft } from "./drafts.js";
import { showCounts, showRates } from "./figures.js";
import { showMatches, showPolicy, startLists } from "./lists.js";
import { frame, frameAtFirst, ground, map, traffic } from "./map.js";
import { closeCard, openCard, openedCard } from "./panel.js";
import { poll } from "./polling.js";
import { get, hasToken, signIn, signOut, whySignedOut } from "./server.js";
import { setting } from "./setting.js";
import { failed, heard, showShadow, watchStatus } from "./status.js";
import { showTiles } from "./tiles.js";
import { failure } from "./words.js";

const LONGEST_TIMER_MS = 2 ** 31 - 1;
let home = null;

async function loadSetting() {
  Object.assign(setting, await get("map/setting"));
  ground.showZones(setting.zones);
  showPolicy();
  showShadow();
}

async function refresh() {
  const [bounds, askedAt] = [map.getBounds().pad(0.1), performance.now()];
  const snapshot = await get("map/snapshot", {
    south: bounds.getSouth(),
    west: bounds.getWest(),
    north: bounds.getNorth(),
    east: bounds.getEast(),
  });
  setting.clockOffsetMs = snapshot.now - Date.now();
  heard(snapshot, askedAt);
  home = snapshot.home;
  if (home && !snapshot.isLoading) frameAtFirst(home);
  ground.show(snapshot);
  traffic.show(snapshot);
  showRates(snapshot.rates);
  showMatches(snapshot.matches);
  if (snapshot.policyAt !== setting.policyAt) await loadSetting();
}

// A card moves the map when it is first shown. One that the operator returns to keeps the address's view.
function openFromAddress({ isReturn }) {
  const wanted = opened();
  if (!wanted) return closeCard();
  openCard(Object.assign(CARDS[wanted.kind](wanted.name), { wasShown: isReturn && Boolean(view()) }));
}

const goAsking = (kind, name) => leaveDraft(() => go(kind, name));

// In a draft, a field that uses the key itself, to close its list, cancels the event `escape`.
function closeOnEscape(event) {
  if (!hasDraft()) return go();
  event.stopPropagation();
  if (event.isComposing) return;
  event.preventDefault();
  if (event.target.dispatchEvent(new Event("escape", { cancelable: true }))) goAsking();
}

function followLink(event) {
  const anchor = event.target.closest?.('a[href^="?"]');
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goAsking(...[...new URLSearchParams(anchor.search)][0]);
}

function listen() {
  document.addEventListener("click", followLink);
  addEventListener("go", ({ detail }) => openFromAddress(detail));
  addEventListener(
    "keydown",
    (event) => {
      if (byId("confirm").open) return;
      if (event.key === "Escape" && openedCard()) closeOnEscape(event);
      if (event.key === "/" && !event.target.matches("input, select, textarea")) {
        event.preventDefault();
        byId("sought").select();
      }
    },
    { capture: true },
  );
  map.on("choose", (chosen) => {
    const { point, found } = chosen;
    if (openedCard()?.choose?.(chosen)) return;
    if (found) go(...(found.ride ? ["ride", found.ride] : ["driver", found.id]));
    else if (!setting.isInShadow) openBooking(point);
  });
  byId("find").onsubmit = (event) => {
    event.preventDefault();
    if (byId("sought").value.trim()) goAsking("find", byId("sought").value);
  };
  byId("book").onclick = () => openBooking();
  byId("home").onclick = () => home && frame(home);
  byId("close").onclick = () => goAsking();
  byId("sign-out").onclick = () => {
    history.replaceState(null, "", location.pathname);
    signOut("You have signed out.");
  };
}

function start() {
  byId("login").hidden = true;
  document.body.classList.add("signed-in");
  byId("sign-out").hidden = !setting.hasKey;
  map.invalidateSize();
  if (setting.tiles) showTiles(map, setting.tiles);
  watchStatus();
  const polling = poll(refresh, 1000, (refusal) =>
    refusal.status === 401 ? signOut(failure(refusal)) : failed(refusal),
  );
  // Also while the tab is hidden, or the server is away.
  if (setting.expiresInMs < LONGEST_TIMER_MS)
    setTimeout(signOut, setting.expiresInMs, "Your token has expired.");
  map.on("moveend", polling.now);
  for (const layer of [ground, traffic]) layer.on("count", showCounts);
  startLists(polling.now);
  listen();
  openFromAddress({ isReturn: true });
}

function askForToken(refusal) {
  if (![401, 403].includes(refusal.status)) return failed(refusal);
  connecting.stop();
  const why = refusal.status === 403 ? "That token is not an operator's." : failure(refusal);
  setText(byId("state"), "Signed out");
  setText(byId("notice"), hasToken() ? why : (whySignedOut() ?? ""));
  byId("login").hidden = false;
  byId("token").focus();
}

function connect() {
  return poll(
    async () => {
      await loadSetting();
      connecting.stop();
      if (!document.body.classList.contains("signed-in")) start();
    },
    1000,
    askForToken,
  );
}

let connecting = connect();
byId("login").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("token").value);
  byId("token").value = "";
  connecting.stop();
  connecting = connect();
};
