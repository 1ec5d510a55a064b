// Numbers, times and places, to and from an operator's spelling.

import { now, timezoneOf } from "./setting.js";

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 100 ? 1 : 0 });

export const plural = (number, thing) => `${count(number)} ${thing}${number === 1 ? "" : "s"}`;

export function duration(ms) {
  const s = Math.max(0, Math.round(ms / 1000));
  if (s < 90) return `${s} s`;
  if (s < 5400) return `${Math.round(s / 60)} min`;
  return s < 172800 ? `${Math.round(s / 3600)} h` : `${Math.round(s / 86400)} days`;
}

export const distance = (metres) =>
  metres < 995 ? `${Math.round(metres / 10) * 10} m` : `${count(metres / 1000)} km`;

export const place = ([latitude, longitude]) => `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`;

// Null for anything but a latitude and a longitude.
export function toPoint(text) {
  const [, ...parts] =
    text.replaceAll("−", "-").match(/^\s*\(?(-?\d+(?:\.\d+)?)(?:\s*[,;]\s*|\s+)(-?\d+(?:\.\d+)?)\)?\s*$/) ??
    [];
  const point = parts.map(Number);
  return Math.abs(point[0]) <= 90 && Math.abs(point[1]) <= 180 ? point : null;
}

const formats = new Map();

// Making a format takes far longer than using one.
function format(at, city, options, locale = "en-GB") {
  const all = { timeZone: timezoneOf(city), hourCycle: "h23", ...options };
  const key = locale + JSON.stringify(all);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, all));
  return formats.get(key).format(at);
}

const DAY = { weekday: "short", day: "numeric", month: "short" };
const MINUTE = { hour: "2-digit", minute: "2-digit" };

// By the city's clocks, and with the day unless that is today.
export function time(at, city) {
  const isToday = format(at, city, DAY) === format(now(), city, DAY);
  return format(at, city, isToday ? { timeStyle: "medium" } : { ...DAY, ...MINUTE });
}

export const fullTime = (at, city) =>
  format(at, city, { ...DAY, ...MINUTE, year: "numeric", timeZoneName: "short" });

export const zoneName = (city) => timezoneOf(city) ?? Intl.DateTimeFormat().resolvedOptions().timeZone;

// As a `datetime-local` input has it.
export const toWallTime = (at, city) =>
  format(at, city, { dateStyle: "short", timeStyle: "short" }, "sv").replace(" ", "T");

// Null for a time that the city's clocks skip. Of two that they show alike, the first.
export function fromWallTime(text, city) {
  const asUtc = Date.parse(`${text}Z`);
  if (Number.isNaN(asUtc)) return null;
  const offsetAt = (at) => Date.parse(`${toWallTime(at, city)}Z`) - at;
  const candidates = [-86400000, 86400000].map((day) => asUtc - offsetAt(asUtc + day));
  return candidates.find((at) => toWallTime(at, city) === text) ?? null;
}
