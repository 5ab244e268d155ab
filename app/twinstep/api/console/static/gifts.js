// The forms for a gift to one player and for a broadcast to all of them.

import { act } from "./acts.js";
import { button, element, field, text } from "./dom.js";
import { me } from "./session.js";
import { allGoods, idsIn, instantOf, localTime, nameOf, number, own, time, zone } from "./words.js";

const MAX_REWARDS = 10;
const MAX_AMOUNT = 10 ** 12;
const MAX_MESSAGE_LENGTH = 500;
const WEEK_MS = 7 * 24 * 3600 * 1000;

const capOf = (id) => (me.gift_cap ? (own(me.gift_cap.named, id) ?? me.gift_cap.default) : MAX_AMOUNT);

export function sendGift(player) {
  const gift = giftFields({ mustExpire: false });
  act({
    title: `Send a gift to ${player}`,
    verb: "Send gift",
    consequence: "It goes to the player's inbox, and cannot be taken back.",
    fields: gift.fields,
    describe: () => ({
      path: "transactions",
      body: { player, acquire: [{ action: "inbox.send", ...gift.read() }] },
      summary: { Player: text(player), ...summaryOf(gift.read()) },
    }),
  });
}

export function sendBroadcast() {
  const gift = giftFields({ mustExpire: true });
  act({
    title: "Send a broadcast",
    verb: "Send to everyone",
    consequence: "Every player can claim it once. You can withdraw it, but what was claimed stays claimed.",
    fields: gift.fields,
    describe: () => ({
      path: "broadcasts",
      body: gift.read(),
      summary: { To: "Every player", ...summaryOf(gift.read()) },
    }),
  });
}

export const summaryOf = ({ rewards, message, expires_at }) => ({
  Rewards: allGoods(rewards),
  Message: text(message),
  Expires: expires_at ? [time(expires_at), ` (${zone()})`] : "Never",
});

function giftFields({ mustExpire }) {
  const rewards = rewardFields();
  const message = element("textarea", { rows: 2, maxLength: MAX_MESSAGE_LENGTH });
  const expires = element("input", {
    type: "datetime-local",
    required: mustExpire,
    min: localTime(Date.now()).slice(0, 16).replace(" ", "T"),
    max: "9000-01-01T00:00",
    value: mustExpire ? `${localTime(Date.now() + WEEK_MS).slice(0, 10)}T23:59` : "",
  });
  return {
    fields: [
      rewards.fields,
      field("Message", message, "Players see this in their inbox."),
      field("Expires", expires, `In the game's time, ${zone()}.${mustExpire ? "" : " Leave it empty for never."}`),
    ],
    read: () => ({
      rewards: rewards.read(),
      message: message.value,
      expires_at: expires.value ? instantOf(expires.value) : undefined,
    }),
  };
}

function rewardFields() {
  const [rows, readers] = [element("div"), new Map()];
  const add = button("Add another reward", () => addRow().querySelector("select").focus(), "plain");

  function addRow() {
    const { fields, read } = rewardField();
    const row = element("div.reward", {}, fields, readers.size > 0 && button("Remove", remove, "plain"));
    function remove() {
      readers.delete(row);
      row.remove();
      add.hidden = false;
      add.focus();
    }
    readers.set(row, read);
    add.hidden = readers.size >= MAX_REWARDS;
    return rows.appendChild(row);
  }

  addRow();
  return { fields: [rows, element("div.field", {}, add)], read: () => [...readers.values()].map((read) => read()) };
}

function rewardField() {
  const option = (section, id) => {
    const name = nameOf(section, id);
    return element("option", { value: id }, name === id ? id : `${name} (${id})`);
  };
  const group = (label, section) => {
    const allowed = idsIn(section).filter((id) => capOf(id) > 0);
    return allowed.length > 0 && element("optgroup", { label }, allowed.map((id) => option(section, id)));
  };
  const choice = element(
    "select",
    { required: true, ariaLabel: "Reward" },
    element("option", { value: "" }, "Choose…"),
    group("Currencies", "currencies"),
    group("Items", "items"),
    idsIn("energies").length > 0 && group("Energy", "energies"),
  );
  const amount = element("input", { type: "number", required: true, min: 1, step: 1 });
  choice.onchange = () => {
    amount.max = capOf(choice.value);
    amount.placeholder = me.gift_cap && choice.value ? `Up to ${number(capOf(choice.value))}` : "";
  };
  return {
    fields: [field("Reward", choice), field("Amount", amount)],
    read() {
      if (idsIn("items").includes(choice.value)) return { item: choice.value, count: amount.valueAsNumber };
      const key = idsIn("energies").includes(choice.value) ? "energy" : "currency";
      return { [key]: choice.value, amount: amount.valueAsNumber };
    },
  };
}
