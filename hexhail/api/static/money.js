// Amounts, to and from an operator's spelling. An amount is a whole number of its currency's minor unit.

import { element } from "./dom.js";
import { setting } from "./setting.js";

// The server's table is ISO 4217's. The browser's own is CLDR's, which differs for IQD, RSD and others.
const exponentOf = (currency) => setting.exponents[currency] ?? setting.usualExponent;

export function amount(cents, currency) {
  const decimals = exponentOf(currency);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (cents / 10 ** decimals).toLocaleString("en", digits);
}

export const money = (cents, currency) => amount(cents, currency) + (currency ? `\u00a0${currency}` : "");

// A comma before one or two digits is a decimal comma. Before three it parts thousands, but where the
// currency has decimals a point must follow, since 1,500 dinars could mean one and a half.
export function amountInput(name, currency, cents = null) {
  const decimals = exponentOf(currency);
  const [plain, grouped] = [`\\d{1,${12 - decimals}}`, "[1-9]\\d{0,2}(,\\d{3}){1,3}"];
  const forms = decimals
    ? `${plain}(,\\d{1,2})?|(${plain}|${grouped})\\.\\d{1,${decimals}}`
    : `${plain}|${grouped}`;
  return element("input", {
    name,
    value: cents !== null && amount(cents, currency),
    inputmode: decimals ? "decimal" : "numeric",
    required: "",
    pattern: `\\s*(${forms})\\s*`,
    title: `An amount such as ${decimals ? (12.5).toFixed(decimals) : "2500"}`,
  });
}

// For text that `amountInput` has let through.
export function toCents(text, currency) {
  const [whole, fraction = ""] = text
    .trim()
    .replace(/,(?=\d{3})/g, "")
    .split(/[.,]/);
  return Number(whole + fraction.padEnd(exponentOf(currency), "0"));
}
