// An entry of a player's history: a purchase, a draw, an order or an act of staff.

import { badge, element, lines, quiet, text } from "./dom.js";
import { allGoods, capitalised, named, number, own, particulars, signed, time, transactionLink } from "./words.js";

const TITLES = {
  "inbox.claim": "Claimed from the inbox",
  "order.credit": "Store order",
  "order.give": "Store order",
  "store.redeem": "Store order",
  "order.refund": "Order refunded",
  "order.take_back": "Order refunded",
  "order.settle": "Order refunded",
};

export const TIMELINE_COLUMNS = {
  Time: (entry) => time(entry.at),
  What: (entry) => lines(element("strong", {}, title(entry)), entry.act && byStaff(entry), entry.draws?.map(draw)),
  Changes: (entry) => [lines(entry.changes.map(change)), particulars(entry.details)],
  Transaction: (entry) => transactionLink(entry.transaction),
};

function title({ product, act, changes, draws }) {
  if (product) return named("products", product);
  if (act) return act === "transaction" ? "Adjustment" : capitalised(act);
  const known = changes.map(({ action }) => own(TITLES, action)).find(Boolean);
  return known ?? (draws?.length ? "Draw" : "Transaction");
}

const byStaff = ({ actor, reason }) => quiet("By ", text(actor), reason && [": ", text(reason)]);

const draw = ({ lottery, prizes }) =>
  element("div", {}, lottery && quiet("Drew from ", named("lotteries", lottery)), element("ol.prizes", {}, prizes.map(prize)));

function prize({ item, count, tier, featured, name, kind, rewards }) {
  const section = kind === "currency" ? "currencies" : "items";
  const contents = kind === "bundle" && Array.isArray(rewards) && allGoods(rewards);
  const what = item ? named(section, item) : text(String(name ?? "A prize"));
  return element("li", {}, tier && [badge(String(tier)), " "], what, count > 1 && ` × ${number(count)}`, featured && quiet(" featured"), contents);
}

function dates({ expiring, expired }, delta) {
  const said = ({ units, expires_at: at }) => [units < Math.abs(delta) && `, ${number(units)}`, expired ? " expired " : " until ", time(at)];
  return quiet(expiring.map(said));
}

function change({ kind, name, delta, balance, undo, note }) {
  const subjects = {
    wallet: () => [named("currencies", name), note.expiring && dates(note, delta)],
    item: () => named("items", name),
    energy: () => [named("energies", name), note.refill && " refilled"],
    pass: () => ["days of ", named("passes", name)],
    wallet_debt: () => [named("currencies", name), " of debt"],
    inbox: () => [named("items", note.item) ?? named("currencies", note.currency) ?? named("energies", note.energy), " in the inbox"],
  };
  return element(
    "span",
    {},
    element(`span.delta.${delta < 0 === (kind === "wallet_debt") ? "gain" : "loss"}`, {}, signed(delta)),
    " ",
    own(subjects, kind)?.() ?? text(`${kind} ${name}`),
    quiet(` → ${number(balance)}`, undo && ", undone"),
  );
}
