// Confirms an action on a ride as the dialog showed it. If the ride changes first, the dialog says how.

import { confirm, unlessChanged } from "./confirm.js";
import { get, path, send } from "./server.js";
import { step } from "./story.js";

const MOST_CHANGES = 5;

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export async function loadStory(rideId) {
  const story = await get("map/story", { rideId });
  return { ...story, ride: { ...story.ride, ...story.deadlines, currency: story.currency } };
}

export const act = (ride, verb, actionId, fields = {}) =>
  send("POST", path("rides", ride.rideId, verb), { actionId, ifSequence: ride.sequence, ...fields });

// `ifSequence` guards only the status and the driver. `restsOn` gives what else of a ride the question shows.
function guarded(ride, { run, restsOn }) {
  if (!restsOn) return run;
  const hasChanged = async () => !isSame(restsOn(ride), restsOn((await loadStory(ride.rideId)).ride));
  return unlessChanged(hasChanged, run);
}

async function questionOn(ride, ask) {
  async function askAnew() {
    const story = await loadStory(ride.rideId);
    const changes = story.events
      .map((event, index) => [event, story.events[index - 1]])
      .filter(([{ sequence, type }]) => sequence > ride.sequence && type !== "rejected")
      .map((pair) => step(...pair));
    const question = await questionOn(story.ride, ask);
    return { ...question, changes: changes.slice(-MOST_CHANGES) };
  }
  const question = (await ask(ride)) || { text: "This can no longer be done." };
  return { ...question, run: guarded(ride, question), askAnew };
}

// `ask` takes the ride, and gives what `confirm` takes, or nothing if the action does not apply to it.
export const confirmOn = async (ride, ask) => confirm(await questionOn(ride, ask));
