// The tabs beside the map: what needs attention, all rides, the latest matches, and zones.

import { byId, element, id, setText, show } from "./dom.js";
import { frame } from "./map.js";
import { money } from "./money.js";
import { driverName, riderName } from "./people.js";
import { poll } from "./polling.js";
import { list, note, Pages, row, withCity } from "./rows.js";
import { get } from "./server.js";
import { now, setting } from "./setting.js";
import { count, duration, time } from "./units.js";
import { because, failure, STATUSES } from "./words.js";

const TABS = ["attention", "rides", "matches", "zones"];
const AIMING_MS = 1500;
const POLICIES = { fifo: "Queue", no_pickup: "No pickups", nearest: "Nearest car" };
const ago = (at) => duration(now() - at);
const KINDS = {
  searching: ["Long searches", ({ at }) => [ago(at), "Still without a car"]],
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
      [`In ${duration(ride.at - now())}`, ride.driverId && [", reserved for ", driverName(ride)]],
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
  return row("ride", ride.rideId, riderName(ride), aside, [below, withCity("", ride.city)]);
}

async function refreshAttention() {
  const found = await get("map/attention", { city: city() });
  const kinds = Object.keys(KINDS).filter((kind) => found[kind].count);
  const pressing = kinds.reduce((sum, kind) => sum + (kind === "upcoming" ? 0 : found[kind].count), 0);
  setText(byId("pressing"), pressing ? count(pressing) : "");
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
  const rows = matches.map(({ rideId, riderId, etaS, ...driver }) =>
    row("ride", rideId, id(riderId), etaS === null ? "" : duration(etaS * 1000), [
      "Driver ",
      driverName(driver),
    ]),
  );
  showUnlessAimedAt(byId("matches"), list(rows, "No match in the last five minutes."));
}

export function showPolicy() {
  const cities = setting.cities.map(({ name }) => new Option(name, name));
  show(byId("city"), new Option("All cities", ""), cities, new Option("Outside the cities", "other"));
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
  polls = [
    poll(refreshAttention, 2000, showFailure("attention")),
    poll(refreshRides, 2000, showFailure("ride-list")),
  ];
  byId("status").append(...Object.entries(STATUSES).map(([status, words]) => new Option(words, status)));
  byId("lists").onpointermove = ({ pointerType }) => {
    if (pointerType === "mouse") aimedAt = performance.now();
  };
  for (const tab of TABS) {
    byId(`to-${tab}`).onclick = () => {
      for (const each of TABS) {
        byId(each).hidden = each !== tab;
        byId(`to-${each}`).ariaPressed = each === tab;
      }
      refreshLists();
      onTab();
    };
  }
  byId("ride-list").onclick = ({ target }) => {
    pages.turn(target.dataset.do);
    refreshLists();
  };
  byId("status").onchange = () => {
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
