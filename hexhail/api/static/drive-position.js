// Where the car is. A source has `read` and `stop`.
// `read` gives the `fix` for a ping, its `takenAt` by the phone's clock, and `isStanding`. Or else it gives the `trouble`.

import { keep, kept } from "./drive-session.js";
import { pointOf, stopsAhead } from "./drive-work.js";

const ASK_AFTER_FIX_MS = 3000;
// Longer, so that a phone that is looking for satellites is not interrupted all the time.
const ASK_AGAIN_MS = 10000;
const MOVING_FIX_LASTS_MS = 10000;
const STANDING_FIX_LASTS_MS = 30000;
const STANDING_BELOW_MPS = 0.5;
const SIMULATED_MPS = 25;
const DENIED = "This page may not use your location. Allow it in the browser's settings.";
const NO_SIGNAL = "The phone has no GPS position.";

// A phone that gives no speed stands if it gives the same point twice.
function stands({ latitude, longitude, speed }, before) {
  if (Number.isFinite(speed)) return speed < STANDING_BELOW_MPS;
  return latitude === before?.latitude && longitude === before?.longitude;
}

export function gps() {
  let [last, askedAt, watch, trouble] = [null, 0, null, NO_SIGNAL];
  function onFix({ coords, timestamp }) {
    const isStanding = stands(coords, last?.fix);
    // A new watch may begin with the browser's copy of the last fix. A moving car has left that place.
    if (timestamp === last?.timestamp && !isStanding) return;
    const { latitude, longitude, accuracy, heading, speed } = coords;
    const fix = { latitude, longitude, accuracyM: accuracy, heading, speedMps: speed };
    [last, trouble] = [{ fix, takenAt: Date.now(), isStanding, timestamp }, NO_SIGNAL];
  }
  function onError(error) {
    if (error.code === error.PERMISSION_DENIED) [last, trouble] = [null, DENIED];
  }
  function stop() {
    if (watch !== null) navigator.geolocation.clearWatch(watch);
    [watch, last, askedAt] = [null, null, 0];
  }
  function read() {
    if (!isSecureContext) return { trouble: "The browser gives its location only to a page with HTTPS." };
    const isAnswered = last !== null && last.takenAt >= askedAt;
    // A watch says nothing while the car stands still, but a new watch does.
    if (Date.now() >= (isAnswered ? last.takenAt + ASK_AFTER_FIX_MS : askedAt + ASK_AGAIN_MS)) {
      if (watch !== null) navigator.geolocation.clearWatch(watch);
      askedAt = Date.now();
      watch = navigator.geolocation.watchPosition(onFix, onError, { enableHighAccuracy: true });
    }
    const lastsMs = last?.isStanding ? STANDING_FIX_LASTS_MS : MOVING_FIX_LASTS_MS;
    return last && Date.now() - last.takenAt < lastsMs ? last : { trouble };
  }
  return { read, stop };
}

// For a visitor with no GPS. It drives straight to its next stop, or else to where the map was clicked.
export function simulatedCar(start, map) {
  let [point, goal, movedAt] = [kept.simulatedAt ?? start, null, null];
  map.on("click", ({ latlng }) => {
    goal = [latlng.wrap().lat, latlng.wrap().lng];
  });
  function read() {
    const stop = pointOf(stopsAhead()[0]);
    if (stop) goal = null;
    const to = stop ?? goal ?? point;
    const reachM = (SIMULATED_MPS * (Date.now() - (movedAt ?? Date.now()))) / 1000;
    const share = Math.min(1, reachM / L.latLng(point).distanceTo(to) || 0);
    point = point.map((degrees, axis) => degrees + (to[axis] - degrees) * share);
    movedAt = Date.now();
    keep({ simulatedAt: point });
    return { fix: { latitude: point[0], longitude: point[1] }, takenAt: movedAt, isStanding: false };
  }
  function stop() {
    movedAt = null;
  }
  return { read, stop };
}
