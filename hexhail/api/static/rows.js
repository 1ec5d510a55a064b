// Lists of rides.

import { link } from "./address.js";
import { addressOrPoint, button } from "./card-parts.js";
import { element, id } from "./dom.js";
import { driverName, riderName } from "./people.js";
import { dropoffOf, pickupOf } from "./route.js";
import { get } from "./server.js";
import { time } from "./units.js";
import { statusOf } from "./words.js";

export const note = (...text) => element("p", { class: "dim" }, text);

export const list = (rows, whenEmpty) =>
  rows.length ? element("ul", { class: "rows" }, rows) : note(whenEmpty);

// Each of `lines` goes on a line of its own, under the title.
export function row(kind, name, title, aside, ...lines) {
  const below = lines.map((line) => line && element("small", {}, line));
  const parts = [element("span", {}, title), element("b", {}, aside), below];
  return element("li", { "data-key": `${kind} ${name}` }, link(kind, name, parts));
}

export const withCity = (text, city) => (city ? `${text} · ${city}` : text);

const ROLES = { scheduled: "reserved for", requested: "offered to" };

export const withDriver = (ride) =>
  ride.driverId && [`, ${ROLES[ride.status] ?? "driver"} `, driverName(ride)];

// A ride's addresses and its note. An end that has no address is given as its point, if that is passed.
export function wayOf({ pickupAddress, dropoffAddress, note: text }, pickup = null, dropoff = null) {
  const from = addressOrPoint({ address: pickupAddress, point: pickup });
  const to = addressOrPoint({ address: dropoffAddress, point: dropoff });
  const way = from ? ["From ", from, to && [" to ", to]] : to && ["To ", to];
  return (way || text) && element("span", { class: "way" }, way, text && [way && " · ", "“", id(text), "”"]);
}

function rideRow(ride) {
  const { rideId, receivedAt, pickupAt, city } = ride;
  const state = [statusOf(ride), withDriver(ride), withCity("", city)];
  const way = wayOf(ride, pickupOf(ride), dropoffOf(ride));
  return row("ride", rideId, riderName(ride), time(pickupAt ?? receivedAt, city), state, way);
}

// One page of a route's rides at a time. Give `turn` the `data-do` of a click.
export class Pages {
  cursors = [];

  async load(route, query = {}) {
    const { results, next } = await get(route, { ...query, cursor: this.cursors.at(-1) });
    this.next = next;
    return [
      list(results.map(rideRow), "No rides."),
      element(
        "div",
        { class: "buttons" },
        this.cursors.length > 0 && button("newer", "Newer"),
        next && button("older", "Older"),
      ),
    ];
  }

  turn(way) {
    if (way === "newer") this.cursors.pop();
    if (way === "older" && this.next && this.next !== this.cursors.at(-1)) this.cursors.push(this.next);
  }
}
