// What a driver has earned today and yesterday, by the clocks of the driver's city.

import { facts } from "./card-parts.js";
import { element } from "./dom.js";
import { money } from "./money.js";
import { get, path } from "./server.js";
import { now } from "./setting.js";
import { fromWallTime, plural, toWallTime } from "./units.js";

// Some cities' clocks skip midnight when summer time begins.
function startOfDay(at, city) {
  const day = toWallTime(at, city).slice(0, 10);
  return fromWallTime(`${day}T00:00`, city) ?? fromWallTime(`${day}T01:00`, city);
}

// The total is the one that the driver's own page shows.
function totalLine({ currency, rides, fareCents, tipCents, tollsCents }) {
  const extras = Object.entries({ tips: tipCents, tolls: tollsCents })
    .filter(([, cents]) => cents)
    .map(([name, cents]) => `${money(cents, currency)} in ${name}`);
  const total = `${money(fareCents + tipCents + tollsCents, currency)} from ${plural(rides, "ride")}`;
  return element("p", {}, total, extras.length > 0 && `, with ${extras.join(" and ")}`);
}

export async function loadEarnings(driverId, city) {
  const midnight = startOfDay(now(), city);
  const days = [{ since: midnight }, { since: startOfDay(midnight - 1, city), until: midnight }];
  const [Today, Yesterday] = await Promise.all(
    days.map(async (day) => {
      const { totals } = await get(path("drivers", driverId, "earnings"), { ...day, limit: 1 });
      return totals.length ? totals.map(totalLine) : "Nothing";
    }),
  );
  return element(
    "div",
    { "data-key": "earnings" },
    element("h3", {}, "Earnings"),
    facts({ Today, Yesterday }),
  );
}
