import { Player, call, pause } from "./api.js";
import { alertIn, byId, element, fill } from "./dom.js";
import { showPacks } from "./packs.js";
import * as panels from "./panels.js";
import { isOver, waterfall } from "./waterfall.js";

const MAX_WATERFALLS = 4;
const FOLLOW_FOR_MS = 30_000;
const EXPLANATIONS = {
  queue: "The conventional way: store the purchase, enqueue it, and wait for a worker at each hop.",
  hedged: "Enqueue each step with a one-second delay, and run it at once too.",
  fused: "Hedged, and steps in the same table share one commit.",
};
const ABANDONING = {
  hedged: " The inline run will stop dead after the charge, and the late copy will deliver.",
  fused: " That leaves no gap after the charge, so the inline run will stop dead just before it.",
};

const controls = byId("controls").elements;
let player, names, version;
let tiers = [];
let latestRefresh = 0;

const reported = (work) => async (...args) => {
  try {
    alertIn("trouble", null);
    await work(...args);
  } catch (error) {
    alertIn("trouble", error.message);
  }
};
const thenRefresh = (work) => reported(async (...args) => {
  await work(...args);
  await refresh();
});

const give = thenRefresh((step) => player.give(step));
const claim = thenRefresh((entry) => player.post(`/v1/me/inbox/${encodeURIComponent(entry.id)}/claim`));
const buyPack = thenRefresh((pack) => player.post("/v1/orders", { store: "pretend", receipt: `${pack.id}:${crypto.randomUUID()}` }));
const refund = thenRefresh((order) => player.refund(order));

async function refresh() {
  const turn = ++latestRefresh;
  const lottery = encodeURIComponent(byId("lottery").value);
  const paths = ["/v1/me/wallet", "/v1/products", "/v1/me/inventory", "/v1/me/inbox", "/v1/packs", "/v1/me/orders"];
  if (lottery) paths.push(`/v1/lotteries/${lottery}/odds`, `/v1/me/lotteries/${lottery}`);
  const [wallet, shop, inventory, inbox, packs, orders, odds, standing] = await Promise.all(paths.map((path) => player.get(path)));
  tiers = odds?.tiers.map((tier) => tier.name) ?? [];
  if (turn !== latestRefresh) return;
  panels.showWallet(wallet, names, give);
  panels.showShop(shop, names, buy);
  panels.showInventory(inventory, names);
  panels.showInbox(inbox, names, claim);
  showPacks(packs, orders, wallet, names, buyPack, refund);
  panels.showLottery(odds ?? { tiers: [] }, standing ?? { pity: [] }, names);
}

const buy = reported(async (product) => {
  const mode = controls.mode.value;
  const abandon = controls.abandon.checked && mode !== "queue";
  byId("outcome").textContent = "Buying…";
  fill("prizes", []);
  const { id } = await player.post("/playground/purchases", { product: product.id, mode, abandon });
  const chart = element("article");
  const earlier = [...byId("waterfalls").querySelectorAll("article")].slice(0, MAX_WATERFALLS - 1);
  fill("waterfalls", [chart, ...earlier]);
  if (abandon) refresh();
  for (const began = Date.now(); Date.now() - began < FOLLOW_FOR_MS; await pause(150)) {
    const spans = await call(`/playground/timings/${id}`);
    chart.replaceChildren(...waterfall(product.name || product.id, mode, spans));
    if (isOver(mode, spans, Date.now() - began)) return;
  }
});

// As in a game, the push starts the animation and then ends it, whichever copy did the work.
const hear = reported(async ({ type, data }) => {
  if (type === "lottery.drawn") {
    if (names.lotteries.has(data.lottery)) byId("lottery").value = data.lottery;
    return;
  }
  await refresh();
  if (!data.product) return;
  const refused = type === "transaction.refused";
  byId("outcome").textContent = refused ? `Refused: ${data.code.replaceAll("_", " ")}. Nothing was charged.` : "Delivered.";
  panels.showPrizes(data.prizes ?? [], names, tiers);
});

async function lookAtCatalog() {
  const catalog = await call("/playground/catalog");
  alertIn("mistake", catalog.mistake && `${catalog.mistake}\nStill serving the last good catalogue.`);
  if (catalog.version === version) return false;
  version = catalog.version;
  names = Object.fromEntries(["currencies", "items", "lotteries"].map((kind) => [kind, new Map(catalog[kind])]));
  const chosen = byId("lottery").value;
  fill("lottery", catalog.lotteries.map(([value, name]) => element("option", { value, selected: value === chosen }, name)));
  byId("gift").disabled = !names.items.size;
  return true;
}

const signIn = thenRefresh(async () => {
  player?.signOut();
  player = await Player.signIn(byId("player").value, hear);
});

function explain() {
  const mode = controls.mode.value;
  controls.abandon.disabled = mode === "queue";
  byId("explanation").textContent = EXPLANATIONS[mode] + (controls.abandon.checked ? ABANDONING[mode] ?? "" : "");
}

byId("controls").onchange = explain;
byId("lottery").onchange = reported(refresh);
byId("gift").onclick = () => {
  const item = [...names.items.keys()].at(-1);
  give({ action: "inbox.send", rewards: [{ item, count: 3 }], message: "With our thanks." });
};
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn();
};

explain();
await reported(lookAtCatalog)();
await signIn();
for (;;) {
  await pause(1000);
  if (await lookAtCatalog().catch(() => false)) await reported(refresh)();
}
