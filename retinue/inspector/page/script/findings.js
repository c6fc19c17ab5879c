// What looks wrong, each with a link to the moment, and what the page leaves out.

import { link, tickLink } from "address.js";
import { element, heading, note, number } from "dom.js";
import { paged } from "lists.js";

const ROWS = 3;
const RELOADS_SHOWN = 12;
const KINDS = {
  error: "Raised an error",
  stuck: "Stuck",
  churn: "Replanning constantly",
  spent: "Spent their failure budget",
  shortage: "Shortages",
  slow: "Slow searches",
};

export function findingsPanel({ findings, reloads, notes, read, last }) {
  const groups = Object.entries(findings).map(([kind, { count, worst }]) => {
    const title = `${KINDS[kind]}: ${number(count)}${count > worst.length ? `, the worst ${worst.length} here` : ""}`;
    return element(`div.${kind}`, element("h3", title), paged(kind, worst, ROWS, findingLink));
  });
  return [
    heading("What looks wrong"),
    element("div", groups),
    groups.length === 0 && note(read < last ? `Nothing stands out up to tick ${read}.` : "Nothing stands out."),
    reloads.length > 0 && reloadLinks(reloads),
    element("div.notes", notes.map(note)),
  ];
}

function findingLink({ npc, tick, subject, text }) {
  return link("a.finding", { npc, tick, subject: subject || null }, element("b", `${npc}, tick ${tick}`), ` ${text}`);
}

function reloadLinks(reloads) {
  const links = reloads.slice(-RELOADS_SHOWN).flatMap((tick) => [", ", tickLink(tick)]);
  const earlier = reloads.length > RELOADS_SHOWN ? `, and ${reloads.length - RELOADS_SHOWN} times before` : "";
  return element("p.reloads", "The code was reloaded in tick ", links.slice(1), `${earlier}.`);
}
