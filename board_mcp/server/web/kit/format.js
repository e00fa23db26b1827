// Numbers, times and names as people read them.

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const words = (name) => capital(name.replace(/[A-Z]/g, " $&").replaceAll("_", " ").toLowerCase());
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 1 });
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const percent = (share) => `${+(share * 100).toFixed(1)}%`;

const UNITS = Object.entries({ d: 86400e3, h: 3600e3, min: 60e3, s: 1000, ms: 1 });

export function duration(milliseconds) {
  const [unit, size] = UNITS.find(([, size]) => milliseconds >= size) ?? UNITS.at(-1);
  const amount = milliseconds / size;
  return `${+amount.toFixed(amount < 10 ? 1 : 0)} ${unit}`;
}

export function ago(moment) {
  const passed = Date.now() - new Date(moment);
  const [unit, size] = UNITS.slice(0, 3).find(([, size]) => passed >= size) ?? [];
  return unit ? `${Math.floor(passed / size)} ${unit} ago` : "just now";
}

/** A calendar day, which is the same day in every time zone. */
export const day = (date) =>
  new Date(date).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

export const today = () => new Date().toLocaleDateString("sv");

export const dayAndYear = (date) => `${day(date)}, ${date.slice(0, 4)}`;

export const moment = (at) =>
  new Date(at).toLocaleString("en", {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });

export const holderName = (claim) =>
  claim.label || claim.agent || (["", "web"].includes(claim.client ?? "") ? claim.user : claim.client);

/** The first few, and how many more there are. */
export function some(names, most = 8) {
  const rest = names.length > most ? ` and ${number(names.length - most)} more` : "";
  return names.slice(0, most).join(", ") + rest;
}

/** Choices for a select, from their values. */
export const named = (values) => values.map((value) => [value, capital(value)]);

/** A colour that stays with a name. */
export const hueOf = (name) => ({
  "--hue": [...name].reduce((hue, sign) => (hue * 47 + sign.codePointAt(0)) % 360, 7),
});
