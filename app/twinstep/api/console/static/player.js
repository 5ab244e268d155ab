// One player's page. A further section is one more entry in HOLDINGS or RECORDS.

import { playerPath } from "./api.js";
import { REDEEMED } from "./codes.js";
import { badge, button, card, element, heading, lines, quiet, text } from "./dom.js";
import { ENERGY, PASSES } from "./energy.js";
import { sendGift } from "./gifts.js";
import { list, pagesOf } from "./lists.js";
import { refundButton } from "./orders.js";
import { may } from "./session.js";
import { TIMELINE_COLUMNS } from "./timeline.js";
import { allGoods, counted, fraction, idsIn, money, named, number, orderLink, time } from "./words.js";

// `view` is a route under the player's, and `entries` finds the rows in its answer.
// One that `needs` a section of the catalogue shows only if that has entries.
const HOLDINGS = [
  {
    title: "Wallet",
    view: "wallet",
    entries: ({ balances }) => Object.entries(balances).map(([id, balance]) => ({ id, ...balance })),
    empty: "The game has no currency.",
    columns: {
      Currency: ({ id }) => named("currencies", id),
      Total: ({ total }) => element("strong", {}, number(total)),
      Free: ({ free }) => number(free),
      Paid: ({ paid }) => number(paid),
      Debt: ({ debt }) => (debt ? element("strong.loss", {}, number(debt)) : quiet("0")),
    },
  },
  {
    title: "Paid lots",
    view: "wallet/lots",
    empty: "No paid currency.",
    columns: {
      Currency: (lot) => named("currencies", lot.currency),
      Left: (lot) => number(lot.units),
      "Paid for each": (lot) => money({ amount: fraction(lot.unit_price), currency: lot.paid_in }),
    },
  },
  {
    title: "Currency that expires",
    view: "wallet/expiring",
    empty: "Nothing expires.",
    columns: {
      Currency: (batch) => named("currencies", batch.currency),
      Left: (batch) => number(batch.amount),
      Expires: (batch) => [time(batch.expires_at), batch.expired && [" ", badge("lapsed")]],
    },
  },
  {
    title: "Inventory",
    view: "inventory",
    entries: ({ items }) => Object.entries(items),
    empty: "No items.",
    columns: { Item: ([id]) => named("items", id), Count: ([, count]) => number(count) },
  },
  ENERGY,
  PASSES,
  {
    title: "Limits and stock",
    view: "limits",
    empty: "No product has a limit.",
    columns: {
      Counter: ({ counter, everyone }) => [text(counter), everyone && [" ", badge("everyone")]],
      Used: ({ used, max }) => `${number(used)} of ${number(max)}`,
      Resets: (limit) => time(limit.resets_at) ?? quiet("Never"),
    },
  },
  {
    title: "Pity",
    view: "lotteries",
    entries: ({ entries }) => entries.filter(({ pity, box, chosen }) => pity.length || box || chosen),
    empty: "No lottery has pity or a box.",
    columns: {
      Lottery: ({ lottery }) => named("lotteries", lottery),
      Standing: ({ pity, box, chosen }) =>
        lines(pity.map(pityOfTier), chosen && choiceOfTier(chosen), box && `${counted(box.left, "prize")} left in the box`),
    },
  },
];

const RECORDS = [
  {
    title: "Inbox",
    view: "inbox",
    empty: "Nothing waits to be claimed.",
    columns: {
      Sent: (entry) => time(entry.sent_at),
      Rewards: (entry) => allGoods(entry.rewards),
      Message: (entry) => (entry.gift ? text(entry.message) : quiet("It did not fit when it was granted.")),
      Expires: (entry) => time(entry.expires_at) ?? quiet("Never"),
    },
  },
  {
    title: "Orders",
    view: "orders",
    empty: "No orders.",
    columns: {
      Credited: (order) => time(order.credited_at),
      Order: (order) => [quiet(`${order.store} `), orderLink(order)],
      Pack: (order) => [named("packs", order.pack), order.quantity > 1 && ` × ${order.quantity}`],
      Price: (order) => order.price && money(order.price),
      Status: (order) => element("div.buttons", {}, badge(order.status), order.sandbox && badge("sandbox"), refundButton(order)),
    },
  },
  REDEEMED,
  { title: "Timeline", view: "history", empty: "Nothing has happened yet.", columns: TIMELINE_COLUMNS },
];

function pityOfTier({ tier, pulls_since_hit: since, certain_within: within, featured_guaranteed: featured }) {
  const parts = [
    since != null && `${counted(since, "pull")} without one${within == null ? "" : `, certain within ${number(within)}`}`,
    featured ? "the next is featured" : since == null && "no guarantee",
  ];
  return element("span", {}, badge(tier), " ", parts.filter(Boolean).join("; "));
}

function choiceOfTier({ tier, item, certain_within: within }) {
  const said = item ? ["chose ", named("items", item), `, certain within ${counted(within, "hit")}`] : "has not chosen";
  return element("span", {}, badge(tier), " ", said);
}

export function playerPage({ id }) {
  function section({ title, view, entries = (answer) => answer.entries, ...shown }) {
    async function load(cursor) {
      const answer = await pagesOf(playerPath(id, view))(cursor);
      return { entries: entries(answer), next: answer.next };
    }
    return card(title, list({ load, ...shown }));
  }

  return [
    heading("Player", id, may("support") && button("Send a gift", () => sendGift(id), "primary")),
    element("div.holdings", {}, HOLDINGS.filter(({ needs }) => !needs || idsIn(needs).length).map(section)),
    RECORDS.map(section),
  ];
}
