// Lists of rides.

import { link } from "./address.js";
import { button } from "./card-parts.js";
import { element } from "./dom.js";
import { driverName, riderName } from "./people.js";
import { get } from "./server.js";
import { time } from "./units.js";
import { statusOf } from "./words.js";

export const note = (...text) => element("p", { class: "dim" }, text);

export const list = (rows, whenEmpty) =>
  rows.length ? element("ul", { class: "rows" }, rows) : note(whenEmpty);

export function row(kind, name, title, aside, below) {
  const parts = [element("span", {}, title), element("b", {}, aside), below && element("small", {}, below)];
  return element("li", { "data-key": `${kind} ${name}` }, link(kind, name, parts));
}

export const withCity = (text, city) => (city ? `${text} · ${city}` : text);

function rideRow(ride) {
  const { rideId, status, driverId, receivedAt, pickupAt, city } = ride;
  const reserved = status === "scheduled" && driverId && [", reserved for ", driverName(ride)];
  return row("ride", rideId, riderName(ride), time(pickupAt ?? receivedAt, city), [
    statusOf(ride),
    reserved,
    withCity("", city),
  ]);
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
