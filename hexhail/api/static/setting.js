// Who is signed in, the cities and zones, and the API's clock, which a desk's own may not agree with.

export const setting = { cities: [], zones: [], testProducts: [], exponents: {}, clockOffsetMs: 0 };

export const now = () => Date.now() + setting.clockOffsetMs;

// Outside every city, the browser's own.
export const timezoneOf = (city) => setting.cities.find(({ name }) => name === city)?.timezone;

export const isReal = (product) => product !== "simulated" && !setting.testProducts.includes(product);
