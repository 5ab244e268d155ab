// The catalogue's history, and what each publication changed.

import { get } from "./api.js";
import { badge, card, code, element, facts, fill, heading, link, note, table, text } from "./dom.js";
import { list, pagesOf } from "./lists.js";
import { time } from "./words.js";

const publicationLink = (number, label = `No. ${number}`) => number && link("publication", { number }, label);
const status = (each) => [badge(each.status), each.forced && [" ", badge("forced")]];

export function catalogPage() {
  const serving = element("div");

  async function load(cursor) {
    const page = await pagesOf("catalog/history")(cursor);
    const ignores = page.source === "file" && " It reads its catalogue from a file, and ignores what is published.";
    fill(serving, note("neutral", "This server has version ", code(page.serving), ".", ignores));
    return page;
  }

  const columns = {
    Publication: (each) => publicationLink(each.number),
    Status: status,
    Starts: (each) => time(each.starts_at),
    By: (each) => text(each.actor),
    Reason: (each) => [each.restores && element("div.quiet", {}, `Rolls back to No. ${each.restores}`), text(each.reason)],
    Version: (each) => code(each.version),
  };
  return [heading("", "Catalogue"), card("History", serving, list({ load, columns, empty: "Nothing has been published." }))];
}

export async function publicationPage({ number }) {
  const found = await get(`catalog/history/${encodeURIComponent(number)}`);
  const columns = {
    Of: (each) => text(each.subject),
    What: (each) => [each.loss && [badge("loss"), " "], text(each.what)],
    Before: (each) => text(each.before),
    After: (each) => text(each.after),
  };
  const nothing = found.replaces ? "Nothing changed." : "It is the first, so there is nothing to compare it with.";
  return [
    heading("Publication", `No. ${found.number}`),
    card(
      "Summary",
      facts({
        Status: status(found),
        By: text(found.actor),
        Reason: text(found.reason),
        Published: time(found.published_at),
        Starts: time(found.starts_at),
        Replaces: publicationLink(found.replaces),
        "Rolls back to": publicationLink(found.restores),
        Version: code(found.version),
      }),
    ),
    card("Changes", found.differences.length ? table(columns, found.differences) : element("p.quiet", {}, nothing)),
  ];
}
