// The card for each kind of address. Those of riders and zones are only lists.

import { element } from "./dom.js";
import { driverCard } from "./driver.js";
import { findCard } from "./find.js";
import { bringIntoView } from "./map.js";
import { driverName } from "./people.js";
import { rideCard } from "./ride.js";
import { list, note, Pages, row } from "./rows.js";
import { get, path } from "./server.js";
import { now, setting } from "./setting.js";
import { duration, plural } from "./units.js";

const MOST_OF_A_QUEUE = 500;
const NO_QUEUE = {
  no_pickup: "No pickups are allowed here.",
  nearest: "It has no queue: the nearest car gets a ride.",
};

function riderCard(name) {
  const pages = new Pages();
  return {
    kind: "Rider",
    name,
    load: async () => ({ content: await pages.load(path("riders", name, "rides")) }),
    act: (data) => pages.turn(data.do),
  };
}

function zoneCard(name) {
  async function load() {
    const { results } = await get("map/queue", { zone: name });
    const zone = setting.zones.find((each) => each.name === name);
    const rows = results
      .slice(0, MOST_OF_A_QUEUE)
      .map((car) =>
        row("driver", car.driverId, [`${car.position}. `, driverName(car)], duration(now() - car.since)),
      );
    const queue = [
      element("p", { class: "status" }, `${plural(results.length, "car")} in the queue`),
      list(rows, ""),
    ];
    const corners = () => zone.shapes.flat(3).map(([longitude, latitude]) => [latitude, longitude]);
    return {
      content: zone?.policy in NO_QUEUE ? note(NO_QUEUE[zone.policy]) : queue,
      onMap: (isFirst) => isFirst && zone && bringIntoView(corners()),
    };
  }
  return { kind: "Zone", name, load };
}

export const CARDS = { ride: rideCard, driver: driverCard, rider: riderCard, zone: zoneCard, find: findCard };
