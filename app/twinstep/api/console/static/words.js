// Ids, amounts and times, in the catalogue's names and the game's own time zone.

import { get } from "./api.js";
import { code, element, lines, link, quiet, text } from "./dom.js";

let catalog, clock;

export async function learnNames() {
  catalog = await get("catalog/names");
  const digits = Object.fromEntries(["month", "day", "hour", "minute", "second"].map((part) => [part, "2-digit"]));
  clock = new Intl.DateTimeFormat("en", { ...digits, year: "numeric", hourCycle: "h23", timeZone: catalog.timezone });
}

export const zone = () => catalog.timezone;
export const idsIn = (section) => Object.keys(catalog.names[section] ?? {});

// An id can be any word, such as "constructor".
export const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

export const nameOf = (section, id) =>
  own(catalog.names[section], own(catalog.formerly[section], id) ?? id) || id;

export const named = (section, id) => id && element("bdi", { title: id }, nameOf(section, id));

export function localTime(instant) {
  const at = Object.fromEntries(clock.formatToParts(new Date(instant)).map(({ type, value }) => [type, value]));
  return `${at.year}-${at.month}-${at.day} ${at.hour}:${at.minute}:${at.second}`;
}

// The instant at which the game's clocks show a time that was typed.
export function instantOf(typed) {
  const asUtc = (local) => Date.parse(`${local.replace(" ", "T")}Z`);
  const corrected = (guess) => guess + asUtc(typed) - asUtc(localTime(guess));
  // Twice, in case the first guess falls across a change of the clocks.
  return new Date(corrected(corrected(asUtc(typed)))).toISOString();
}

export const time = (instant) => instant && element("time", { dateTime: instant, title: instant }, localTime(instant));
const isInstant = (written) => /(Z|[+-]\d\d:\d\d)$/.test(written) && !Number.isNaN(Date.parse(written));
export const number = (value) => value.toLocaleString("en");
export const signed = (value) => (value < 0 ? "−" : "+") + number(Math.abs(value));
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const spaced = (word) => word?.replaceAll("_", " ");
export const capitalised = (word) => word[0].toUpperCase() + spaced(word.slice(1));

// `amount` is in minor units, and for a unit price may be a fraction of one.
export function money({ amount, currency }) {
  const digits = own(catalog.minor_digits, currency) ?? 2;
  const format = { minimumFractionDigits: digits, maximumFractionDigits: digits + 4 };
  return `${(amount / 10 ** digits).toLocaleString("en", format)} ${currency}`;
}

export const fraction = (written) => written.split("/").map(Number).reduce((above, below) => above / below);

export function goods(each) {
  const key = ["item", "currency", "energy", "pass"].find((word) => each[word]);
  if (!key) return code(JSON.stringify(each));
  const quantity = each.days ? counted(each.days, "day") : number(each.count ?? each.amount ?? 1);
  const section = SECTIONS[each.kind === "currency" ? "currency" : key]; // A prize calls its currency `item`.
  const lasting = each.expires_after_days && quiet(` for ${counted(each.expires_after_days, "day")}`);
  const until = each.expires_at && quiet(" until ", isInstant(each.expires_at) ? time(each.expires_at) : text(each.expires_at));
  return element("span", {}, named(section, each[key]), ` × ${quantity}`, lasting, until);
}

export const allGoods = (list) => lines(list.map(goods));
export const playerLink = (id) => id && link("player", { id }, text(id));
export const orderLink = ({ store, order }) => link("order", { store, order }, text(order));
export const transactionLink = (id) => id && link("transaction", { id }, code(id.slice(0, 8)));

const SECTIONS = {
  item: "items",
  currency: "currencies",
  energy: "energies",
  pass: "passes",
  lottery: "lotteries",
  product: "products",
  pack: "packs",
};

// A step's arguments or an act's details. What it does not know, it shows as written.
export function particulars(fields) {
  const given = Object.entries(fields ?? {}).filter(([, value]) => value != null && value !== "");
  return lines(given.map(([key, value]) => element("span", {}, particular(key, value))));
}

function particular(key, value) {
  const listed = Array.isArray(value) && value.every((each) => each && typeof each === "object");
  if (listed && key === "steps") return value.map(step);
  if (listed && (key === "rewards" || key === "prizes")) return allGoods(value);
  const label = quiet(`${spaced(key)} `);
  if (typeof value === "number") return [label, number(value)];
  if (typeof value !== "string") return [label, code(JSON.stringify(value))];
  if (own(SECTIONS, key)) return [label, named(SECTIONS[key], value)];
  return [label, key.endsWith("_at") && isInstant(value) ? time(value) : text(value)];
}

const step = ({ action, ...fields }) => [!fields.rewards && lines(code(action)), particulars(fields)];
