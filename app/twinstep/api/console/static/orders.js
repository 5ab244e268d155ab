// One store order, and its refund.

import { act } from "./acts.js";
import { get, orderPath } from "./api.js";
import { badge, button, card, element, facts, field, heading, table, text } from "./dom.js";
import { may } from "./session.js";
import { allGoods, fraction, money, named, number, playerLink, time, transactionLink } from "./words.js";

const percent = (share) => `${number(100 * fraction(share))}%`;

export async function orderPage(ids) {
  const order = await get(orderPath(ids));
  const refunds = {
    Time: (each) => time(each.at),
    "Refunded in all": (each) => percent(each.share),
    Amount: ({ amount }) => amount != null && order.price && money({ ...order.price, amount }),
  };
  return [
    heading(`Order from ${order.store}`, order.order, refundButton(order)),
    card(
      "Summary",
      facts({
        Status: [badge(order.status), order.sandbox && [" ", badge("sandbox")]],
        Reason: text(order.reason),
        Player: playerLink(order.player),
        Pack: [named("packs", order.pack), order.quantity > 1 && ` × ${order.quantity}`],
        Price: order.price && money(order.price),
        Credited: time(order.credited_at),
        Transaction: transactionLink(order.transaction),
        Given: allGoods(order.given),
        "Taken back": allGoods(order.taken),
        "Became debt": allGoods(order.debt),
        "Not taken back": allGoods(order.not_taken),
      }),
    ),
    order.refunds.length > 0 && card("Refunds", table(refunds, order.refunds)),
  ];
}

export function refundButton(order) {
  const refunded = fraction(order.refunds.at(-1)?.share ?? "0");
  return may("admin") && refunded < 1 && button("Refund", () => refund(order, refunded));
}

function refund(order, refunded) {
  // Less than is refunded already would reverse that refund.
  const min = Math.floor(100 * refunded) + 1;
  const share = element("input", { type: "number", required: true, min, max: 100, step: "any", value: 100 });
  act({
    title: `Refund order ${order.order}`,
    verb: "Refund order",
    dangerous: true,
    consequence:
      "This takes back what the order gave, and currency that was spent becomes debt. " +
      "It moves no real money: pay that back in the store.",
    fields: field("Percent", share, "Of the whole order, with any earlier refund included."),
    describe: () => ({
      path: `${orderPath(order)}/refund`,
      body: { percent: share.valueAsNumber },
      summary: {
        Player: text(order.player),
        Store: order.store,
        Pack: named("packs", order.pack),
        Price: order.price && money(order.price),
        "It gave": allGoods(order.given),
        Refund: `${share.valueAsNumber}%`,
      },
    }),
  });
}
