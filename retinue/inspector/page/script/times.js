// A running plan on a time line with its deadline, and what an NPC is avoiding and for how long.

import { subjectLink } from "address.js";
import { element, heading, number, swatch } from "dom.js";
import { paged } from "lists.js";
import { readable } from "numbers.js";

const ROWS = 6;

const ticks = (count) => `${number(count)} ${count === 1 ? "tick" : "ticks"}`;

/** A step that overruns pushes the rest of the plan along. */
export function timeLine({ asked, began, stepEnds, planEnds, deadline }, tick) {
  const stepStart = Math.min(began ?? tick, tick);
  const start = Math.min(asked ?? stepStart, stepStart);
  const over = Math.max(tick - stepEnds, 0);
  const ends = (planEnds ?? stepEnds) + over;
  const length = Math.max(ends, deadline?.[1] ?? 0, start + 1) - start;
  const piece = (kind, from, to = from) => {
    const made = element(`span.${kind}`);
    Object.assign(made.style, {
      left: `${(100 * (from - start)) / length}%`,
      width: `${(100 * (to - from)) / length}%`,
    });
    return made;
  };
  const key = (colour, words) => element("span", swatch(`var(--${colour})`), words);
  const bar = element(
    "div.bar-of-time",
    piece("past", start, stepStart),
    piece("present", stepStart, stepEnds),
    piece("overrun", stepEnds, stepEnds + over),
    piece("to-come", stepEnds + over, ends),
    deadline && piece("deadline", deadline[1]),
    piece("now", tick),
  );
  const keys = element(
    "div.legend",
    start < stepStart && key("good", `since tick ${start}`),
    key("active", `this step, ${over ? "due in" : "to"} tick ${stepEnds}`),
    over > 0 && key("bad", `${ticks(over)} over`),
    ends > stepEnds + over && key("link", `the rest, to tick ${ends}`),
  );
  return element("div.times", bar, keys, deadline && deadlineWords(deadline, planEnds === null ? null : over));
}

function deadlineWords([spare, last, condition], over) {
  const left = spare - over;
  const margin = over === null ? "" : left < 0 ? ` It is ${ticks(-left)} late.` : ` It has ${ticks(left)} to spare.`;
  return element("p", element("b", `Deadline: tick ${last}`), ", for ", readable(condition), `.${margin}`);
}

export function avoidingPanel(npc, avoided, tick) {
  const row = ({ call, mode, things, until }) =>
    element(
      "div.avoidance",
      readable(call),
      things.flatMap((thing, at) => [at ? ", " : " with ", subjectLink(thing)]),
      element("span.dim", ` failed in ${mode}; avoided for ${ticks(until - tick)} more`),
    );
  return [
    heading("Avoiding", "where there is another way"),
    paged("avoided", avoided.toReversed(), ROWS, row, { occasion: npc }),
  ];
}
