// A field for one place: a combobox that searches the loaded places, and also takes coordinates.

import { element, field, id, setText } from "./dom.js";
import { get, Refusal } from "./server.js";
import { distance, place, toPoint } from "./units.js";
import { failure } from "./words.js";

const PAUSE_MS = 120;
const LONGEST_TEXT = 200;
const OTHER_WAYS = "Click the map, or type a latitude and a longitude.";
let fieldsMade = 0;

const clipped = (text) => [...text].slice(0, LONGEST_TEXT).join("").trim();

// The name and the address, of which a place may lack either or both.
function linesOf({ name, address, otherNames }) {
  const title = name ?? (address ? null : otherNames?.[0]);
  const isRepeated = address === title || address?.startsWith(`${title},`);
  return [!isRepeated && title, address].filter(Boolean).map((line) => line.replace(/\s+/g, " "));
}

const creditOf = ({ metadata }) => (typeof metadata?.attribution === "string" ? metadata.attribution : null);

export const listOfCredits = (credits) => [...new Set(credits)].filter(Boolean).join(" · ");

function toPlace(match) {
  const address = clipped(linesOf(match).join(", ")) || null;
  return { point: [match.latitude, match.longitude], address, credit: creditOf(match) };
}

function option(match, optionId) {
  const [title = place([match.latitude, match.longitude]), address] = linesOf(match);
  const category = match.category?.replaceAll("_", " ");
  return element(
    "li",
    { id: optionId, role: "option", "aria-selected": "false" },
    element("span", {}, id(title)),
    element("small", { class: "kind" }, category && [id(category), " · "], distance(match.distanceM)),
    match.foundAs && element("small", { class: "street" }, "Also called ", id(match.foundAs)),
    address && element("small", { class: "street" }, id(address)),
  );
}

// The matches, and what to say below them.
async function search(text, [latitude, longitude]) {
  try {
    const near = { latitude, longitude };
    const { results } = await get("map/places/search", { q: clipped(text), ...near });
    if (results.length) return [results, listOfCredits(results.map(creditOf))];
    const { areLoaded } = await get("map/places", near);
    return [[], `${areLoaded ? "No place matches." : "No places are loaded for this area."} ${OTHER_WAYS}`];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [[], `${error.status === 503 ? "The search is not ready yet." : failure(error)} ${OTHER_WAYS}`];
  }
}

// Its input fires `input` at every change, and `found` too when a match is chosen.
export class PlaceField {
  matches = [];
  active = -1;
  searches = 0;

  // `near` gives the point around which to look first.
  constructor(name, given, isRequired, near) {
    this.near = near;
    this.list = element("ul", { id: `places-${++fieldsMade}`, role: "listbox", hidden: "" });
    this.status = element("p", { role: "status" });
    this.input = element("input", {
      name,
      role: "combobox",
      "aria-autocomplete": "list",
      "aria-expanded": "false",
      "aria-controls": this.list.id,
      placeholder: "Address, name or coordinates",
      autocomplete: "off",
      spellcheck: "false",
      required: isRequired && "",
    });
    this.label = field("", this.input);
    this.popup = element("div", { class: "matches" }, this.list, this.status);
    if (given?.point) this.set(given);

    this.input.oninput = () => this.typed();
    this.input.onkeydown = (event) => this.key(event);
    this.input.onblur = () => this.close();
    this.input.addEventListener("escape", (event) => {
      if (this.isOpen) event.preventDefault();
      this.close();
    });
    // The focus stays in the field.
    this.popup.onmousedown = (event) => event.preventDefault();
    this.list.onclick = ({ target }) => this.take([...this.list.children].indexOf(target.closest("li")));
  }

  // An address lasts only while the field shows it, so it is never sent with another point.
  // Coordinates are shown to five decimals, and a place that is left alone keeps its own.
  get place() {
    if (this.chosen) return { point: this.chosen.point, address: this.chosen.address ?? null };
    const point = toPoint(this.input.value);
    return point && { point, address: null };
  }

  get isOpen() {
    return this.matches.length > 0 || this.status.textContent !== "";
  }

  set(chosen) {
    this.input.value = chosen.address ?? place(chosen.point);
    this.chosen = { ...chosen, text: this.input.value };
  }

  choose(chosen) {
    this.set(chosen);
    this.input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  take(index) {
    if (!this.matches[index]) return;
    this.choose(toPlace(this.matches[index]));
    // Show the start of a long address.
    this.input.setSelectionRange(0, 0);
    this.input.scrollLeft = 0;
    this.input.dispatchEvent(new Event("found", { bubbles: true }));
  }

  typed() {
    const text = this.input.value;
    if (text !== this.chosen?.text) this.chosen = null;
    const isValid = this.place || !text.trim();
    this.input.setCustomValidity(
      isValid ? "" : "Choose a place from the list or on the map, or give its coordinates.",
    );
    // Whole numbers, as in "35 5", may also be the start of an address.
    if (this.chosen || !text.trim() || (this.place && text.includes("."))) this.close();
    else this.lookUp();
  }

  // Only the latest search may show its answer. Until it does, Enter takes no earlier match.
  lookUp() {
    const number = ++this.searches;
    this.activate(-1);
    setTimeout(async () => {
      if (number !== this.searches) return;
      const answer = await search(this.input.value, this.near());
      if (number !== this.searches) return;
      this.show(...answer);
      if (!this.place) this.activate(0);
      this.popup.scrollIntoView({ block: "nearest" });
      this.label.scrollIntoView({ block: "nearest" });
    }, PAUSE_MS);
  }

  close() {
    this.searches++;
    this.show([], "");
  }

  show(matches, words) {
    this.matches = matches;
    this.list.replaceChildren(...matches.map((match, index) => option(match, `${this.list.id}-${index}`)));
    this.list.hidden = !matches.length;
    this.input.ariaExpanded = matches.length > 0;
    setText(this.status, words);
    this.activate(-1);
  }

  activate(index) {
    const active = this.list.children[index];
    this.active = active ? index : -1;
    for (const each of this.list.children) each.ariaSelected = each === active;
    if (active) this.input.setAttribute("aria-activedescendant", active.id);
    else this.input.removeAttribute("aria-activedescendant");
  }

  key(event) {
    if (event.isComposing) return;
    const { length } = this.matches;
    if (event.key === "Enter" && this.active >= 0) this.take(this.active);
    else if (event.key === "ArrowDown" && !length && !this.place && this.input.value.trim()) this.lookUp();
    else if (["ArrowDown", "ArrowUp"].includes(event.key) && length) {
      const next = event.key === "ArrowDown" ? this.active + 1 : Math.max(this.active, 0) - 1 + length;
      this.activate(next % length);
      this.list.children[this.active].scrollIntoView({ block: "nearest" });
    } else return;
    event.preventDefault();
  }
}
