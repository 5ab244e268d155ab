// The sections of a player's page for what runs on time. Each shows only if the game has any.

import { badge, element, quiet } from "./dom.js";
import { named, number, time } from "./words.js";

const listed = (byId) => Object.entries(byId).map(([id, each]) => ({ id, ...each }));

export const ENERGY = {
  title: "Energy",
  view: "energies",
  needs: "energies",
  entries: ({ energies }) => listed(energies),
  empty: "The game has no energy.",
  columns: {
    Energy: ({ id }) => named("energies", id),
    Now: ({ amount, max }) => [element("strong", {}, number(amount)), quiet(` of ${number(max)}`)],
    Full: ({ full_at: at }) => time(at) ?? quiet("Now"),
  },
};

export const PASSES = {
  title: "Passes",
  view: "passes",
  needs: "passes",
  entries: ({ passes }) => listed(passes).filter((pass) => pass.ends_at),
  empty: "No passes.",
  columns: {
    Pass: ({ id }) => named("passes", id),
    Ends: ({ ends_at: at }) => [time(at), " ", badge(Date.parse(at) > Date.now() ? "live" : "lapsed")],
  },
};
