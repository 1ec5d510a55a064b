// The map of the pages for riders and drivers: one car, and the stops.

import { byId, element } from "./dom.js";

export const map = L.map("map", { minZoom: 2, maxZoom: 19, zoomAnimation: false });
map.attributionControl.setPrefix('<a href="https://leafletjs.com" rel="noreferrer">Leaflet</a>');
L.control.scale({ imperial: false }).addTo(map);
const layer = L.layerGroup().addTo(map);
let drawn = null;
let isMovedByHand = false;
map.on("dragstart", () => {
  isMovedByHand = true;
});
new ResizeObserver(() => map.invalidateSize()).observe(byId("map"));

function mark(point, kind, label) {
  const icon = L.divIcon({ className: kind, html: element("span", {}, label), iconSize: [28, 28] });
  L.marker(point, { icon, interactive: false, keyboard: false }).addTo(layer);
}

// `marks` are pairs of a label and a point. The view follows them until the user drags it.
export function draw(car, marks) {
  const placed = marks.filter(([, point]) => point);
  const points = [car, ...placed.map(([, point]) => point)].filter(Boolean);
  const wanted = JSON.stringify([car, placed]);
  byId("where").hidden = points.length === 0;
  if (wanted === drawn) return;
  drawn = wanted;
  layer.clearLayers();
  for (const [label, point] of placed) mark(point, "stop", label);
  if (car) mark(car, "car", "");
  if (points.length === 0 || isMovedByHand) return;
  map.invalidateSize();
  map.fitBounds(points, { animate: false, padding: [48, 48], maxZoom: 16 });
}
