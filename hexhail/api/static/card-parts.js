// What the cards have in common.

import { element, id } from "./dom.js";
import { place } from "./units.js";

export function button(name, label, attributes = {}) {
  return element("button", { class: "quiet", "data-do": name, "data-key": name, ...attributes }, label);
}

export const addressOrPoint = ({ address, point }) => (address ? id(address) : point && place(point));

// Those with no value are left out.
export function facts(byName) {
  return element(
    "dl",
    { class: "facts" },
    Object.entries(byName).map(
      ([name, value]) =>
        value && element("div", { "data-key": name }, element("dt", {}, name), element("dd", {}, value)),
    ),
  );
}
