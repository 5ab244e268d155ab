// Who is signed in, and the form on which they do so.

import { call, get, kept } from "./api.js";
import { button, buttons, element, field, fill, heading, warning } from "./dom.js";

const ROLES = ["read", "support", "admin"];

export let me = null;

export const may = (role) => ROLES.indexOf(me?.role) >= ROLES.indexOf(role);

export async function identify() {
  me = await get("me");
}

export function forget() {
  me = null;
  kept.set("token", null);
}

// As people copy it: wrapped over lines, in quotes, or with the header's own words.
const tokenIn = (pasted) => pasted.replace(/^\W*(authorization:)?\s*bearer\s/i, "").replace(/[\s\p{Cf}"'“”‘’`]/gu, "");

export function signInPage(onToken, why) {
  const trouble = element("div", {}, why && warning("bad", why));
  const complain = (message) => fill(trouble, warning("bad", message));
  const input = element("input", { type: "password", required: true, autocomplete: "off" });

  function use(token) {
    if (!/^[\w.=-]+$/.test(token)) return complain("That is not a token. Copy it again, whole.");
    kept.set("token", token);
    onToken();
  }

  function onsubmit(event) {
    event.preventDefault();
    use(tokenIn(input.value));
  }

  const asDeveloper = (role) =>
    call(`playground/staff-tokens/${role}`, { method: "POST" }).then(use, (failure) => complain(failure.message));

  return element(
    "div.card.sign-in",
    {},
    heading("", "Sign in"),
    trouble,
    "dev" in document.body.dataset && [
      element("p.quiet", {}, "This is a development server, so you need no token."),
      buttons(
        button("Continue as admin", () => asDeveloper("admin"), "primary"),
        button("As support", () => asDeveloper("support")),
        button("As read", () => asDeveloper("read")),
      ),
    ],
    element(
      "form",
      { onsubmit },
      field("Token", input, "Paste your own staff token. It is kept only until you close this tab."),
      buttons(element("button.primary", {}, "Sign in")),
    ),
  );
}
