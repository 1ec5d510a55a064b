// The map's background. A server that the settings do not name is called only once the user asks for it.

import { byId, element, setText } from "./dom.js";

const CONSENT = "tiles from";

export function showTiles(map, { address, attribution, needsConsent }) {
  const layer = L.tileLayer(address, {
    attribution: element("span", {}, attribution).innerHTML,
    maxZoom: 19,
  });
  if (needsConsent) offer(map, layer, address);
  else layer.addTo(map);
}

function offer(map, layer, address) {
  const isWanted = () => localStorage.getItem(CONSENT) === address;
  function follow() {
    if (isWanted()) layer.addTo(map);
    else layer.remove();
    setText(byId("toggle-tiles"), `${isWanted() ? "Hide" : "Show"} streets from OpenStreetMap`);
    byId("tiles-note").hidden = isWanted();
  }
  byId("toggle-tiles").onclick = () => {
    if (isWanted()) localStorage.removeItem(CONSENT);
    else localStorage.setItem(CONSENT, address);
    follow();
  };
  // The choice was changed in another tab.
  addEventListener("storage", follow);
  follow();
  byId("tiles").hidden = false;
}
