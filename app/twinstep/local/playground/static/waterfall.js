// Draws one purchase from the engine's own timings.

import { element } from "./dom.js";

const COPIES = { inline: "inline", late: "late copy", queue: "worker" };
// The inline work takes milliseconds and the late copy comes after a second, so the axis is cut.
const QUIET_MS = 400;
const CUT_SHARE = 0.12;
const LATE_MS = 3000;

const ms = (value) => `${value < 100 ? value.toFixed(1) : Math.round(value).toLocaleString("en")} ms`;
const start = (span) => span.end_ms - span.took_ms;

function summarise(actions) {
  const counts = new Map();
  for (const action of actions) counts.set(action, (counts.get(action) ?? 0) + 1);
  return [...counts].map(([action, n]) => (n > 1 ? `${action} ×${n}` : action)).join(", ");
}

function label(span, mode) {
  switch (span.name) {
    case "enqueued":
      return mode === "queue" ? "enqueue" : "enqueue, 1 s delay";
    case "given_up":
      return "enqueue, given up";
    case "committed":
      if (span.undone.length) return `undo ${summarise(span.undone)}`;
      return summarise(span.applied) || (span.code ? "store the refusal" : "store as pending");
    case "answered":
      return `answer: ${span.status}`;
    default:
      return { read: "read", called: "remote step", conflict: "conflict", pushed: "push",
        noop: "nothing to do", abandoned: "abandoned" }[span.name];
  }
}

// Maps a time to a share of the width, squeezing the longest silence into CUT_SHARE of it.
function axis(spans) {
  let [end, from, to] = [0, 0, 0];
  for (const span of spans) {
    if (start(span) - end > Math.max(QUIET_MS, to - from)) [from, to] = [end, start(span)];
    end = Math.max(end, span.end_ms);
  }
  const cut = to ? CUT_SHARE : 0;
  const perMs = (0.98 - cut) / Math.max(end - (to - from), 1);
  const at = (time) => (to && time >= to ? cut + (time - (to - from)) * perMs : time * perMs);
  return { at, cut: to ? at(from) : null };
}

function bar(className, left, width) {
  const node = element("i", { className });
  node.style.left = `${left * 100}%`;
  node.style.width = `${width * 100}%`;
  return node;
}

function verdict(spans) {
  const end = spans.find((span) => span.name === "committed" && span.status !== "pending");
  if (!end) return "pending…";
  const how = end.status === "refused" ? "refused" : end.by === "late" ? "rescued" : "delivered";
  return `${how} in ${ms(end.end_ms)}`;
}

export function waterfall(title, mode, recorded) {
  const firstNoop = recorded.find((span) => span.name === "noop");
  const spans = recorded
    .filter((span) => span.name !== "noop" || span === firstNoop)
    .map((span) => (span.name === "answered" ? { ...span, took_ms: 0 } : span))
    .sort((a, b) => start(a) - start(b));
  const { at, cut } = axis(spans);
  const rows = spans.map((span) =>
    element("li", { className: `${span.by} ${span.name}` },
      element("span", { className: "copy" }, COPIES[span.by]),
      element("span", { className: "what" }, label(span, mode)),
      element("span", { className: "track" },
        cut !== null && bar("cut", cut + 0.02, CUT_SHARE - 0.04),
        bar("bar", at(start(span)), at(span.end_ms) - at(start(span)))),
      element("span", { className: "when" }, ms(span.end_ms))));
  return [
    element("h3", {},
      element("span", {}, title), element("span", { className: "tag" }, mode),
      element("span", { className: "verdict" }, verdict(spans))),
    element("ol", {}, ...rows),
  ];
}

// The last thing to happen is a late copy that finds nothing to do or, in the baseline, the end.
// A send that was given up may never have arrived, so its late copy gets only so long to come.
export function isOver(mode, spans, followedMs) {
  const has = (name) => spans.some((span) => span.name === name);
  const ended = spans.some((span) => span.status !== "pending");
  return ended && (mode === "queue" || has("noop") || (!has("enqueued") && followedMs > LATE_MS));
}
