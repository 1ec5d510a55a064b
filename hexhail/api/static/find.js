// The card of a search. It leads straight on if just one thing has the id or the phone number.

import { go } from "./address.js";
import { button } from "./card-parts.js";
import { confirm } from "./confirm.js";
import { element, id } from "./dom.js";
import { askToAdd } from "./driver-actions.js";
import { driverName } from "./people.js";
import { list, note, row } from "./rows.js";
import { get } from "./server.js";
import { setting } from "./setting.js";

const isShortNumber = (text) => /^[\s+()./-]*(\d[\s()./-]*){1,5}$/.test(text);

// An id that was pasted may have spaces around it, and an id may have them too.
// A phone number finds the rider however it was written.
async function withId(typed) {
  const found = [];
  for (const name of new Set([typed, typed.trim()])) {
    found.push(...(await get("map/find", { id: name })).map((kind) => [kind, name]));
  }
  for (const name of await get("map/riders", { number: typed })) {
    if (!found.some((each) => each[0] === "rider" && each[1] === name)) found.push(["rider", name]);
  }
  return found;
}

export function findCard(typed) {
  const newId = typed.trim();
  let named = null;

  async function load() {
    const found = await withId(typed);
    // Asked for once, because it reads every profile.
    named ??= await get("map/drivers", { text: typed });
    const driverIds = found.filter(([kind]) => kind === "driver").map(([, name]) => name);
    const rows = [
      ...found.map(([kind, name]) => row(kind, name, id(name), kind)),
      ...named
        .filter(({ driverId }) => !driverIds.includes(driverId))
        .map((driver) => row("driver", driver.driverId, driverName(driver), "driver")),
    ];
    const mayAdd = newId && !driverIds.length && !setting.isInShadow;
    return {
      content: [
        list(rows, "Nothing has this id, phone number, name or plate."),
        isShortNumber(typed) && note("To find a caller, type at least the last six digits of their number."),
        mayAdd &&
          element("div", {}, button("add", ["Add ", id(newId), " as a driver"], { class: "quiet long" })),
      ],
      onMap: () => found.length === 1 && rows.length === 1 && go(...found[0], { replace: true }),
    };
  }
  return { kind: "Search", name: typed, load, act: () => confirm(askToAdd(newId)) };
}
