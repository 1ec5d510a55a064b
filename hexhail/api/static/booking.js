// Booking for a caller.

import { pickupTime } from "./actions.js";
import { go, opened } from "./address.js";
import { confirm } from "./confirm.js";
import { byId, id, setText } from "./dom.js";
import { bringIntoView } from "./map.js";
import { money } from "./money.js";
import { openCard, openedCard, showVerdict } from "./panel.js";
import { dropoffOf, stopsOf, toStops } from "./route.js";
import { RouteFields } from "./route-fields.js";
import { get, newKey, Refusal, send } from "./server.js";
import { isReal, now } from "./setting.js";
import { duration, fullTime, plural, toWallTime, zoneName } from "./units.js";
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
  constructor(pickup, earlier) {
    const { fields, form } = this;
    this.name = earlier ? "Book again" : "New ride";
    this.earlier = earlier;
    this.key = earlier ? `again-${earlier.receivedAt}-${[...earlier.rideId].slice(-90).join("")}` : newKey();
    this.chosenProduct = earlier?.product;
    const onward = earlier && { stops: stopsOf(earlier), dropoff: dropoffOf(earlier) };
    this.route = new RouteFields({ pickup, ...onward }, () => this.update());
    form.querySelector(".route").replaceWith(this.route.element);
    fields.rider.value = earlier?.riderId ?? "";
    fields.rider.readOnly = Boolean(earlier);
    fields.seats.value = earlier?.minSeats ?? earlier?.passengers ?? "";
    fields.shared.checked = Boolean(earlier?.shared);
    fields.lead.value = Number.isFinite(earlier?.leadS) ? earlier.leadS / 60 : "";
    if (earlier?.pickupAt > now()) fields.time.value = toWallTime(earlier.pickupAt, earlier.city);
    form.oninput = ({ target }) => {
      if (target === fields.product) this.chosenProduct = target.value;
      if ([fields.product, fields.time, fields.shared].includes(target)) this.update();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      this.review().catch(showRefusal);
    };
  }

  choose({ point }) {
    this.route.choose(point);
    return true;
  }

  ends() {
    const { pickup, dropoff } = this.route.points;
    return (
      pickup && {
        latitude: pickup[0],
        longitude: pickup[1],
        dropoffLatitude: dropoff?.[0],
        dropoffLongitude: dropoff?.[1],
      }
    );
  }

  quote(ends, product, pickupAt) {
    const stops = ends.dropoffLatitude === undefined ? "" : this.route.points.stops.join(";");
    return get("quote", {
      ...ends,
      product,
      pickupAt,
      stops: stops || null,
      shared: this.fields.shared.checked || null,
    });
  }

  pickupAt(city) {
    return this.fields.time.value ? pickupTime(this.fields.time.value, city) : null;
  }

  // Of several that overlap, the last counts.
  async update() {
    const [ends, change] = [this.ends(), ++this.changes];
    const say = (text) => change === this.changes && setText(this.fields.price, text);
    this.fields.lead.disabled = this.fields.lead.closest("label").hidden = !this.fields.time.value;
    say(ends ? "Asking for a price…" : "Click the map for the pickup, or type it.");
    if (!ends) return;
    try {
      const where = await get("map/pickup", ends);
      if (change !== this.changes) return;
      this.showProducts(where);
      const [product, pickupAt] = [this.fields.product.value, this.pickupAt(where.city)];
      this.fields.lead.placeholder = where.leadS / 60;
      this.fields.review.disabled = where.isInShadow;
      if (where.isInShadow) say("Hexhail runs in shadow there, and takes no bookings.");
      else if (!where.allowsPickups) say(`Pickups are not allowed in ${where.zone}.`);
      else
        say(
          product
            ? priceOf(await this.quote(ends, product, pickupAt), pickupAt)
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
    const { stops } = this.route.points;
    const [ends, product, { city }] = [
      this.ends(),
      fields.product.value,
      await get("map/pickup", this.ends()),
    ];
    const pickupAt = this.pickupAt(city);
    const quote = await this.quote(ends, product, pickupAt).catch(() => null);
    const { requires, excludedDriverIds, metadata } = earlier ?? {};
    const riderId = earlier?.riderId ?? (fields.rider.value.trim() || `caller-${key}`);
    const minSeats = Number(fields.seats.value) || null;
    const leadS = pickupAt && fields.lead.value ? Math.round(fields.lead.value * 60) : null;
    const request = {
      ...ends,
      stops: stops.length ? toStops(stops) : null,
      leadS,
      riderId,
      product,
      pickupAt,
      minSeats,
      ...(fields.shared.checked && { shared: true, passengers: minSeats }),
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
        stops.length > 0 && `It has ${plural(stops.length, "stop")} on the way. `,
        request.shared && "Others may share the car. ",
        leadS !== null && `The search begins ${duration(leadS * 1000)} before. `,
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

export function openBooking(pickup, earlier) {
  const booking = new Booking(pickup, earlier);
  if (opened()) go();
  openCard(booking);
  if (pickup) bringIntoView([pickup]);
  booking.route.changed();
}
