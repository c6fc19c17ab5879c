// An NPC's plans, under their tasks and methods, and the question "why this plan?".

import { byId, element, heading, indented, note, number, update } from "dom.js";
import { whyLine } from "why.js";

const UNPLANNED = { done: "done under an earlier plan", later: "to be planned later" };

let shown = null;

export function setUpPlans(source) {
  byId("rival").hidden = !source.isLive;
  byId("ask").onsubmit = async (event) => {
    event.preventDefault();
    const asked = shown;
    update(byId("justification"), [note("Working it out…")]);
    const text = await source
      .whyPlan(asked.npc, asked.tick, byId("rival").value.trim())
      .catch((error) => error.message);
    if (shown.plans === asked.plans) update(byId("justification"), text.split("\n").map(whyLine));
  };
}

export function showPlans(npc, tick, moment) {
  const plans = moment?.present ? moment.plans : [];
  byId("plan-section").hidden = plans.length === 0;
  byId("ask").hidden = !plans.some((plan) => plan.phase === "executing");
  const signature = JSON.stringify([npc, plans]);
  if (shown?.plans !== signature) update(byId("justification"), []);
  shown = { npc, tick, plans: signature };
  update(byId("plans"), [heading("Plan"), ...plans.map((plan, at) => planTree(plan, moment.steps[at]))]);
}

function planTree({ mode, phase, cost, rows, before, after }, current) {
  const running = phase === "executing" ? current : -1;
  return element(
    "div",
    element("div", mode, element("span.dim", `: ${phase}${cost ? `, at a cost of ${cost}` : ""}`)),
    before > 0 && note(`${number(before)} earlier rows`),
    rows.map((row) => planRow(row, running)),
    after > 0 && note(`${number(after)} later rows`),
  );
}

function planRow([depth, [call, method], kind, first, end], current) {
  const isDone = kind === "done" || (kind !== "later" && end <= current);
  const status = isDone ? "done" : first <= current && current < end ? "running" : "";
  const remarks = [method, UNPLANNED[kind]].filter(Boolean).join(", ");
  const row = element(`div.${kind === "step" ? "step" : "task"}.${status}`, call);
  if (remarks) row.append(element("span.dim", ` ${remarks}`));
  return indented(row, depth);
}
