// Says whether what the page shows can be believed, and if not, why.

import { byId, setText } from "./dom.js";
import { setting } from "./setting.js";
import { count, duration } from "./units.js";
import { failure } from "./words.js";

// Snapshots come each second, and the API hears from Kafka twice a second.
const STALE_AFTER_MS = 2600;
const STALLED = {
  gate: "Pings or requests are coming in, but none gets through: the gate is down, or refuses them all.",
  matcher: "The matching service does not answer, so no ride can find a car.",
  dispatcher:
    "Requests are coming in, but they get no answer: Hexhail's dispatcher process seems to be down.",
};

let snapshot = null;
let trueAt = 0;
let cause = "";

export function heard(newest, askedAt) {
  snapshot = newest;
  trueAt = askedAt - snapshot.kafkaSilentMs;
  cause = snapshot.kafkaSilentMs > 1000 ? failure({ message: "Kafka" }) : "";
  showStatus();
}

export function failed(refusal) {
  cause = failure(refusal);
  showStatus();
}

function status() {
  if (!snapshot) return ["Connecting", cause];
  const ageMs = performance.now() - trueAt;
  if (ageMs > STALE_AFTER_MS)
    return ["Stale", `${cause || failure({ status: 0 })} What you see is out of date.`, ageMs];
  if (snapshot.stalled.length) return ["Trouble", snapshot.stalled.map((stage) => STALLED[stage]).join(" ")];
  if (snapshot.isLoading) return ["Loading", ""];
  const hidden = snapshot.carsInView - snapshot.cars.length;
  if (hidden) return ["Live", `${count(hidden)} more cars are in view: zoom in.`];
  return ["Live", snapshot.home ? "" : "No car is on the road."];
}

function showStatus() {
  const [state, notice, ageMs] = status();
  document.body.dataset.state = state;
  setText(byId("state"), state);
  setText(byId("age"), ageMs ? `for ${duration(ageMs)}` : "");
  setText(byId("notice"), notice);
}

export function showShadow() {
  const { isInShadow, shadowCities } = setting;
  const where = shadowCities.map((city) => (city === null ? "outside the cities" : `in ${city}`)).join(", ");
  byId("shadow").hidden = !shadowCities.length;
  byId("book").hidden = isInShadow;
  setText(
    byId("shadow"),
    isInShadow
      ? "Hexhail runs in shadow. It chooses cars but sends none, and you can only look."
      : `Hexhail runs in shadow ${where}. There it chooses cars but sends none.`,
  );
}

export const watchStatus = () => setInterval(showStatus, 100);
