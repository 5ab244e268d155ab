import { Client, type Outcome } from "twinstep-client";
import { folderStore } from "twinstep-client/node";

const [url, player, token] = process.argv.slice(2);
// In a browser, the store is webStore(localStorage).
const shop = new Client({ url, player, getToken: () => token, store: folderStore("saves") });

async function show(outcome: Outcome) {
  if (outcome.status === "completed") console.log("Bought:", outcome.transaction.product);
  else if (outcome.status === "unknown") console.log("Not known yet:", outcome.why);
  else console.log("Not charged:", outcome.code);
  await shop.acknowledge(outcome.key); // It keeps one that may still be learnt.
}

for (const outcome of await shop.resume()) await show(outcome);
await show(await shop.buy("potion", { expectedPrice: { gem: 100 } }));
