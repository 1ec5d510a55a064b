// Where the car is. A source has `read`, which gives a `fix` for a ping or else the `trouble`, and `stop`.

import { keep, kept } from "./drive-session.js";
import { pointOf, stopsAhead } from "./drive-work.js";

const ASK_AGAIN_MS = 10000;
const FRESH_MS = 30000;
const PRETENDED_MPS = 25;
const DENIED = "This page may not use your location. Allow it in the browser's settings.";
const NO_SIGNAL = "The phone has no GPS position.";

export function gps() {
  let [fix, fixAt, askedAt, watch, trouble] = [null, 0, 0, null, NO_SIGNAL];
  function onFix({ coords: { latitude, longitude, accuracy, heading, speed } }) {
    fix = { latitude, longitude, accuracyM: accuracy, heading, speedMps: speed };
    [fixAt, trouble] = [Date.now(), NO_SIGNAL];
  }
  function onError(error) {
    if (error.code === error.PERMISSION_DENIED) [fixAt, trouble] = [0, DENIED];
  }
  function stop() {
    if (watch !== null) navigator.geolocation.clearWatch(watch);
    [watch, fixAt, askedAt] = [null, 0, 0];
  }
  function read() {
    if (!isSecureContext) return { trouble: "The browser gives its location only to a page with HTTPS." };
    // A watch says nothing while the car stands still, but a new watch does.
    if (Date.now() - Math.max(fixAt, askedAt) > ASK_AGAIN_MS) {
      if (watch !== null) navigator.geolocation.clearWatch(watch);
      watch = navigator.geolocation.watchPosition(onFix, onError, { enableHighAccuracy: true });
      askedAt = Date.now();
    }
    return Date.now() - fixAt < FRESH_MS ? { fix } : { trouble };
  }
  return { read, stop };
}

// For a visitor with no GPS. It drives straight to its next stop, or else to where the map was clicked.
export function pretendedCar(start, map) {
  let [point, goal, movedAt] = [kept.pretendedAt ?? start, null, null];
  map.on("click", ({ latlng }) => {
    goal = [latlng.wrap().lat, latlng.wrap().lng];
  });
  function read() {
    const stop = pointOf(stopsAhead()[0]);
    if (stop) goal = null;
    const to = stop ?? goal ?? point;
    const reachM = (PRETENDED_MPS * (Date.now() - (movedAt ?? Date.now()))) / 1000;
    const share = Math.min(1, reachM / L.latLng(point).distanceTo(to) || 0);
    point = point.map((degrees, axis) => degrees + (to[axis] - degrees) * share);
    movedAt = Date.now();
    keep({ pretendedAt: point });
    return { fix: { latitude: point[0], longitude: point[1] } };
  }
  function stop() {
    movedAt = null;
  }
  return { read, stop };
}
