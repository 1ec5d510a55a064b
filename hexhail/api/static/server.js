// Calls to the API, with the operator's token if one was given.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export function signIn(token) {
  sessionStorage.setItem("token", token.replace(/[^\w.-]/g, ""));
}

export async function call(path, query = {}, options = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    ...options,
    headers: { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(15000),
  });
  const body = await response.json();
  if (!response.ok) throw new Refusal(response.status, body.detail);
  return body;
}
