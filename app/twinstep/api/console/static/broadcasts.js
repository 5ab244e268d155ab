// The page of broadcasts.

import { act } from "./acts.js";
import { badge, button, card, heading, text } from "./dom.js";
import { sendBroadcast, summaryOf } from "./gifts.js";
import { list, pagesOf } from "./lists.js";
import { may } from "./session.js";
import { allGoods, time } from "./words.js";

export function broadcastsPage() {
  const columns = {
    Sent: (each) => time(each.sent_at),
    Message: (each) => text(each.message),
    Rewards: (each) => allGoods(each.rewards),
    Expires: (each) => time(each.expires_at),
    Status: (each) => badge(each.status),
    ...(may("admin") && { Actions: (each) => each.status === "live" && button("Withdraw", () => withdraw(each)) }),
  };
  return [
    heading("", "Broadcasts", may("admin") && button("Send a broadcast", sendBroadcast, "primary")),
    card("Live, or sent in the last 30 days", list({ load: pagesOf("broadcasts"), columns, empty: "There are none." })),
  ];
}

function withdraw(broadcast) {
  act({
    title: "Withdraw a broadcast",
    verb: "Withdraw",
    dangerous: true,
    consequence: "It leaves every inbox. What has been claimed stays claimed.",
    describe: () => ({ path: `broadcasts/${broadcast.id}/withdraw`, summary: summaryOf(broadcast) }),
  });
}
