// The fields of a form for a pickup, stops and a drop-off. Each is searched for, typed, or picked on the map.

import { byId, element, setText } from "./dom.js";
import { bringIntoView, highlight, map } from "./map.js";
import { listOfCredits, PlaceField } from "./place-field.js";
import { marksOf } from "./route.js";
import { setting } from "./setting.js";
import { place, toPoint } from "./units.js";

const quiet = (name, label, attributes) =>
  element("button", { type: "button", class: "quiet", "data-do": name, ...attributes }, label);

// For a dialog, which hides the map and takes only coordinates.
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

class Row {
  constructor(name, given, isRequired, near) {
    this.field = new PlaceField(name, given, isRequired, near);
    this.input = this.field.input;
    this.pick = quiet("pick", "On map");
    this.remove = name === "stop" && quiet("remove", "✕");
    const { label, popup } = this.field;
    this.row = element(
      "div",
      { class: "place" },
      element("div", { class: "pair" }, label, this.pick, this.remove),
      popup,
    );
  }

  get point() {
    return this.field.place?.point ?? null;
  }

  name(label, spoken) {
    setText(this.row.querySelector("span"), label);
    this.field.list.ariaLabel = `Places for ${spoken}`;
    this.pick.ariaLabel = `On map: ${spoken}`;
    if (this.remove) this.remove.ariaLabel = `Remove ${spoken}`;
  }
}

function middleOfMap() {
  const { lat, lng } = map.getCenter().wrap();
  return [lat, lng];
}

export class RouteFields {
  // A place is its `point` and any `address`.
  // With `reached`, the ride is booked already: its pickup and those stops stay as they are.
  constructor({ pickup, stops = [], dropoff, reached }, onChange) {
    Object.assign(this, { onChange, reached: reached ?? [], isBooked: Boolean(reached) });
    this.nearPickup = () => this.start.point ?? middleOfMap();
    this.start = new Row("pickup", pickup, true, middleOfMap);
    this.via = stops.map((stop) => new Row("stop", stop, true, this.nearPickup));
    this.end = new Row("dropoff", dropoff, false, this.nearPickup);
    this.add = quiet("add", "Add a stop");
    this.picking = this.start.point ? this.end : this.start;
    this.credit = element("p", { class: "credit" });
    const rows = [
      !reached && this.start.row,
      this.via.map(({ row }) => row),
      this.end.row,
      this.credit,
      this.add,
    ];
    this.element = element("div", { class: "route" }, rows);
    this.element.oninput = () => this.changed();
    this.element.addEventListener("found", ({ target }) => {
      this.moveOnFrom(this.rowOf(target));
      bringIntoView(this.rows.map(({ point }) => point).filter(Boolean));
    });
    this.element.onclick = (event) => {
      event.stopPropagation();
      this.press(event.target);
    };
  }

  get rows() {
    return [this.start, ...this.via, this.end];
  }

  rowOf(node) {
    return this.rows.find(({ row }) => row.contains(node));
  }

  // A stop that is not yet filled in is left out.
  get places() {
    const stops = this.via.map(({ field }) => field.place).filter(Boolean);
    return { pickup: this.start.field.place, stops, dropoff: this.end.field.place };
  }

  press(button) {
    const own = this.rowOf(button);
    if (button === this.add) {
      this.picking = new Row("stop", null, true, this.nearPickup);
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
    const { field, input } = this.picking;
    this.moveOnFrom(this.picking);
    if (byId("map").matches(":focus-visible")) input.focus();
    field.choose({ point });
  }

  // The next click on the map is for the drop-off, once the pickup is known.
  moveOnFrom(row) {
    if (row === this.picking && (row === this.start || !this.end.point)) this.picking = this.end;
    this.show();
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
    for (const each of this.rows) each.pick.ariaPressed = each === this.picking;
    setText(this.credit, listOfCredits(this.rows.map(({ field }) => field.chosen?.credit)));
    this.add.hidden = reached.length + via.length >= setting.maxStops;
    const stops = [...reached, ...via.map(({ point }) => point)];
    highlight(null, marksOf(start.point, stops, end.point, reached.length));
  }
}
