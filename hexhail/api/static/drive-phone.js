// The phone's screen, its sound, and its navigation app.

export const screen = { maySleep: false };

let lock = null;

// A browser drops the lock whenever the page is hidden, so this is called again and again.
export async function keepAwake(isWanted) {
  if (!isWanted) {
    screen.maySleep = false;
    return lock?.release();
  }
  if (document.hidden || (lock && !lock.released)) return;
  lock = await navigator.wakeLock?.request("screen").catch(() => null);
  screen.maySleep = !lock;
}

let audio = null;

// A browser lets a page make sounds only once it has been touched.
addEventListener("click", () => {
  audio ??= new AudioContext();
  audio.resume();
});

export const isMuted = () => audio === null;

export function chime() {
  if (isMuted()) return;
  navigator.vibrate?.([200, 100, 200]);
  for (const [index, frequency] of [660, 880, 1100].entries()) {
    const [tone, at] = [new OscillatorNode(audio, { frequency }), audio.currentTime + index * 0.18];
    tone.connect(new GainNode(audio, { gain: 0.4 })).connect(audio.destination);
    tone.start(at);
    tone.stop(at + 0.15);
  }
}

export function navigationTo(point) {
  if (/Android/.test(navigator.userAgent)) return `geo:${point}?q=${point}`;
  if (/iPhone|iPad|Macintosh/.test(navigator.userAgent)) return `https://maps.apple.com/?daddr=${point}`;
  return `https://www.openstreetmap.org/directions?to=${point}`;
}
