// The map itself: its view, and what a click or Enter on it means.

import { keepView, view } from "./address.js";
import { byId, id } from "./dom.js";
import { Ground } from "./ground.js";
import { Traffic } from "./traffic.js";

const STREET_ZOOM = 15;

export const map = L.map("map", { zoomControl: false, zoomSnap: 0.25, minZoom: 2, maxZoom: 19 });
let isPlaced = Boolean(view());
map.setView(view()?.centre ?? [40.758, -73.9855], view()?.zoom ?? 13);
map.attributionControl.setPrefix('<a href="https://leafletjs.com">Leaflet</a>');
L.control.zoom({ position: "topleft" }).addTo(map);
L.control.scale({ imperial: false }).addTo(map);
export const ground = new Ground().addTo(map);
export const traffic = new Traffic().addTo(map);
const tooltip = L.tooltip({ direction: "top", offset: [0, -8] });

export function frame(points) {
  isPlaced = true;
  map.invalidateSize();
  map.fitBounds(points, { animate: false, padding: [40, 40], maxZoom: STREET_ZOOM });
}

// Unless the operator or the address has chosen a view.
export function frameAtFirst(points) {
  if (!isPlaced) frame(points);
}

export function bringIntoView(points) {
  map.invalidateSize();
  if (!(isPlaced && map.getBounds().pad(-0.08).contains(L.latLngBounds(points)))) frame(points);
}

export function highlight(drivers, marks = [], way = []) {
  traffic.selected = { drivers: drivers ?? [], marks: marks.filter(([, point]) => point), way };
  traffic.animate();
}

// The event `choose` has the point, and any car or rider there.
function choose(latlng, isFinger = false) {
  const { lat, lng } = latlng.wrap();
  map.fire("choose", { point: [lat, lng], found: traffic.under(map.latLngToLayerPoint(latlng), isFinger) });
}

// Not every browser's click says what made it.
let pointerType = "mouse";
byId("map").addEventListener("pointerdown", (event) => {
  pointerType = event.pointerType;
});
map.on(
  "click",
  ({ latlng, originalEvent }) => originalEvent.detail < 2 && choose(latlng, pointerType === "touch"),
);
map.on("keydown", ({ originalEvent }) => {
  if (originalEvent.key === "Enter" && originalEvent.target === byId("map")) {
    originalEvent.preventDefault();
    choose(map.getCenter());
  }
});
map.on("mousemove", ({ layerPoint, latlng }) => {
  const found = traffic.under(layerPoint);
  byId("map").classList.toggle("pointing", Boolean(found));
  if (found)
    tooltip
      .setLatLng(latlng)
      .setContent(id(found.id ?? found.ride))
      .openOn(map);
  else tooltip.close();
});
map.on("mouseout", () => tooltip.close());
map.on("dragstart keydown", () => {
  isPlaced = true;
});
map.on("moveend", () => isPlaced && keepView(map.getZoom(), map.getCenter()));
addEventListener("hashchange", () => {
  const wanted = view();
  isPlaced ||= Boolean(wanted);
  if (wanted) map.setView(wanted.centre, wanted.zoom, { animate: false });
});
// The panels beside it come and go.
new ResizeObserver(() => map.invalidateSize()).observe(byId("map"));
for (const layer of ["surge", "regions"]) {
  byId(`show-${layer}`).onchange = ({ target }) => {
    ground.shown[layer] = target.checked;
    ground.redraw();
  };
}
