// Packs, bought from the pretend store and refunded by the admin's route.

import { element, fill, number } from "./dom.js";

const MAX_ORDERS = 3;

function money({ amount, currency }) {
  const format = new Intl.NumberFormat("en", { style: "currency", currency });
  return format.format(amount / 10 ** format.resolvedOptions().maximumFractionDigits);
}

export function showPacks(packs, orders, { balances }, names, buy, refund) {
  const nameOf = (id) => packs.entries.find((pack) => pack.id === id)?.name || id;
  const row = (text, note, control) =>
    element("li", {}, element("span", {}, text, element("span", { className: "quiet small" }, ` ${note}`)), control);
  const offers = packs.entries.map((pack) =>
    row(nameOf(pack.id), pack.remaining === null ? "" : `${pack.remaining} left`,
      element("button", { id: `pack-${pack.id}`, disabled: !pack.available, onclick: () => buy(pack) }, `Pay ${money(pack.price)}`)));
  const bought = orders.entries.slice(0, MAX_ORDERS).map((order) =>
    row(nameOf(order.pack), order.status,
      order.status === "credited" && element("button", { id: `refund-${order.order}`, onclick: () => refund(order) }, "Refund")));
  const debts = Object.entries(balances).filter(([, { debt }]) => debt).map(([currency, { debt }]) =>
    row(`Owes ${number(debt)} ${names.currencies.get(currency)}`, "Whatever comes in pays this first."));
  fill("packs", [...offers, ...bought, ...debts], "The catalogue has no pack.");
}
