// What lies still: areas, surge, regions and zones. It is drawn once per snapshot.

import { colour, Painted } from "./canvas.js";

export const Ground = Painted.extend({
  snapshot: { areas: [], surge: [], regions: [] },
  zones: [],
  shown: { surge: true, regions: false },

  show(snapshot) {
    this.snapshot = snapshot;
    this.redraw();
  },

  showZones(zones) {
    this.zones = zones.flatMap(({ name, shapes }) =>
      shapes.map((shape, number) => {
        const rings = shape.flat().map((ring) => ring.map(([longitude, latitude]) => [latitude, longitude]));
        return { name: number ? "holding area" : name, rings, bounds: L.latLngBounds(rings.flat()) };
      }),
    );
  },

  paint(pen) {
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    Object.assign(pen, { fillStyle: "#7ea2e012", strokeStyle: "#7ea2e024" });
    for (const area of this.snapshot.areas) this.outline(pen, area, true);
    pen.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
    this.paintZones(pen);
    return {
      surge: this.shown.surge ? this.paintSurge(pen) : 0,
      regions: this.shown.regions ? this.paintRegions(pen) : 0,
    };
  },

  paintZones(pen) {
    const view = this._map.wrapLatLngBounds(this._map.getBounds().pad(0.1));
    pen.strokeStyle = colour("zone");
    for (const { name, rings } of this.zones.filter(({ bounds }) => bounds.intersects(view))) {
      const box = L.bounds(rings.flatMap((ring) => this.outline(pen, ring, false)));
      if (box.getSize().x > 30)
        this.label(pen, name, L.point(box.getCenter().x, box.max.y + 9), colour("zone"));
    }
  },

  isOnScreen(points) {
    return L.PolyUtil.clipPolygon(points, this.screen, false).length > 0;
  },

  paintSurge(pen) {
    let count = 0;
    for (const [multiplier, area] of this.snapshot.surge) {
      // From close up one hexagon fills the screen, and must not drown the riders on it.
      const strongest = this._zoom >= 16 ? 40 : 110;
      const strength = Math.round(Math.min(30 * multiplier - 10, strongest)).toString(16);
      Object.assign(pen, { fillStyle: colour("surge") + strength, strokeStyle: `${colour("surge")}90` });
      const points = this.outline(pen, area, true);
      const box = L.bounds(points);
      if (box.getSize().x > 44) this.label(pen, `${multiplier}×`, box.getCenter(), "#ffd9e0");
      count += this.isOnScreen(points);
    }
    return count;
  },

  paintRegions(pen) {
    let count = 0;
    for (const [partitions, region] of this.snapshot.regions) {
      Object.assign(pen, { strokeStyle: colour("region"), lineWidth: 1.5 });
      pen.setLineDash([7, 6]);
      const points = this.outline(pen, region, false);
      const box = L.bounds(points);
      pen.setLineDash([]);
      const spot = box.getSize().x > 70 && this.spotInside(pen, box, this.screen);
      if (spot) this.label(pen, `partition ${partitions.join(", ")}`, spot, colour("region"));
      count += this.isOnScreen(points);
    }
    return count;
  },

  // Where the outline just drawn has room for a label. A large one's is far from the middle, where the cars are.
  spotInside(pen, box, view) {
    const middle = view.getCenter().add([60, 60]);
    if (box.getSize().x < 500) return box.getCenter();
    const inside = (x, y) => pen.isPointInPath(x * devicePixelRatio, y * devicePixelRatio);
    let best = null;
    for (let x = view.min.x + 110; x < view.max.x - 60; x += 40) {
      for (let y = view.min.y + 30; y < view.max.y - 30; y += 40) {
        const farther = !best || middle.distanceTo([x, y]) > middle.distanceTo(best);
        if (farther && inside(x - 45, y) && inside(x + 45, y)) best = L.point(x, y);
      }
    }
    return best;
  },

  outline(pen, corners, filled) {
    const first = this.project(...corners[0]);
    const points = corners.map(([latitude, longitude]) =>
      L.point(
        this.x(first.east + (longitude - corners[0][1]) / 360),
        this.y(this.project(latitude, longitude).south),
      ),
    );
    pen.beginPath();
    for (const { x, y } of points) pen.lineTo(x, y);
    pen.closePath();
    if (filled) pen.fill();
    pen.stroke();
    return points;
  },

  label(pen, text, { x, y }, fillStyle) {
    pen.save();
    Object.assign(pen, { fillStyle, strokeStyle: colour("ground"), lineWidth: 3 });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
    pen.restore();
  },
});
