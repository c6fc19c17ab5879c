// The page draws what its address names. The data comes from a source: the server, or a recording inside the page.

import { address, move, watchAddress } from "address.js";
import { setUpChanges, showChanges } from "changes.js";
import { currentTick, setUpControls, showControls } from "controls.js";
import { byId, showPanel } from "dom.js";
import { factsPanel } from "facts.js";
import { findingsPanel } from "findings.js";
import { setUpMap, showMap } from "map.js";
import { setUpPlans, showPlans } from "plans.js";
import { reasonsPanel } from "reasons.js";
import { Recorded } from "recorded.js";
import { setUpSearch } from "search.js";
import { Served } from "served.js";
import { loadSubject, subjectPanel } from "subject.js";
import { timelinesPanel } from "timelines.js";
import { valuesAt } from "tracks.js";
import { machinePanel, whyPanel } from "why.js";

const POLL_MS = 300;
// A survey that is nearer than this to the end is only keeping up with the game.
const NEAR_TICKS = 100;

const recording = JSON.parse(byId("recording").textContent);
const source = recording ? new Recorded(recording) : new Served();
let isDrawing = false;
let isOutdated = false;
let revealed;

/** Moves that come while it waits for an answer are drawn together, afterwards. */
async function draw() {
  if (!source.overview) return;
  showControls();
  isOutdated = true;
  if (isDrawing) return;
  isDrawing = true;
  document.body.ariaBusy = "true";
  while (isOutdated) {
    isOutdated = false;
    await drawOnce().then(showTrouble, showTrouble);
  }
  isDrawing = false;
  document.body.ariaBusy = "false";
}

async function drawOnce() {
  const { overview } = source;
  if (address.npc === null && overview.opening.npc !== null) return open(overview.opening);
  const { npc, subject } = address;
  const tick = currentTick();
  const asked = JSON.stringify(address);
  const isOvertaken = () => JSON.stringify(address) !== asked;
  showOverview(overview);
  // The NPC comes first, and whatever cannot be had leaves the rest standing.
  const [chapter] = await Promise.allSettled([npc === null ? null : source.npc(npc, tick)]);
  showNpc(npc, tick, chapter);
  if (isOvertaken()) return null;
  // While the page follows, the survey may be a few ticks behind the game.
  const subjectTick = address.tick === null ? Math.min(tick, overview.read) : tick;
  const [pictures, about] = await Promise.allSettled([
    source.frames(tick),
    subject === null ? null : loadSubject(source, subject, subjectTick),
  ]);
  showPanel("subject", about.value && subjectPanel(about.value, subjectTick, overview));
  const concerned = about.value?.present.map(({ who }) => who) ?? [];
  const legend = showMap(pictures.value ?? { frames: [] }, tick, [subject, `npc:${npc}`], concerned);
  reveal(subject);
  if (isOvertaken()) return null;
  showPanel("timelines", await timelinesPanel(source, npc, tick, legend));
  if (chapter.value) {
    const log = await source.changes(npc);
    showChanges(npc, tick, log);
    isOutdated ||= !log.isComplete;
  }
  byId("change-section").hidden = !chapter.value;
  return [chapter, pictures, about].find(({ reason }) => reason)?.reason;
}

/** Whatever the address leaves open is taken from where the journal suggests starting. */
function open({ npc, tick = null, subject }) {
  const isBare = address.tick === null && address.subject === null;
  move(isBare ? { npc, tick, subject: subject || null } : { npc });
}

function showOverview(overview) {
  const { title, first, last, read } = overview;
  document.title = byId("title").textContent = title;
  const progress = last - read > NEAR_TICKS ? `; findings and histories are read up to tick ${read}` : "";
  byId("status").textContent = `ticks ${first} to ${last}${progress}`;
  showPanel("findings", findingsPanel(overview));
}

function showNpc(npc, tick, { status, value: chapter }) {
  const moment = chapter && valuesAt(chapter.tracks, tick);
  const isPresent = Boolean(moment?.present);
  showPanel("why", npc !== null && status === "fulfilled" && whyPanel(npc, tick, moment));
  showPanel("reasons", isPresent && moment.reasons && reasonsPanel(moment.reasons));
  showPlans(npc, tick, moment);
  showPanel("facts", isPresent && factsPanel(chapter, tick));
  showPanel("machine", isPresent && machinePanel(moment));
}

/** A subject that has just been picked may be out of sight. The one with which the page opens scrolls nothing. */
function reveal(subject) {
  if (revealed !== undefined && revealed !== subject) byId("subject").scrollIntoView({ block: "nearest" });
  revealed = subject;
}

function showTrouble(error) {
  byId("trouble").hidden = !error;
  byId("trouble").textContent = error?.message ?? "";
}

async function poll(seen) {
  let state = null;
  try {
    await source.refresh();
    const { game, serial, surveyed, notes } = source.overview;
    state = `${game} ${serial} ${surveyed} ${notes}`;
    if (state !== seen) draw();
  } catch (error) {
    showTrouble(error);
  }
  if (source.isLive) setTimeout(poll, POLL_MS, state);
}

watchAddress(draw);
setUpControls(source);
setUpSearch(source);
setUpPlans(source);
setUpChanges();
setUpMap();
window.onresize = draw;
poll(null);
