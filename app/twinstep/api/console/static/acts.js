// The one way in which the console changes anything: a reason, a confirmation, and one key.

import { kept, post } from "./api.js";
import { button, buttons, byId, element, facts, field, fill, lines, note, text, warning } from "./dom.js";
import { me } from "./session.js";
import { transactionLink } from "./words.js";

const MAX_REASON_LENGTH = 500;
// These turn a request away unread, so they say nothing about an earlier try of it.
const TURNED_AWAY = [401, 403, 429];

// Requests that were sent and have no known outcome. They outlive a reload, with their keys.
const unsettled = () => kept.get(`unsettled ${me?.actor}`) ?? [];

function setUnsettled(request, isUnsettled) {
  const name = `unsettled ${request.actor}`;
  const others = (kept.get(name) ?? []).filter(({ key }) => key !== request.key);
  kept.set(name, isUnsettled ? [...others, request] : others);
}

export function showUnsettled() {
  const reminder = (request) =>
    warning(
      "wary",
      element("span", {}, element("strong", {}, "Outcome unknown: "), text(request.title), " (", text(request.body.reason), ")"),
      buttons(
        button("Try again", () => send(openDialog(request.title), request)),
        button("Dismiss", () => (setUnsettled(request, false), showUnsettled()), "plain"),
      ),
    );
  fill(byId("unsettled"), unsettled().map(reminder));
}

/**
 * Asks for an act's fields and its reason, then for confirmation, and then does it once.
 * `describe` reads the fields, and gives the request's `path` and `body` and a `summary` of facts.
 */
export function act({ title, verb, consequence, fields = [], describe, dangerous = false }) {
  const dialog = openDialog(title);
  const reason = element("input", { required: true, maxLength: MAX_REASON_LENGTH, autocomplete: "off" });
  reason.oninput = () => reason.setCustomValidity(reason.value.trim() ? "" : "Give a reason.");
  const form = element(
    "form",
    { onsubmit: (event) => (event.preventDefault(), review()) },
    fields,
    field("Reason", reason, "For the staff log, such as a ticket's number. No player sees it."),
    buttons(element("button.primary", {}, "Review"), button("Close", dialog.close)),
  );

  function edit() {
    dialog.show(form);
    form.elements[0].focus();
  }

  function review() {
    const { path, body = {}, summary } = describe();
    const what = JSON.stringify([path, body]);
    // Whoever fills in the same form again after an unknown outcome means the same act.
    const earlier = unsettled().find((each) => each.what === what);
    const key = earlier?.key ?? crypto.getRandomValues(new BigUint64Array(2)).join("-");
    const request = { actor: me.actor, title, what, path, key, body: { ...body, reason: reason.value.trim() } };
    dialog.show(
      facts({ ...summary, Reason: text(request.body.reason) }),
      note("neutral", consequence),
      earlier && note("wary", "You sent this before, and its outcome is unknown. It will be done only once."),
      buttons(button(verb, () => send(dialog, request, edit), dangerous ? "danger" : "primary"), button("Back", edit)),
    );
  }

  edit();
}

async function send(dialog, request, edit) {
  const triedBefore = unsettled().some(({ key }) => key === request.key);
  const close = button("Close", dialog.close);
  setUnsettled(request, true);
  dialog.show(element("p.quiet", { role: "status" }, "Sending…"));
  try {
    const answer = await post(request.path, request.body, request.key);
    setUnsettled(request, false);
    dialog.show(outcome(answer), buttons(close));
  } catch (failure) {
    if (!failure.status || failure.status >= 500 || (triedBefore && TURNED_AWAY.includes(failure.status))) {
      const advice = "It may or may not have been done. Trying again is safe: it will not be done twice.";
      dialog.show(
        warning("wary", lines(element("strong", {}, "Outcome unknown"), failure.status < 500 && failure.message, advice)),
        buttons(button("Try again", () => send(dialog, request, edit), "primary"), close),
      );
    } else {
      setUnsettled(request, false);
      dialog.show(
        warning("bad", lines(element("strong", {}, "Not done"), text(failure.message))),
        buttons(edit && button("Back", edit), close),
      );
    }
  }
  showUnsettled();
  dialog.afterClosing(() => dispatchEvent(new Event("acted")));
}

function outcome(answer) {
  const pending = answer.status === "pending";
  const said = lines(
    element("strong", {}, pending ? "Accepted" : "Done"),
    pending && "It has not finished yet. A worker will carry on with it.",
    answer.moved != null && `Messages moved back: ${answer.moved}`,
    answer.steps && element("span", {}, "Transaction ", transactionLink(answer.id)),
  );
  return element(`div.note.${pending ? "neutral" : "good"}`, { role: "status" }, said);
}

function openDialog(title) {
  const content = element("div.content", { tabIndex: -1 });
  const node = element("dialog", { ariaLabel: title }, element("h2", {}, text(title)), content);
  // The second click of a double click would land on whatever the first one brought up.
  const ignoreRepeat = (event) => {
    if (event.detail < 2 || !event.target.closest("button, a")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  node.addEventListener("click", ignoreRepeat, { capture: true });
  node.onclose = () => (node.remove(), showUnsettled());
  document.body.append(node);
  node.showModal();
  return {
    close: () => node.close(),
    // No button takes the focus, so a key that is held down confirms nothing.
    show: (...children) => fill(content, children).focus(),
    afterClosing: (then) => (node.isConnected ? node.addEventListener("close", then) : then()),
  };
}
