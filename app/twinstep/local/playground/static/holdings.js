// The inventory, the inbox, and a form that sends any gift.

import { button, byId, element, options, show, showList } from "./dom.js";
import { number, own, timeUntil } from "./words.js";

const GIFTS = { item: ["items", "count"], currency: ["currencies", "amount"], energy: ["energies", "amount"], pass: ["passes", "days"] };
const WAYS_TO_MAKE_ROOM = 2;

export function showInventory({ inventory, names }) {
  const stacks = Object.entries(inventory).map(([item, count]) =>
    element("li", { id: `item-${item}` }, `${names.of("items", item)} `, element("strong", {}, number(count))));
  showList("inventory", stacks, "Nothing yet.");
}

export function showInbox(view, acts) {
  showList("inbox", view.inbox.map((entry) => letter(entry, view, acts)), "Nothing is waiting.");
  const gifts = Object.entries(GIFTS).flatMap(([key, [section]]) => view.names.all(section).map(([id, name]) => [`${key}:${id}`, name]));
  show("gift-what", options(gifts));
  byId("gift").disabled = !gifts.length;
}

export function chosenGift() {
  const [, key, id] = byId("gift-what").value.match(/^(\w+):(.*)/);
  const reward = { [key]: id, [GIFTS[key][1]]: byId("gift-count").valueAsNumber };
  return { action: "inbox.send", rewards: [reward], message: "With our thanks." };
}

function letter(entry, view, { claim, buy }) {
  const contents = view.names.allGoods(entry.rewards);
  const notes = [entry.gift ? entry.message : "It did not fit.", entry.expires_at && `Expires in ${timeUntil(entry.expires_at)}.`];
  const uses = usesOf(entry, view).map((product) =>
    button(`room-${entry.id}-${product.id}`, view.names.of("products", product.id), () => buy(product), { className: "link" }));
  return element("li", { id: `letter-${entry.id}` },
    element("div", {},
      element("strong", {}, contents),
      element("p.small.quiet", {}, notes.filter(Boolean).join(" ")),
      uses.length > 0 && element("p.small.quiet", {}, "To make room: ", uses)),
    button(`claim-${entry.id}`, "Claim", () => claim(entry), { ariaLabel: `Claim ${contents}` }));
}

// The products that use up what an entry holds, if the player has some already.
function usesOf(entry, { products, inventory }) {
  const held = entry.rewards.map((reward) => reward.item).filter((item) => own(inventory, item));
  return products.filter((product) => product.available && held.some((item) => own(product.price, item))).slice(0, WAYS_TO_MAKE_ROOM);
}
