// One card for each request, which shows that request's outcome and no other's.

import { rankOf } from "./banner.js";
import { badge, byId, element, show, showList } from "./dom.js";
import { isSettled } from "./session.js";
import { number, own } from "./words.js";

const MAX_TOASTS = 3;

// A toast stays while its outcome is unknown, and fades some seconds after it is known.
export function showOutcomes(receipts, names, online) {
  const isNews = receipts.length > 0 && !byId(`outcome-${receipts[0].key}`);
  showList("outcomes", receipts.map((receipt) => card(receipt, names, online)), "Top up, then buy something. Each purchase gets its own outcome here.");
  if (isNews) byId("outcomes").scrollTop = 0;
  show("toasts", receipts.slice(0, MAX_TOASTS).reverse().map((receipt) => {
    const { tone, word, why } = verdict(receipt, online);
    return element(`li.${isSettled(receipt) ? "settled" : ""}`, { id: `toast-${receipt.key}`, ariaAtomic: true },
      badge(tone, word), " ", element("strong", {}, title(receipt.action, names)), " ", receipt.outcome?.detail && why);
  }));
}

function title(action, names) {
  if (action.kind === "buy") return names.of("products", action.product);
  if (action.kind === "order") return names.of("packs", action.receipt.replace(/:[^:]*$/, ""));
  if (action.kind === "redeem") return `The code ${action.code}`;
  return "From the inbox";
}

// An unknown outcome is never shown as a failure, since it may yet be delivered.
function verdict({ outcome, progress, transaction, spans }, online) {
  if (outcome?.status === "completed") return { tone: "good", word: "Delivered" };
  if (outcome?.code) return { tone: "bad", word: "Refused", why: outcome.detail };
  if (outcome?.lapsed) return { tone: "wary", word: "Unknown", why: "It is too old to ask about safely." };
  const pending = (why) => ({ tone: "wary", word: "Pending", why });
  if (!online) return pending("The server is offline. This is saved, and will be asked about again with the same key.");
  if (spans.some((span) => span.error)) return pending("A step failed, and the server will try it again. It ends in delivery or an exact refund.");
  if (transaction) return pending("The server has stored it, and will finish it.");
  if (outcome || progress.state === "retrying") return pending("No answer yet. Asking again with the same key, so it is charged once at most.");
  return { tone: "plain", word: "Sending" };
}

function card(receipt, names, online) {
  const { key, action, outcome, transaction, spans, changes = [] } = receipt;
  const { tone, word, why } = verdict(receipt, online);
  const error = !isSettled(receipt) && spans.findLast((span) => span.error)?.error;
  const inConsole = transaction && `/console#transaction?${new URLSearchParams({ id: transaction.id })}`;
  return element("li.outcome", { id: `outcome-${key}` },
    element("div.heading", {},
      element("h3", {}, badge(tone, word), " ", title(action, names)),
      inConsole && element("a.small.quiet", { href: inConsole }, "In the console")),
    why && element("p", {}, why),
    outcome?.code && element("p.small.quiet", {}, element("code", {}, outcome.code), " This request charged nothing."),
    error && element("pre.error", {}, error),
    element("ul.changes", {}, netChanges(changes, transaction).map((each) => change(each, names))),
    transaction?.prizes.length > 0 && prizes(transaction, names),
    transaction && ownResults(transaction));
}

function prizes({ prizes: drawn, received, steps }, names) {
  const tiers = names.tiers(steps.find((step) => step.action === "lottery.draw")?.result?.lottery);
  return element("ol.prizes", {}, drawn.map((prize, place) =>
    element(`li.${rankOf(prize.tier, tiers)}`, {},
      element("span.tier", {}, prize.tier, received?.[place]?.new && element("em", {}, " new")),
      element("strong", {}, names.prize(prize)),
      became(prize, received?.[place]?.became, names))));
}

function became(prize, parts, names) {
  const asDrawn = (part) => !part.inbox && prize.kind !== "bundle" && (part.item ?? part.currency) === prize.item;
  if (!parts || parts.every(asDrawn)) return null;
  const phrases = parts.map((part) => names.goods(part) + (part.inbox ? " in the inbox" : ""));
  return element("span.became", {}, `→ ${phrases.join(", ")}`);
}

// One for each balance, less what time alone did and the gains that the prizes already show.
function netChanges(changes, transaction) {
  const parts = (transaction?.received ?? []).flatMap((each) => each?.became ?? []);
  const shown = new Set(parts.map((part) => part.inbox ?? part.item ?? part.currency));
  const caused = changes.filter(({ name, delta, note }) => !note.refill && !note.expired && !(delta > 0 && shown.has(name)));
  return [...Map.groupBy(caused, ({ kind, name }) => `${kind} ${name}`).values()]
    .map((all) => ({ ...all[0], delta: all.reduce((sum, each) => sum + each.delta, 0) }))
    .filter(({ kind, delta }) => (kind === "inbox" ? delta > 0 : delta));
}

function change({ kind, name, delta, note }, names) {
  const subjects = {
    wallet: names.of("currencies", name),
    wallet_debt: `${names.of("currencies", name)} of debt`,
    item: names.of("items", name),
    energy: names.of("energies", name),
    pass: `days of ${names.of("passes", name)}`,
    inbox: `${names.goods({ ...note, count: 1 }).replace(/^1 /, "")} in the inbox`,
  };
  const from = note.converted_from && ` from a spare ${names.of("items", note.converted_from)}`;
  const gain = delta > 0 !== (kind === "wallet_debt");
  return element(`li.${gain ? "good" : ""}`, {}, `${delta > 0 ? "+" : "−"}${number(Math.abs(delta))} `, own(subjects, kind) ?? `${kind} ${name}`, from);
}

const BUILT_IN = /^(wallet|inventory|lottery|limit|energy|pass|require|inbox|order|store|step_up|pay|code)\./;

// What a studio's own steps returned.
const ownResults = ({ steps }) =>
  steps
    .filter(({ action, result }) => result && !BUILT_IN.test(action))
    .map(({ action, result }) => element("p.small.quiet", {}, element("code", {}, `${action} ${JSON.stringify(result)}`)));
