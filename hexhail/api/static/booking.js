// Booking for a caller.

import { pickupTime } from "./actions.js";
import { go, opened } from "./address.js";
import {
  detailsOf,
  doubtsOf,
  obstacleAt,
  priceOf,
  REAL,
  rivalsOf,
  seatsOf,
  summaryOf,
} from "./booking-words.js";
import { confirm, unlessChanged } from "./confirm.js";
import { byId, element, setText, show } from "./dom.js";
import { keepDraft, leaveDraft } from "./drafts.js";
import { bringIntoView } from "./map.js";
import { openCard, openedCard, showVerdict } from "./panel.js";
import { dropoffOf, stopsOf, toStops } from "./route.js";
import { RouteFields } from "./route-fields.js";
import { get, newKey, Refusal, send } from "./server.js";
import { isReal, now } from "./setting.js";
import { placeName } from "./trip.js";
import { plural, toWallTime, zoneName } from "./units.js";
import { failure } from "./words.js";

function showRefusal(error) {
  if (!(error instanceof Refusal)) throw error;
  showVerdict(failure(error), false);
}

const endsOf = ({ pickup, dropoff }) => ({
  latitude: pickup.point[0],
  longitude: pickup.point[1],
  dropoffLatitude: dropoff?.point[0],
  dropoffLongitude: dropoff?.point[1],
});

// With no matcher there is no quote, and the ride is booked without one.
function quoteOf(places, { product, pickupAt, shared }, passengers) {
  const stops = places.dropoff && places.stops.map(({ point }) => point).join(";");
  const query = { ...endsOf(places), product, pickupAt, shared, stops: stops || null, passengers };
  return get("quote", query).catch((error) => {
    if (!error.isUncertain) throw error;
    return null;
  });
}

const countIn = (input) => (!input.disabled && input.validity.valid && Number(input.value)) || null;

class Booking {
  kind = "Booking";
  form = byId("booking").content.firstElementChild.cloneNode(true);
  fields = this.form.elements;
  changes = 0;

  // `earlier` is an unmatched ride to book again. Its key is the same for every operator, so that happens once.
  constructor(point, earlier) {
    const { fields, form } = this;
    this.name = earlier ? "Book again" : "New ride";
    this.earlier = earlier;
    this.key = earlier ? `again-${earlier.receivedAt}-${[...earlier.rideId].slice(-90).join("")}` : newKey();
    this.chosenProduct = earlier?.product;
    const pickup = { point, address: earlier?.pickupAddress };
    const onward = earlier && {
      stops: stopsOf(earlier).map((point) => ({ point })),
      dropoff: { point: dropoffOf(earlier), address: earlier.dropoffAddress },
    };
    this.route = new RouteFields({ pickup, ...onward }, () => this.update());
    form.querySelector(".route").replaceWith(this.route.element);
    fields.rider.value = earlier?.riderId ?? "";
    fields.rider.readOnly = Boolean(earlier);
    fields.note.value = earlier?.note ?? "";
    fields.seats.value = (earlier && (earlier.shared ? earlier.minSeats : seatsOf(earlier))) || "";
    fields.party.value = earlier?.passengers ?? (earlier?.shared ? 1 : "");
    fields.shared.checked = Boolean(earlier?.shared);
    fields.lead.value = Number.isFinite(earlier?.leadS) ? earlier.leadS / 60 : "";
    if (earlier?.pickupAt > now()) fields.time.value = toWallTime(earlier.pickupAt, earlier.city);
    form.oninput = ({ target }) => {
      if (target === fields.product) this.chosenProduct = target.value;
      if (["product", "time", "lead", "seats", "shared", "party"].includes(target.name)) this.update();
    };
    fields.rider.onchange = () => this.update();
    form.onsubmit = (event) => {
      event.preventDefault();
      this.review().catch(showRefusal);
    };
    keepDraft(form);
  }

  choose({ point }) {
    this.route.choose(point);
    return true;
  }

  get seats() {
    return seatsOf({ minSeats: countIn(this.fields.seats), passengers: countIn(this.fields.party) });
  }

  // The pickup's rules and cars.
  where(places) {
    return get("map/pickup", { ...endsOf(places), seats: this.seats, earlierRideId: this.earlier?.rideId });
  }

  request(places, city) {
    const { fields, earlier, key } = this;
    const pickupAt = fields.time.value ? pickupTime(fields.time.value, city) : null;
    const { requires, excludedDriverIds, metadata } = earlier ?? {};
    return {
      ...endsOf(places),
      pickupAddress: places.pickup.address,
      dropoffAddress: places.dropoff?.address,
      stops: places.stops.length ? toStops(places.stops.map(({ point }) => point)) : null,
      note: fields.note.value.trim() || null,
      riderId: earlier?.riderId ?? (fields.rider.value.trim() || `caller-${key}`),
      product: fields.product.value,
      pickupAt,
      leadS: pickupAt && fields.lead.value ? Math.round(fields.lead.value * 60) : null,
      minSeats: countIn(fields.seats),
      ...(fields.shared.checked && { shared: true, passengers: countIn(fields.party) }),
      requires,
      excludedDriverIds,
      metadata,
      requestId: key,
    };
  }

  async rivals(request) {
    return rivalsOf(await get("map/bookings", { riderId: request.riderId }), request, this.earlier);
  }

  async plan(places, where) {
    const request = this.request(places, where.city);
    const [quote, rivals] = await Promise.all([
      request.product && quoteOf(places, request, this.seats),
      this.rivals(request),
    ]);
    return { places, where, request, quote, rivals };
  }

  // Of several that overlap, the last counts.
  async update() {
    const [{ fields }, { places }, change] = [this, this.route, ++this.changes];
    const say = (text, doubts = []) => {
      if (change !== this.changes) return;
      setText(fields.price, text);
      show(
        fields.doubts,
        doubts.map((each) => element("span", { class: "warning" }, each)),
      );
    };
    fields.lead.disabled = fields.lead.closest("label").hidden = !fields.time.value;
    fields.party.disabled = fields.party.closest("label").hidden = !fields.shared.checked;
    // What is shown stays until the answer comes, so that the button does not move under the pointer.
    fields.price.ariaBusy = Boolean(places.pickup);
    if (!places.pickup) return say("Type the pickup, or click it on the map.");
    try {
      const where = await this.where(places);
      if (change !== this.changes) return;
      const obstacle = obstacleAt(where);
      this.showProducts(where);
      fields.lead.placeholder = where.leadS / 60;
      fields.review.disabled = Boolean(obstacle);
      setText(fields.real, !obstacle && fields.product.value && isReal(fields.product.value) ? REAL : "");
      if (obstacle) return say(obstacle);
      const plan = await this.plan(places, where);
      const price = plan.request.product
        ? priceOf(plan)
        : "No car is in range. Choose a product to book all the same.";
      say(price, doubtsOf(plan));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      say(failure(error));
    } finally {
      if (change === this.changes) fields.price.ariaBusy = false;
    }
  }

  // A product is chosen unasked if it is the only one, or has a car in range: that with the most cars that fit,
  // and of two with as many, one that is not real.
  showProducts({ products, city }) {
    const cars = new Map(products.map(({ product, inRange }) => [product, inRange]));
    const [first] = products.toSorted(
      (a, b) => b.fitting - a.fitting || b.inRange - a.inRange || isReal(a.product) - isReal(b.product),
    );
    if (this.chosenProduct && !cars.has(this.chosenProduct)) cars.set(this.chosenProduct, 0);
    this.fields.product.replaceChildren(
      new Option("Choose…", ""),
      ...[...cars].map(
        ([product, number]) =>
          new Option(
            `${product} (${isReal(product) ? "real" : "test"}, ${plural(number, "car")} in range)`,
            product,
          ),
      ),
    );
    this.fields.product.value =
      this.chosenProduct ?? (first.inRange || products.length === 1 ? first.product : "");
    setText(this.form.querySelector(".timezone"), ` in ${zoneName(city)}`);
  }

  async review() {
    const change = this.changes;
    const question = await this.question(this.route.places);
    if (openedCard() !== this) return;
    if (change === this.changes) confirm(question);
    else if (this.form.reportValidity()) await this.review();
  }

  // The price is asked again, since the one that is confirmed binds.
  async question(places) {
    const where = await this.where(places);
    if (obstacleAt(where)) return { title: "This ride cannot be booked", text: obstacleAt(where) };
    const plan = await this.plan(places, where);
    const [{ request, quote, rivals }, doubts] = [plan, doubtsOf(plan)];
    const isNew = (ride) => !rivals.some(({ rideId }) => rideId === ride.rideId);
    // The rider may have booked in an app while the dialog was open.
    const hasNewRival = async () => (await this.rivals(request)).some(isNew);
    return {
      title: "Book this ride?",
      subject: `The ride of ${request.riderId} from ${placeName(places.pickup)}`,
      text: summaryOf(plan),
      details: detailsOf(plan),
      warnings: [...doubts, ...(isReal(request.product) ? [REAL] : [])],
      button: doubts.length ? "Book anyway" : "Book",
      askAnew: () => this.question(places),
      run: unlessChanged(hasNewRival, () => this.book({ ...request, quoteId: quote?.quoteId })),
    };
  }

  // The operator may have moved on to the next caller while the answer was on its way.
  async book(request) {
    try {
      const ride = await send("POST", "rides", request);
      if (openedCard() === this) go("ride", ride.rideId);
      return ride.status === "unmatched" ? "The ride could not be taken. Its card says why." : "Booked.";
    } catch (error) {
      if (error.reason !== "different_request") throw error;
      if (openedCard() === this) go("rider", request.riderId);
      throw new Refusal(422, { detail: "this ride is already booked, and is listed on the rider's card" });
    }
  }
}

export function openBooking(pickup, earlier) {
  leaveDraft(() => {
    const booking = new Booking(pickup, earlier);
    if (opened()) go();
    openCard(booking);
    if (pickup) bringIntoView([pickup]);
    booking.route.changed();
  });
}
