// Who is signed in, the cities and zones, and the API's clock, which a desk's own may not agree with.

export const setting = { cities: [], zones: [], testProducts: [], exponents: {}, clockOffsetMs: 0 };

export const now = () => Date.now() + setting.clockOffsetMs;

// Takes the API's `display`, on a page that is not the control room.
export function useDisplay({ now, exponents, usualExponent }) {
  Object.assign(setting, { exponents, usualExponent, clockOffsetMs: now - Date.now() });
}

// Outside every city, the browser's own.
export const timezoneOf = (city) => setting.cities.find(({ name }) => name === city)?.timezone;

export const isReal = (product) => product !== "simulated" && !setting.testProducts.includes(product);
