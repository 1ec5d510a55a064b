// The page's address: `?ride=ID` and the like say what is open, `city`, `list` and `status` what is listed,
// and `#zoom/lat/lon` the view.

import { element, id } from "./dom.js";

const KINDS = ["ride", "rider", "driver", "zone", "find"];
const choices = new Map(
  [...new URLSearchParams(location.search)].filter(([name]) => ["city", "list", "status"].includes(name)),
);

function addressOf(kind, name) {
  const query = String(new URLSearchParams([...(kind ? [[kind, name]] : []), ...choices]));
  return query && `?${query}`;
}

function writeAddress(method, kind, name) {
  history[method](null, "", location.pathname + addressOf(kind, name) + location.hash);
}

export const chosen = (name) => choices.get(name) ?? "";

export function keepChoice(name, value) {
  if (value) choices.set(name, value);
  else choices.delete(name);
  writeAddress("replaceState", opened()?.kind, opened()?.name);
}

export const link = (kind, name, ...children) =>
  element("a", { href: addressOf(kind, name) }, children.length ? children : id(name));

export function opened() {
  const query = new URLSearchParams(location.search);
  const kind = KINDS.find((each) => query.get(each));
  return kind ? { kind, name: query.get(kind) } : null;
}

// With no kind, closes what is open.
export function go(kind, name, { replace = false } = {}) {
  writeAddress(replace ? "replaceState" : "pushState", kind, name);
  announce({ isReturn: false });
}

let announced = JSON.stringify(opened());

function announce(detail) {
  announced = JSON.stringify(opened());
  dispatchEvent(new CustomEvent("go", { detail }));
}

addEventListener("popstate", () => {
  // Back and Forward change what is open, but not what is listed.
  writeAddress("replaceState", opened()?.kind, opened()?.name);
  // A new view in the address fires this too, and must leave a booking form open.
  if (announced !== JSON.stringify(opened())) announce({ isReturn: true });
});

export function view() {
  const [zoom, ...centre] = location.hash.slice(1).split("/").map(Number);
  return centre.length === 2 && [zoom, ...centre].every(Number.isFinite) ? { zoom, centre } : null;
}

export function keepView(zoom, { lat, lng }) {
  history.replaceState(null, "", `#${zoom}/${lat.toFixed(5)}/${lng.toFixed(5)}`);
}
