// Cars and riders, drawn on each frame while the cars glide.

import { colour, Painted } from "./canvas.js";

const GLIDE_MS = 1000;
const RIPPLE_MS = 1500;
const REACH_PX = 9;
// Half of a finger's width.
const FINGER_REACH_PX = 22;

export const Traffic = Painted.extend({
  cars: new Map(),
  riders: [],
  // The riders and cars of the last frame. Those of a newer snapshot have no place on the screen yet.
  painted: { riders: [], cars: new Map() },
  advice: [],
  ripples: new Map(),
  // Drivers, lettered points such as a pickup, and a line: a car's plan, or the route that a ride took.
  selected: { drivers: [], marks: [], way: [] },
  shownAt: 0,

  show(snapshot) {
    const [before, share, now] = [this.cars, this.share(), performance.now()];
    this.cars = new Map(
      snapshot.cars.map(([id, latitude, longitude, state, ride]) => {
        const to = this.project(latitude, longitude);
        const known = before.get(id);
        const from = known && Math.abs(known.to.east - to.east) < 0.001 ? between(known, share) : to;
        return [id, { id, state, ride, from, to }];
      }),
    );
    this.riders = snapshot.riders.map(([ride, latitude, longitude, driver]) => ({
      ride,
      driver,
      to: this.project(latitude, longitude),
    }));
    this.advice = snapshot.advice.map(([driver, ...point]) => ({ driver, to: this.project(...point) }));
    this.ripples = new Map(
      snapshot.matches.map(({ rideId, latitude, longitude }) => [
        rideId,
        this.ripples.get(rideId) ?? {
          at: this.shownAt ? now : -Infinity,
          to: this.project(latitude, longitude),
        },
      ]),
    );
    this.shownAt = now;
    this.animate();
  },

  share() {
    return Math.min(1, (performance.now() - this.shownAt) / GLIDE_MS);
  },

  animate() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      this.redraw();
      if (performance.now() - this.shownAt < RIPPLE_MS) this.animate();
    });
  },

  paint(pen) {
    const share = this.share();
    const byState = { carrying: [], suspended: [], free: [], fetching: [] };
    const counts = { carrying: 0, suspended: 0, free: 0, fetching: 0, searching: 0, waiting: 0 };
    const { min, max } = this.screen;
    const isOnScreen = ({ x, y }) => x >= min.x && x <= max.x && y >= min.y && y <= max.y;
    for (const car of this.cars.values()) {
      const { east, south } = between(car, share);
      car.x = this.x(east);
      car.y = this.y(south);
      byState[car.state].push(car);
      counts[car.state] += isOnScreen(car);
    }
    for (const rider of this.riders) {
      Object.assign(rider, { x: this.x(rider.to.east), y: this.y(rider.to.south) });
      counts[rider.driver ? "waiting" : "searching"] += isOnScreen(rider);
    }

    const radius = Math.max(1.3, Math.min(5, (this._zoom - 10) * (this.cars.size > 2000 ? 0.5 : 0.9)));
    counts.advised = this.paintAdvice(pen, isOnScreen);
    for (const [state, cars] of Object.entries(byState)) this.paintCars(pen, cars, colour(state), radius);
    this.paintRiders(pen, radius);
    this.paintWay(pen);
    this.paintMarks(pen);
    this.paintHighlights(pen, radius);
    this.painted = { riders: this.riders, cars: this.cars };
    return counts;
  },

  // A dashed line from each free car to where it is advised to wait.
  paintAdvice(pen, isOnScreen) {
    let shown = 0;
    Object.assign(pen, { strokeStyle: `${colour("free")}a0`, lineWidth: 1 });
    pen.setLineDash([4, 4]);
    pen.beginPath();
    for (const { driver, to } of this.advice) {
      const car = this.cars.get(driver);
      if (car?.state !== "free") continue;
      pen.moveTo(car.x, car.y);
      pen.lineTo(this.x(to.east), this.y(to.south));
      shown += isOnScreen(car);
    }
    pen.stroke();
    pen.setLineDash([]);
    return shown;
  },

  paintWay(pen) {
    Object.assign(pen, { strokeStyle: colour("waiting"), lineWidth: 2, lineJoin: "round" });
    pen.beginPath();
    for (const point of this.selected.way) {
      const { east, south } = this.project(...point);
      pen.lineTo(this.x(east), this.y(south));
    }
    pen.stroke();
  },

  paintMarks(pen) {
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", font: "700 12px sans-serif" });
    for (const [letter, point] of this.selected.marks) {
      const { east, south } = this.project(...point);
      const [x, y] = [this.x(east), this.y(south)];
      pen.fillStyle = colour("waiting");
      pen.beginPath();
      pen.arc(x, y - 17, 10, 0.75 * Math.PI, 0.25 * Math.PI);
      pen.lineTo(x, y - 2);
      pen.fill();
      pen.fillStyle = colour("ground");
      pen.fillText(letter, x, y - 16);
    }
  },

  paintCars(pen, cars, fillStyle, radius) {
    pen.fillStyle = fillStyle;
    for (const { x, y } of cars) {
      if (this.cars.size > 2000 && radius < 2.6) {
        // At this size a square looks the same, and costs a fraction.
        pen.fillRect(x - 0.8 * radius, y - 0.8 * radius, 1.6 * radius, 1.6 * radius);
      } else {
        circle(pen, x, y, radius);
        pen.fill();
      }
    }
  },

  paintRiders(pen, radius) {
    for (const { x, y, driver } of this.riders) {
      const car = this.cars.get(driver);
      if (car) {
        Object.assign(pen, { strokeStyle: `${colour("fetching")}a0`, lineWidth: 1 });
        pen.beginPath();
        pen.moveTo(car.x, car.y);
        pen.lineTo(x, y);
        pen.stroke();
      }
      Object.assign(pen, {
        strokeStyle: colour(driver ? "waiting" : "searching"),
        lineWidth: driver ? 1.3 : 2,
      });
      circle(pen, x, y, radius + (driver ? 1 : 2));
      pen.stroke();
    }
  },

  paintHighlights(pen, radius) {
    Object.assign(pen, { strokeStyle: colour("waiting"), lineWidth: 2 });
    for (const car of this.selected.drivers.map((driver) => this.cars.get(driver)).filter(Boolean)) {
      circle(pen, car.x, car.y, radius + 7);
      pen.stroke();
    }
    pen.strokeStyle = colour("fetching");
    for (const { at, to } of this.ripples.values()) {
      const age = (performance.now() - at) / (RIPPLE_MS - 100);
      if (age < 1) {
        pen.globalAlpha = 1 - age;
        circle(pen, this.x(to.east), this.y(to.south), 4 + 22 * age);
        pen.stroke();
      }
    }
  },

  // The nearest rider or car within reach of the pointer. One with a ride goes before a free car.
  under(layerPoint, isFinger = false) {
    const reach = isFinger ? FINGER_REACH_PX : REACH_PX;
    const { x, y } = layerPoint.subtract(this._bounds.min);
    const rank = (each) => Math.hypot(each.x - x, each.y - y) + (each.ride ? 0 : REACH_PX);
    return [...this.painted.riders, ...this.painted.cars.values()]
      .filter((each) => Math.abs(each.x - x) < reach && Math.abs(each.y - y) < reach)
      .sort((a, b) => rank(a) - rank(b))[0];
  },
});

function between({ from, to }, share) {
  return {
    east: from.east + (to.east - from.east) * share,
    south: from.south + (to.south - from.south) * share,
  };
}

function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}
