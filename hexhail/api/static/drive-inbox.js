// Follows the driver's inbox, and holds the offers that stand. `EventSource` cannot send a token.

import { announce, session } from "./drive-session.js";
import { authorization, path } from "./server.js";
import { now } from "./setting.js";

// The server sends something at least every 15 s.
const SILENCE_MS = 35000;
const RETRY_MS = 2000;

const offers = new Map();

export const inbox = { isLost: false };

export const standingOffers = () => [...offers.values()].filter(({ expiresAt }) => expiresAt > now());

export const dropOffer = (rideId) => offers.delete(rideId);

async function read(onMessage) {
  const connection = new AbortController();
  const watch = () => setTimeout(() => connection.abort(), SILENCE_MS);
  let watchdog = watch();
  const response = await fetch(path("drivers", session.driverId, "inbox"), {
    headers: authorization(),
    signal: connection.signal,
  });
  if (!response.ok) return;
  // A new stream begins with all that still stands.
  offers.clear();
  inbox.isLost = false;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(watchdog);
    watchdog = watch();
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) take(JSON.parse(line.slice(5)), onMessage);
    announce();
  }
}

function take(message, onMessage) {
  if (message.type === "offer") offers.set(message.rideId, message);
  else dropOffer(message.rideId);
  onMessage(message);
}

export async function followInbox(onMessage) {
  for (;;) {
    // However the stream ends, the remedy is a new one.
    await read(onMessage).catch(() => {});
    inbox.isLost = true;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
