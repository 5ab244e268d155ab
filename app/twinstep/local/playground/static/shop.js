// Products, and packs from the pretend store.

import { badge, button, byId, element, quiet, show, showList } from "./dom.js";
import { money, number, own, sentence, timeUntil } from "./words.js";

const SOON_MS = 90 * 86_400_000;
const CLOSED = { requirement_not_met: "Locked", sale_not_started: "Not on sale yet", box_not_resettable: "Not yet" };

const draws = (product) => product.gives.some((step) => step.action === "lottery.draw");
const isPlain = (product) => product.remaining === null && !product.ends_at;
const isSoon = (instant) => Date.parse(instant) > Date.now() && Date.parse(instant) - Date.now() < SOON_MS;

export function showShop({ products, names }, { buy }) {
  const sought = byId("find").value.trim().toLowerCase();
  const found = products.filter(({ id }) => `${id} ${names.of("products", id)}`.toLowerCase().includes(sought));
  const shelf = (title, onIt) =>
    onIt.length > 0 && element("div", { id: `shelf-${title}` },
      element("h3", {}, title),
      element("div.shelf", {}, onIt.map((product) => card(product, names, buy))));
  show("shop",
    shelf("Draws", found.filter(draws).toSorted((a, b) => isPlain(b) - isPlain(a))),
    shelf("Exchanges", found.filter((product) => !draws(product))),
    !found.length && element("p.empty", {}, sought ? "No product has that in its name." : "The catalogue has no product on show."));
}

// One that is closed can still be pressed, to see how it is refused.
function card(product, names, buy) {
  const price = names.price(product.price) || "Free";
  const gives = names.gives(product.gives);
  return element(`button.product.${product.available ? "" : "closed"}`, { id: `buy-${product.id}`, title: product.id, onclick: () => buy(product) },
    element("strong", {}, names.of("products", product.id)),
    element("span.small.quiet", {}, gives && (draws(product) ? gives : `Gives ${gives}`)),
    element("span.terms", {}, element("span.price", {}, price), terms(product)));
}

function terms({ code, paid_only, stage, remaining, stock, resets_at, starts_at, ends_at }) {
  const closed = code && (code === "limit_reached" && stock === 0 ? "Sold out" : (own(CLOSED, code) ?? sentence(code)));
  return [
    paid_only && badge("plain", "paid only"),
    stage && badge("plain.own", `stage ${stage}`),
    closed ? badge("bad.own", closed) : remaining !== null && remaining !== stock && badge("plain.own", `${number(remaining)} left`),
    stock > 0 && badge("featured", `${number(stock)} in stock`),
    code && resets_at && badge("plain.own", `back in ${timeUntil(resets_at)}`),
    isSoon(starts_at) ? badge("plain", `starts in ${timeUntil(starts_at)}`) : isSoon(ends_at) && badge("plain", `ends in ${timeUntil(ends_at)}`),
  ];
}

export function showPacks({ packs, orders, names }, { buyPack, refund }) {
  showList("packs", packs.entries.map((pack) => offer(pack, names, buyPack)), "The catalogue has no pack.");
  show("orders", orders.map((each) => order(each, names, refund)));
}

function offer(pack, names, buyPack) {
  const contents = [pack.paid && `${names.goods(pack.paid)}, paid`, names.gives(pack.gives)];
  const bonus = names.gives(pack.first_time);
  return element("li", { id: `offer-${pack.id}` },
    element("div", {},
      element("strong", {}, names.of("packs", pack.id)), " ",
      pack.remaining !== null && badge("plain.own", `${number(pack.remaining)} left`),
      element("p.small.quiet", {}, contents.filter(Boolean).join(" · "), bonus && element("span.own", {}, ` · ${bonus} more the first time`))),
    button(`pack-${pack.id}`, `Pay ${money(pack.price)}`, () => buyPack(pack), { disabled: !pack.available }));
}

function order(bought, names, refund) {
  const name = bought.pack ? names.of("packs", bought.pack) : bought.order;
  const credited = bought.status === "credited";
  const lists = credited ? { Gave: bought.given } : { "Took back": bought.taken, "Left a debt of": bought.debt, "Could not take": bought.not_taken };
  const facts = Object.entries(lists).map(([what, goods]) => [what, names.allGoods(goods)]).filter(([, goods]) => goods);
  return element("li", { id: `order-${bought.store}-${bought.order}` },
    element("div", {},
      quiet("Order of "), name, " ", badge(credited ? "good" : "bad", bought.status),
      element("p.small.quiet", {}, facts.map(([what, goods]) => `${what} ${goods}.`).join(" "))),
    credited && button(`refund-${bought.order}`, "Refund", () => refund(bought), { ariaLabel: `Refund ${name}` }));
}
