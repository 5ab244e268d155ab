// Currencies, energies and passes.

import { button, element, showList } from "./dom.js";
import { number, timeUntil } from "./words.js";

const TOP_UP = 3000;
const DATES_SHOWN = 2;

const isPast = (instant) => Date.parse(instant) <= Date.now();
const tile = (id, name, ...children) => element("li", { id }, element("h3", {}, name), children);
const note = (text, tone = "quiet") => text && element(`p.small.own.${tone}`, {}, text);

// Energy refills and currency expires with no event to say so.
export const isOutdated = ({ energies, expiring }) =>
  Object.values(energies).some((energy) => isPast(energy.next_at)) || expiring.some((lot) => !lot.expired && isPast(lot.expires_at));

export function showWallet({ wallet, expiring, energies, passes, names }, { give }) {
  const lotsOf = (id) => expiring.filter((lot) => lot.currency === id && !lot.expired);
  const tiles = [
    ...Object.entries(wallet).map(([id, balance]) => currency(id, names.of("currencies", id), balance, lotsOf(id), give)),
    ...Object.entries(energies).map(([id, held]) => energy(id, names.of("energies", id), held)),
    ...Object.entries(passes).map(([id, held]) => pass(id, names.of("passes", id), held)),
  ];
  showList("wallet", tiles, "The catalogue has no currency.");
}

// The notes come last, so that a button does not move under a finger that is tapping it.
function currency(id, name, { total, paid, debt }, lots, give) {
  const free = { action: "wallet.deposit", currency: id, amount: TOP_UP };
  const bought = { ...free, price: { amount: TOP_UP, currency: "JPY" } };
  const later = lots.slice(DATES_SHOWN).reduce((sum, lot) => sum + lot.amount, 0);
  return tile(`currency-${id}`, name,
    element("strong.own", { id: `balance-${id}` }, number(total)),
    element("div.top-ups", {},
      button(`free-${id}`, `+${number(TOP_UP)}`, () => give(free), { ariaLabel: `+${number(TOP_UP)} free ${name}` }),
      button(`paid-${id}`, "+ paid", () => give(bought), { ariaLabel: `+ paid: ${number(TOP_UP)} ${name}` })),
    note(paid > 0 && `${number(paid)} paid`),
    lots.slice(0, DATES_SHOWN).map((lot) => note(`${number(lot.amount)} will expire in ${timeUntil(lot.expires_at)}`, "wary")),
    note(later > 0 && `${number(later)} will expire later`, "wary"),
    note(debt > 0 && `Owes ${number(debt)}. Income pays that first.`, "bad"));
}

function energy(id, name, { amount, max, next_at }) {
  return tile(`energy-${id}`, name,
    element("strong.own", {}, number(amount), element("span.quiet", {}, ` / ${number(max)}`)),
    element("progress.own", { max, value: amount, ariaLabel: name }),
    note(next_at ? `More in ${timeUntil(next_at)}` : "Full"));
}

function pass(id, name, { ends_at }) {
  const active = ends_at && !isPast(ends_at);
  return tile(`pass-${id}`, name,
    element(`strong.own.${active ? "good" : "quiet"}`, {}, active ? "Active" : ends_at ? "Lapsed" : "None"),
    note(active && `Ends in ${timeUntil(ends_at)}`));
}
