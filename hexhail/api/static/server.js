// Calls to the API, with the user's token if one was given.

const PATIENCE_MS = { GET: 5000, other: 65000 };

// `status` is 0 if no answer came.
export class Refusal extends Error {
  constructor(status, { reason, detail, conflictRideId }) {
    super(detail);
    Object.assign(this, { status, reason, conflictRideId });
  }

  // Whether a write may have happened all the same.
  get isUncertain() {
    return this.status === 0 || this.status >= 500;
  }
}

let tokenOf = () => sessionStorage.getItem("token");

// For a page whose token comes from its link. It then never sends an operator's.
export function useToken(token) {
  tokenOf = () => token;
}

export const authorization = () => (tokenOf() === null ? {} : { Authorization: `Bearer ${tokenOf()}` });

export const hasToken = () => sessionStorage.getItem("token") !== null;

export function signIn(pasted) {
  sessionStorage.setItem("token", pasted.replace(/^\s*Bearer\s/i, "").replace(/[^\w.-]/g, ""));
}

// Loading the page again leaves nothing of what the token showed.
export function signOut(why) {
  if (document.body.hidden) return;
  sessionStorage.removeItem("token");
  sessionStorage.setItem("why", why);
  document.body.hidden = true;
  location.reload();
}

export function whySignedOut() {
  const why = sessionStorage.getItem("why");
  sessionStorage.removeItem("why");
  return why;
}

export const newKey = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

// A browser resolves `.` and `..` in a path, even if escaped. The API reads them after 128 more dots.
const inPath = (part) => (/^\.\.?$/.test(part) ? ".".repeat(128) + part : encodeURIComponent(part));

export const path = (...parts) => parts.map(inPath).join("/");

export function get(route, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return send("GET", `${route}?${new URLSearchParams(given)}`);
}

export async function send(method, route, body, patienceMs = PATIENCE_MS[method] ?? PATIENCE_MS.other) {
  let response;
  let answer;
  try {
    response = await fetch(route, {
      method,
      body: body && JSON.stringify(body),
      headers: authorization(),
      signal: AbortSignal.timeout(patienceMs),
    });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    throw new Refusal(0, {});
  }
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}
