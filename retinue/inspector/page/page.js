"use strict";
// Everything from the game reaches the page through textContent or a canvas, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const [firstTick, lastTick] = data.ticks;
const npcs = new Map(data.npcs.map((npc) => [npc.id, npc]));
const text = (number) => data.texts[number];
const $ = (id) => document.getElementById(id);
const state = { tick: firstTick, npc: data.npcs[0], timer: null, dots: [] };

const ROWS = 80;
const PALETTE = ["#5aa9e6", "#e8a33c", "#7fc97f", "#e5736a", "#b48ee8", "#56c7c0", "#d9cf7a", "#e08ac0", "#9aa7b8", "#b5835a"];
const KINDS = {
  error: "Raised an error",
  stuck: "Stuck",
  churn: "Replanning constantly",
  spent: "Spent their failure budget",
  slow: "Slowest queries",
};

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function link(className, cells, npc, tick) {
  const button = element("button", `link ${className}`, ...cells.map((cell) => element("span", "", cell)));
  button.title = cells.join("  ");
  button.onclick = () => show(tick, npcs.get(npc));
  return button;
}

function legend(pairs) {
  return pairs.map(([name, colour]) => {
    const swatch = element("i", "");
    swatch.style.backgroundColor = colour;
    return element("span", "", swatch, name);
  });
}

/** The index of the last item whose tick is not after `tick`, or -1. */
function indexAt(items, tick) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].tick <= tick) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function showFindings() {
  const parts = Object.keys(KINDS).some((kind) => kind !== "slow" && data.findings[kind])
    ? []
    : [element("div", "dim", "No NPC raised an error, was stuck, replanned constantly or gave up.")];
  for (const [kind, heading] of Object.entries(KINDS)) {
    const found = data.findings[kind];
    if (!found) continue;
    const links = found.worst.map((f) => link("", [f.npc, `tick ${f.tick}`, f.text], f.npc, f.tick));
    parts.push(element("h3", kind, kind === "slow" ? heading : `${heading}: ${found.count}`), ...links.slice(0, 3));
    if (links.length > 3) {
      const label = found.count > links.length ? `the next ${links.length - 3}` : `${links.length - 3} more`;
      parts.push(element("details", "", element("summary", "dim", label), ...links.slice(3)));
    }
  }
  $("findings").replaceChildren(...parts);
}

// Timelines

function* segments(npc) {
  for (let at = 0; at < npc.timeline.length; at += 2) {
    yield [npc.timeline[at], npc.timeline[at + 2] ?? lastTick + 1, npc.timeline[at + 1]];
  }
}

const modeColours = (() => {
  const totals = new Map();
  for (const npc of data.npcs) {
    for (const [start, end, mode] of segments(npc)) totals.set(mode, (totals.get(mode) ?? 0) + end - start);
  }
  const modes = [...totals.keys()].filter(text).sort((a, b) => totals.get(b) - totals.get(a));
  return new Map(modes.map((mode, rank) => [mode, PALETTE[rank] ?? `hsl(${(rank * 137) % 360} 30% 50%)`]));
})();

function timelineRow(npc) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 1200, height: 1 });
  const pen = canvas.getContext("2d");
  const scale = canvas.width / (lastTick + 1 - firstTick);
  for (const [start, end, mode] of segments(npc)) {
    pen.fillStyle = modeColours.get(mode) ?? "transparent";
    pen.fillRect((start - firstTick) * scale, 0, (end - start) * scale, 1);
  }
  const tickUnder = (event) => firstTick + Math.floor((event.offsetX / canvas.clientWidth) * (lastTick + 1 - firstTick));
  const row = element("div", npc.moments ? "row" : "row outline", element("span", "name", npc.id), canvas);
  row.npc = npc;
  row.onclick = (event) => show(event.target === canvas ? tickUnder(event) : state.tick, npc);
  canvas.onmousemove = (event) => {
    const tick = tickUnder(event);
    const segment = [...segments(npc)].findLast(([start]) => start <= tick);
    canvas.title = `tick ${tick}: ${(segment && text(segment[2])) || "no mode"}`;
  };
  return row;
}

function showTimelines() {
  const sought = $("search").value.toLowerCase();
  const matches = data.npcs.filter((npc) => String(npc.id).toLowerCase().includes(sought));
  matches.sort((a, b) => !a.moments - !b.moments);
  $("timelines").replaceChildren(...matches.slice(0, ROWS).map(timelineRow));
  const hidden = matches.length - ROWS;
  $("hidden-rows").textContent = hidden > 0 ? `${hidden} more: search to find them.` : matches.length ? "" : "No NPC has that name.";
  markTimelines();
}

function markTimelines() {
  $("timelines").style.setProperty("--at", (state.tick + 0.5 - firstTick) / (lastTick + 1 - firstTick));
  for (const row of $("timelines").children) row.classList.toggle("selected", row.npc === state.npc);
}

// The map

const BRUSHES = {
  box(pen, x, y, width, height, colour) {
    pen.fillStyle = colour;
    pen.fillRect(x, y, width + pen.pixel / 2, height + pen.pixel / 2);
  },
  dot(pen, x, y, radius, colour, npc) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(x, y, Math.max(radius, 1.2 * pen.pixel), 0, 2 * Math.PI);
    pen.fill();
    if (npc != null) state.dots.push({ x, y, radius, npc });
  },
  line(pen, start, end, colour) {
    pen.strokeStyle = colour;
    pen.beginPath();
    pen.moveTo(...start);
    pen.lineTo(...end);
    pen.stroke();
  },
  polygon(pen, corners, colour) {
    pen.fillStyle = colour;
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...corner);
    pen.fill();
  },
  label(pen, x, y, words, size, colour) {
    if (size < 6 * pen.pixel) return;
    pen.save();
    pen.translate(x, y);
    pen.scale(size / 20, size / 20);
    Object.assign(pen, { fillStyle: colour, font: "600 20px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    pen.fillText(words, 0, 0);
    pen.restore();
  },
};

function showMap() {
  const frame = data.frames[Math.max(indexAt(data.frames, state.tick), 0)];
  $("map-section").hidden = !frame;
  if (!frame) return;
  const canvas = $("map");
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const scale = Math.min(canvas.width / frame.width, canvas.height / frame.height);
  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, (canvas.width - frame.width * scale) / 2, (canvas.height - frame.height * scale) / 2);
  pen.pixel = devicePixelRatio / scale;
  pen.lineWidth = 1.5 * pen.pixel;
  state.dots = [];
  for (const [kind, ...parts] of [...data.backdrops[frame.backdrop], ...frame.shapes]) BRUSHES[kind](pen, ...parts);
  pen.strokeStyle = "#fff";
  for (const dot of state.dots.filter((dot) => dot.npc === state.npc.id)) {
    pen.beginPath();
    pen.arc(dot.x, dot.y, dot.radius + 4 * pen.pixel, 0, 2 * Math.PI);
    pen.stroke();
  }
  const age = frame.tick === state.tick ? "" : `as at tick ${frame.tick}`;
  $("caption").textContent = [frame.caption, age].filter(Boolean).join(" · ");
  $("map-legend").replaceChildren(...legend(Object.entries(frame.legend)));
}

function pickOnMap(event) {
  const screen = new DOMPoint(event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio);
  const { x, y } = screen.matrixTransform($("map").getContext("2d").getTransform().inverse());
  const gap = (dot) => Math.hypot(dot.x - x, dot.y - y);
  const [nearest] = state.dots.toSorted((a, b) => gap(a) - gap(b));
  if (nearest) show(state.tick, npcs.get(nearest.npc));
}

// One NPC

function whyLine(line) {
  const words = line.trimStart();
  const kind = ["In ", "Not ", "Last failure"].findIndex((opening) => words.startsWith(opening));
  const row = element("div", ["in", "not", "failure"][kind] ?? "", words);
  row.style.marginLeft = `${(line.length - words.length) * 7}px`;
  return row;
}

function modeRow(mode, moment) {
  const parts = text(mode.path).split("/");
  const row = element("div", moment.modes.includes(mode.path) ? "mode active" : "mode", element("b", "", parts.at(-1)), mode.about);
  row.style.marginLeft = `${(parts.length - 1) * 12}px`;
  return row;
}

function planTree(plan) {
  const steps = plan.steps.map((step, at) => {
    const status = plan.first + at < plan.current ? "done" : plan.first + at === plan.current ? "running" : "";
    return element("div", `step ${status}`, text(step));
  });
  const part = plan.length > steps.length ? `, steps ${plan.first + 1} to ${plan.first + steps.length} of ${plan.length}` : "";
  return element("div", "", element("div", "", text(plan.mode), element("span", "dim", `: ${plan.phase}${part}`)), ...steps);
}

function factRows(moments, index) {
  const facts = new Map();
  for (const moment of moments.slice(0, index + 1)) {
    for (const [name, value] of moment.facts) facts.set(name, { value, before: facts.get(name)?.value, tick: moment.tick });
  }
  return [...facts].map(([name, { value, before, tick }]) => {
    const changed = before !== undefined && tick === moments[index].tick;
    const cell = element("td", "", text(value), ...(changed ? [element("s", "", text(before))] : []));
    cell.title = `${text(value)} since tick ${tick}`;
    return element("tr", changed ? "changed" : "", element("td", "", text(name)), cell);
  });
}

function discardRows(npc) {
  const around = Math.max(indexAt(npc.discards, state.tick) - 20, 0);
  const rows = npc.discards.slice(around, around + 40).map(({ tick, verdict, plan, reason }) => {
    const when = tick > state.tick ? "future" : tick === state.tick ? "now" : "";
    return link(when, [`tick ${tick}`, verdict, `${text(plan)}: ${text(reason)}`], npc.id, tick);
  });
  const note = npc.discards.length > rows.length ? `${rows.length} of ${npc.discards.length}, around this tick.` : "";
  return [...rows, element("div", "dim", rows.length ? note : "None.")];
}

function showCloseUp() {
  const { npc, tick } = state;
  const index = indexAt(npc.moments ?? [], tick);
  const moment = npc.moments?.[index];
  $("npc").textContent = `${npc.id}, at tick ${tick}`;
  for (const section of [...$("close-up").children].slice(1)) section.hidden = !moment;
  if (!moment) {
    const missing = `This page has only its timeline. For the rest, run retinue inspect again with --npc ${JSON.stringify(npc.id)}.`;
    $("why").replaceChildren(element("div", "dim", npc.moments ? "It has not been spawned yet." : missing));
    return;
  }
  const decision = npc.moments.findLast((earlier) => earlier.tick <= tick && earlier.did.length);
  $("why").replaceChildren(...moment.why.map(text).map(whyLine));
  $("machine").replaceChildren(...data.machines[moment.machine].map((mode) => modeRow(mode, moment)));
  $("plans").replaceChildren(...(moment.plans.length ? moment.plans.map(planTree) : [element("div", "dim", "None.")]));
  $("facts").replaceChildren(...factRows(npc.moments, index));
  $("decided").textContent = decision ? `tick ${decision.tick}` : "";
  $("did").replaceChildren(...(decision?.did ?? []).map((entry) => element("div", "", text(entry))));
  $("discards").replaceChildren(...discardRows(npc));
}

// Controls

function show(tick, npc = state.npc) {
  state.tick = Math.min(Math.max(Math.round(tick) || firstTick, firstTick), lastTick);
  state.npc = npc;
  $("scrubber").value = $("tick").value = state.tick;
  markTimelines();
  showMap();
  showCloseUp();
}

function jumpToDecision(direction) {
  const ticks = (state.npc.moments ?? []).filter((moment) => moment.did.length).map((moment) => moment.tick);
  show((direction > 0 ? ticks.find((tick) => tick > state.tick) : ticks.findLast((tick) => tick < state.tick)) ?? state.tick);
}

function togglePlay() {
  const advance = () => (state.tick < lastTick ? show(state.tick + 1) : togglePlay());
  state.timer = state.timer ? clearInterval(state.timer) : setInterval(advance, 40);
  $("play").textContent = state.timer ? "Pause" : "Play";
}

function onKey(event) {
  if (event.target.matches("input")) return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (direction) event.shiftKey ? jumpToDecision(direction) : show(state.tick + direction);
  else if (event.key === " " && !event.target.matches("button, summary")) togglePlay();
  else return;
  event.preventDefault();
}

document.title = $("title").textContent = `${data.title}, seed ${data.seed}`;
for (const input of [$("scrubber"), $("tick")]) Object.assign(input, { min: firstTick, max: lastTick });
$("scrubber").oninput = $("tick").onchange = (event) => show(Number(event.target.value));
$("search").oninput = showTimelines;
$("play").onclick = togglePlay;
$("previous").onclick = () => jumpToDecision(-1);
$("next").onclick = () => jumpToDecision(1);
$("map").onclick = pickOnMap;
document.onkeydown = onKey;
window.onresize = showMap;
$("notes").replaceChildren(...data.notes.map((note) => element("p", "note", note)));
$("legend").replaceChildren(...legend([...modeColours].slice(0, 14).map(([mode, colour]) => [text(mode).split("/").slice(-2).join("/"), colour])));
showFindings();
showTimelines();

// The page opens on the worst thing that it found.
const worst = Object.keys(KINDS).filter((kind) => kind !== "slow").map((kind) => data.findings[kind]?.worst[0]).find(Boolean);
show(worst?.tick ?? firstTick, npcs.get(worst?.npc));
