// The fields of a form for a pickup, stops and a drop-off. Each is typed, or picked on the map.

import { byId, element, field, setText } from "./dom.js";
import { highlight } from "./map.js";
import { marksOf } from "./route.js";
import { setting } from "./setting.js";
import { place, toPoint } from "./units.js";

const quiet = (name, label, attributes) =>
  element("button", { type: "button", class: "quiet", "data-do": name, ...attributes }, label);

export function placeInput(name, point, isRequired = false) {
  const input = element("input", {
    name,
    value: point && place(point),
    placeholder: "Latitude, longitude",
    autocomplete: "off",
    required: isRequired && "",
  });
  input.oninput = () =>
    input.setCustomValidity(
      toPoint(input.value) || !input.value.trim() ? "" : "Give a latitude and a longitude.",
    );
  return input;
}

class Place {
  constructor(name, point, isRequired) {
    this.given = point;
    this.input = placeInput(name, point, isRequired);
    this.pick = quiet("pick", "On map");
    this.remove = name === "stop" && quiet("remove", "✕");
    this.row = element("div", { class: "pair" }, field("", this.input), this.pick, this.remove);
  }

  // The field shows five decimals, so a place that is left alone keeps its own.
  get point() {
    return this.given && this.input.value === place(this.given) ? this.given : toPoint(this.input.value);
  }

  name(label, spoken) {
    setText(this.row.querySelector("span"), label);
    this.pick.ariaLabel = `On map: ${spoken}`;
    if (this.remove) this.remove.ariaLabel = `Remove ${spoken}`;
  }
}

export class RouteFields {
  // With `reached`, the ride is booked already: its pickup and those stops stay as they are.
  constructor({ pickup, stops = [], dropoff, reached }, onChange) {
    Object.assign(this, { onChange, reached: reached ?? [], isBooked: Boolean(reached) });
    this.start = new Place("pickup", pickup, true);
    this.via = stops.map((point) => new Place("stop", point, true));
    this.end = new Place("dropoff", dropoff);
    this.add = quiet("add", "Add a stop");
    this.picking = pickup ? this.end : this.start;
    const rows = [!reached && this.start.row, this.via.map(({ row }) => row), this.end.row, this.add];
    this.element = element("div", { class: "route" }, rows);
    this.element.oninput = () => this.changed();
    this.element.onclick = (event) => {
      event.stopPropagation();
      this.press(event.target);
    };
  }

  // A stop that is not yet filled in is left out.
  get points() {
    const stops = this.via.map(({ point }) => point).filter(Boolean);
    return { pickup: this.start.point, stops, dropoff: this.end.point };
  }

  press(button) {
    const own = [this.start, ...this.via, this.end].find(({ row }) => row.contains(button));
    if (button === this.add) {
      this.picking = new Place("stop", null, true);
      this.via.push(this.picking);
      this.end.row.before(this.picking.row);
      this.show();
      this.picking.input.focus();
    } else if (button === own?.pick) {
      this.picking = own;
      this.show();
      byId("map").focus();
    } else if (button === own?.remove) {
      this.via = this.via.filter((each) => each !== own);
      own.row.remove();
      if (this.picking === own) this.picking = this.end;
      this.changed();
      this.add.focus();
    }
  }

  choose(point) {
    const { input } = this.picking;
    input.value = place(point);
    input.setCustomValidity("");
    if (this.picking === this.start || !this.end.point) this.picking = this.end;
    if (byId("map").matches(":focus-visible")) input.focus();
    this.changed();
  }

  changed() {
    this.show();
    this.onChange?.();
  }

  show() {
    const { start, via, end, reached } = this;
    end.input.required = this.isBooked || via.length > 0;
    start.name("Pickup (A)", "the pickup");
    end.name(`Drop-off (B${end.input.required ? "" : ", optional"})`, "the drop-off");
    for (const [index, stop] of via.entries()) {
      const number = reached.length + index + 1;
      stop.name(`Stop ${number}`, `stop ${number}`);
    }
    for (const each of [start, ...via, end]) each.pick.ariaPressed = each === this.picking;
    this.add.hidden = reached.length + via.length >= setting.maxStops;
    const stops = [...reached, ...via.map(({ point }) => point)];
    highlight(null, marksOf(start.point, stops, end.point, reached.length));
  }
}
