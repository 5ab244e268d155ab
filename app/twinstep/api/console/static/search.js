// What the search box found.

import { get } from "./api.js";
import { address, card, element, heading, link, note, table, text } from "./dom.js";

export async function searchPage({ q }) {
  if (!q) {
    const kinds = [
      ["A player's id", "Their wallet, items, pity, inbox, orders and timeline."],
      ["A transaction's id", "Each of its steps, and when it was done. Kept for 30 days."],
      ["A store's order id", "Who paid, what they were given, and any refund."],
    ];
    const columns = { "Search for": ([kind]) => kind, "To see": ([, shows]) => shows };
    return [heading("", "Find"), card("Paste a whole id in the search box", table(columns, kinds))];
  }
  const { players, transactions, orders } = await get("search", { q });
  const found = [
    ...players.map((id) => ({ kind: "Player", id, page: "player", at: { id } })),
    ...transactions.map((id) => ({ kind: "Transaction", id, page: "transaction", at: { id } })),
    ...orders.map((at) => ({ kind: `Order from ${at.store}`, id: at.order, page: "order", at })),
  ];
  if (found.length === 1) return address(found[0].page, found[0].at);
  if (found.length) {
    const columns = { Kind: ({ kind }) => kind, Id: ({ id, page, at }) => link(page, at, text(id)) };
    return [heading("Search", q), card("Several things have this id", table(columns, found))];
  }
  return [
    heading("Search", q),
    card(
      "Nothing found",
      note("neutral", "No player, transaction or order has this id. It must be whole, with the same capitals."),
      element("p", {}, "A player who has never had anything is not found. ", link("player", { id: q.trim() || q }, "Open it as a player")),
    ),
  ];
}
