// The tabs beside the map: what needs attention, all rides, the latest matches, and zones.

import { chosen, keepChoice } from "./address.js";
import { byId, element, id, setText, show } from "./dom.js";
import { frame } from "./map.js";
import { money } from "./money.js";
import { driverName, riderName } from "./people.js";
import { poll } from "./polling.js";
import { list, note, Pages, row, wayOf, withCity, withDriver } from "./rows.js";
import { get } from "./server.js";
import { now, setting } from "./setting.js";
import { count, duration, time } from "./units.js";
import { because, failure, STATUSES } from "./words.js";

const TABS = ["attention", "rides", "matches", "zones", "legend"];
const AIMING_MS = 1500;
const POLICIES = { fifo: "Queue", no_pickup: "No pickups", nearest: "Nearest car" };
const ago = (at) => duration(now() - at);
const KINDS = {
  unanswered: ["Unanswered requests", ({ at }) => [ago(at), "Stored, but not yet taken up"]],
  searching: [
    "Long searches",
    ({ at, pickupAt, city }) => [
      ago(at),
      `Still without a car${pickupAt ? `, for ${time(pickupAt, city)}` : ""}`,
    ],
  ],
  late: ["Late pickups", (ride) => [`${ago(ride.at)} late`, ["Driver ", driverName(ride)]]],
  silent: ["Silent drivers", (ride) => [ride.at ? ago(ride.at) : "No ping", ["Driver ", driverName(ride)]]],
  unmatched: ["No car found, in the last hour", ({ at, reason }) => [`${ago(at)} ago`, because(reason)]],
  fares: [
    "Fares to check",
    ({ fareCents, currency, attention }) => [
      fareCents === null ? "No fare" : money(fareCents, currency),
      because(attention),
    ],
  ],
  upcoming: [
    "Pre-bookings in the next hour",
    (ride) => [
      time(ride.at, ride.city),
      [
        ride.at > now() ? `In ${duration(ride.at - now())}` : `Due ${ago(ride.at)} ago`,
        ride.status !== "scheduled" && `, ${STATUSES[ride.status].toLowerCase()}`,
        withDriver(ride),
      ],
    ],
  ],
};

let pages = new Pages();
let aimedAt = -Infinity;
let polls = [];

const city = () => byId("city").value || null;

// A list that moves under the pointer cannot be clicked.
function showUnlessAimedAt(parent, ...children) {
  if (performance.now() - aimedAt > AIMING_MS || !parent.matches(":hover")) show(parent, children);
}

function attentionRow(kind, ride) {
  const [aside, below] = KINDS[kind][1](ride);
  return row("ride", ride.rideId, riderName(ride), aside, [below, withCity("", ride.city)], wayOf(ride));
}

async function refreshAttention() {
  const found = await get("map/attention", { city: city() });
  const kinds = Object.keys(KINDS).filter((kind) => found[kind].count);
  setText(byId("pressing"), found.pressing ? count(found.pressing) : "");
  const sections = kinds.map((kind) => {
    const { count: all, hasMore, rides } = found[kind];
    const total = `${all > rides.length ? `${rides.length} of ` : ""}${count(all)}${hasMore ? "+" : ""}`;
    const heading = element("h2", {}, KINDS[kind][0], element("span", {}, total));
    return element("div", { "data-key": kind }, heading, list(rides.map((ride) => attentionRow(kind, ride))));
  });
  showUnlessAimedAt(byId("attention"), sections.length ? sections : note("Nothing needs attention."));
}

async function refreshRides() {
  if (byId("rides").hidden) return;
  showUnlessAimedAt(
    byId("ride-list"),
    await pages.load("rides", { city: city(), status: byId("status").value }),
  );
}

export function showMatches(matches) {
  if (byId("matches").hidden || byId("matches").querySelector(":focus-visible")) return;
  const rows = matches.map((match) => {
    const eta = match.etaS === null ? "" : `ETA ${duration(match.etaS * 1000)}`;
    return row("ride", match.rideId, id(match.riderId), eta, ["Driver ", driverName(match)], wayOf(match));
  });
  showUnlessAimedAt(byId("matches"), list(rows, "No match in the last five minutes."));
}

// As the address says, unless there is no such option.
function choose(name) {
  const isOffered = [...byId(name).options].some(({ value }) => value === chosen(name));
  byId(name).value = isOffered ? chosen(name) : "";
}

function showTab(tab) {
  for (const each of TABS) byId(`to-${each}`).ariaPressed = each === tab;
  // A wide screen always shows the legend, so its tab leaves the list as it is.
  byId("lists").parentElement.dataset.tab = tab;
  if (tab === "legend") return;
  for (const each of TABS.filter((name) => name !== "legend")) byId(each).hidden = each !== tab;
}

export function showPolicy() {
  const cities = setting.cities.map(({ name }) => new Option(name, name));
  show(byId("city"), new Option("All cities", ""), cities, new Option("Outside the cities", "other"));
  choose("city");
  byId("city").hidden = !cities.length;
  const zones = setting.zones.map(({ name, policy }) => row("zone", name, id(name), POLICIES[policy]));
  show(byId("zones"), list(zones, "No zones are set up."));
}

export function refreshLists() {
  aimedAt = -Infinity;
  for (const each of polls) each.now();
}

export function startLists(onTab) {
  const showFailure = (name) => (refusal) => show(byId(name), note(failure(refusal)));
  byId("status").append(...Object.entries(STATUSES).map(([status, words]) => new Option(words, status)));
  choose("status");
  byId("to-zones").after(element("button", { id: "to-legend", type: "button" }, "Legend"));
  showTab(TABS.includes(chosen("list")) ? chosen("list") : TABS[0]);
  polls = [
    poll(refreshAttention, 2000, showFailure("attention")),
    poll(refreshRides, 2000, showFailure("ride-list")),
  ];
  byId("lists").onpointermove = ({ pointerType }) => {
    if (pointerType === "mouse") aimedAt = performance.now();
  };
  for (const tab of TABS) {
    byId(`to-${tab}`).onclick = () => {
      showTab(tab);
      if (tab !== "legend") keepChoice("list", tab === TABS[0] ? "" : tab);
      refreshLists();
      onTab();
    };
  }
  byId("ride-list").onclick = ({ target }) => {
    pages.turn(target.dataset.do);
    refreshLists();
  };
  byId("status").onchange = () => {
    for (const name of ["city", "status"]) keepChoice(name, byId(name).value);
    pages = new Pages();
    refreshLists();
  };
  byId("city").onchange = () => {
    const middle = setting.cities.find(({ name }) => name === city())?.middle;
    if (middle)
      frame([
        [middle[0] - 0.05, middle[1]],
        [middle[0] + 0.05, middle[1]],
      ]);
    byId("status").onchange();
  };
}
