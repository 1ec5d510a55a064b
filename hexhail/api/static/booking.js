// Booking for a caller.

import { pickupTime } from "./actions.js";
import { go, opened } from "./address.js";
import { confirm } from "./confirm.js";
import { byId, id, setText } from "./dom.js";
import { bringIntoView, highlight } from "./map.js";
import { money } from "./money.js";
import { openCard, openedCard, showVerdict } from "./panel.js";
import { get, newKey, Refusal, send } from "./server.js";
import { isReal, now } from "./setting.js";
import { duration, fullTime, place, plural, toPoint, toWallTime, zoneName } from "./units.js";
import { failure } from "./words.js";

const REAL = "This is a real ride: a real driver will be sent.";

function showRefusal(error) {
  if (!(error instanceof Refusal)) throw error;
  showVerdict(failure(error), false);
}

class Booking {
  kind = "Booking";
  form = byId("booking").content.firstElementChild.cloneNode(true);
  fields = this.form.elements;
  changes = 0;

  // `earlier` is an unmatched ride to book again. Its key is the same for every operator, so that happens once.
  constructor(pickup, dropoff, earlier) {
    const { fields, form } = this;
    this.name = earlier ? "Book again" : "New ride";
    this.earlier = earlier;
    this.key = earlier ? `again-${earlier.receivedAt}-${[...earlier.rideId].slice(-90).join("")}` : newKey();
    this.chosenProduct = earlier?.product;
    this.picking = pickup ? "dropoff" : "pickup";
    fields.rider.value = earlier?.riderId ?? "";
    fields.rider.readOnly = Boolean(earlier);
    fields.seats.value = earlier?.minSeats ?? "";
    fields.pickup.value = pickup ? place(pickup) : "";
    fields.dropoff.value = dropoff ? place(dropoff) : "";
    if (earlier?.pickupAt > now()) fields.time.value = toWallTime(earlier.pickupAt, earlier.city);
    form.oninput = ({ target }) => {
      if (target === fields.product) this.chosenProduct = target.value;
      if ([fields.pickup, fields.dropoff, fields.product, fields.time].includes(target)) this.update();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      this.review().catch(showRefusal);
    };
  }

  act(data) {
    this.picking = data.do;
    this.showPicking();
    byId("map").focus();
  }

  choose({ point }) {
    const input = this.fields[this.picking];
    input.value = place(point);
    this.picking = "dropoff";
    if (byId("map").matches(":focus-visible")) input.focus();
    this.update();
    return true;
  }

  showPicking() {
    for (const button of this.form.querySelectorAll("[data-do]"))
      button.ariaPressed = button.dataset.do === this.picking;
  }

  ends() {
    const [pickup, dropoff] = [this.fields.pickup, this.fields.dropoff].map((input) => {
      const point = toPoint(input.value);
      input.setCustomValidity(
        point || !input.value.trim() ? "" : "Give a latitude and a longitude, or pick it on the map.",
      );
      return point;
    });
    highlight(null, [
      ["A", pickup],
      ["B", dropoff],
    ]);
    return (
      pickup && {
        latitude: pickup[0],
        longitude: pickup[1],
        dropoffLatitude: dropoff?.[0],
        dropoffLongitude: dropoff?.[1],
      }
    );
  }

  pickupAt(city) {
    return this.fields.time.value ? pickupTime(this.fields.time.value, city) : null;
  }

  // Of several that overlap, the last counts.
  async update() {
    const [ends, change] = [this.ends(), ++this.changes];
    const say = (text) => change === this.changes && setText(this.fields.price, text);
    this.showPicking();
    say(ends ? "Asking for a price…" : "Click the map for the pickup, or type it.");
    if (!ends) return;
    try {
      const where = await get("map/pickup", ends);
      if (change !== this.changes) return;
      this.showProducts(where);
      const [product, pickupAt] = [this.fields.product.value, this.pickupAt(where.city)];
      if (!where.allowsPickups) say(`Pickups are not allowed in ${where.zone}.`);
      else
        say(
          product
            ? priceOf(await get("quote", { ...ends, product, pickupAt }), pickupAt)
            : "No car is in range. Choose a product to book all the same.",
        );
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      say(failure(error));
    }
  }

  // Only a product with a car in range is chosen unasked, and of two with as many, one that is not real.
  showProducts(where) {
    const [select, cars] = [this.fields.product, new Map(where.products)];
    const [first, inRange] = where.products.toSorted(
      ([a, carsOfA], [b, carsOfB]) => carsOfB - carsOfA || isReal(a) - isReal(b),
    )[0];
    if (this.chosenProduct && !cars.has(this.chosenProduct)) cars.set(this.chosenProduct, 0);
    select.replaceChildren(
      new Option("Choose…", ""),
      ...[...cars].map(
        ([product, number]) =>
          new Option(
            `${product} (${isReal(product) ? "real" : "test"}, ${plural(number, "car")} in range)`,
            product,
          ),
      ),
    );
    select.value = this.chosenProduct ?? (inRange ? first : "");
    setText(this.fields.real, select.value && isReal(select.value) ? REAL : "");
    setText(this.form.querySelector(".timezone"), ` in ${zoneName(where.city)}`);
  }

  // The price is asked again, since the one that is confirmed binds. With no matcher, it books without one.
  async review() {
    const { fields, earlier, key } = this;
    const [ends, product, { city }] = [
      this.ends(),
      fields.product.value,
      await get("map/pickup", this.ends()),
    ];
    const pickupAt = this.pickupAt(city);
    const quote = await get("quote", { ...ends, product, pickupAt }).catch(() => null);
    const { requires, excludedDriverIds, metadata } = earlier ?? {};
    const riderId = earlier?.riderId ?? (fields.rider.value.trim() || `caller-${key}`);
    const minSeats = Number(fields.seats.value) || null;
    const request = {
      ...ends,
      riderId,
      product,
      pickupAt,
      minSeats,
      requires,
      excludedDriverIds,
      metadata,
      requestId: key,
      quoteId: quote?.quoteId,
    };
    if (openedCard() !== this) return;
    confirm({
      title: "Book this ride?",
      text: [
        [
          "Rider ",
          id(riderId),
          " gets a car of ",
          id(product),
          pickupAt ? ` on ${fullTime(pickupAt, city)}. ` : " now. ",
        ],
        quote ? priceOf(quote, pickupAt) : "No price can be given just now.",
      ],
      warnings: isReal(product) ? [REAL] : [],
      button: "Book",
      run: () => book(request),
    });
  }
}

async function book(request) {
  try {
    const ride = await send("POST", "rides", request);
    go("ride", ride.rideId);
    return ride.status === "unmatched" ? "The dispatcher could not take the ride: see why below." : "Booked.";
  } catch (error) {
    if (error.reason !== "different_request") throw error;
    go("rider", request.riderId);
    throw new Refusal(422, { detail: "this ride is already booked, and is listed below" });
  }
}

function priceOf({ quotedFareCents, currency, surge, etaS }, pickupAt) {
  const price =
    quotedFareCents === null ? "The price needs a drop-off" : `Price ${money(quotedFareCents, currency)}`;
  const wait =
    etaS === null ? " No free car is in range just now." : ` A car is ${duration(etaS * 1000)} away.`;
  return `${price}${surge > 1 ? `, with surge ${surge}×` : ""}.${pickupAt ? "" : wait}`;
}

export function openBooking(pickup, dropoff, earlier) {
  const booking = new Booking(pickup, dropoff, earlier);
  if (opened()) go();
  openCard(booking);
  if (pickup) bringIntoView([pickup]);
  booking.update();
}
