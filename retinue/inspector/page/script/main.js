// The page draws what its address names. The data comes from a source: the server, or a recording inside the page.

import { address, move, parts, watchAddress } from "address.js";
import { setUpChanges, showChanges } from "changes.js";
import { currentTick, missingTick, setUpControls, showControls, showFollowing } from "controls.js";
import { byId, showPanel } from "dom.js";
import { factsPanel } from "facts.js";
import { findingList, findingsPanel } from "findings.js";
import { setUpMap, showMap } from "map.js";
import { setUpPlans, showPlans } from "plans.js";
import { hidePlot, setUpPlot, showPlot } from "plot.js";
import { reasonsPanel } from "reasons.js";
import { Recorded } from "recorded.js";
import { setUpSearch } from "search.js";
import { Served } from "served.js";
import { loadSubject, subjectPanel } from "subject.js";
import { teamsPanel } from "teams.js";
import { timelinesPanel } from "timelines.js";
import { avoidingPanel } from "times.js";
import { valuesAt } from "tracks.js";
import { machinePanel, whyPanel } from "why.js";

const POLL_MS = 300;
const QUIET_MS = 4000;
// A survey that is nearer than this to the end is only keeping up with the game.
const NEAR_TICKS = 100;

const recording = JSON.parse(byId("recording").textContent);
const source = recording ? new Recorded(recording) : new Served();
let isDrawing = false;
let isOutdated = false;
let revealed;
let plotted;
let lastGrowth = { serial: null, time: 0 };
let isLost = false;

/** Moves that come while it waits for an answer are drawn together, afterwards. */
async function draw() {
  if (!source.overview) return;
  showControls();
  showNotice();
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
  const isList = subject?.startsWith("finding:");
  const [pictures, about, list] = await Promise.allSettled([
    source.frames(tick),
    subject === null || isList ? null : loadSubject(source, subject, subjectTick),
    isList ? findingList(source, parts(subject).name) : null,
  ]);
  showPanel("subject", list.value ?? (about.value && subjectPanel(about.value, subjectTick, overview)));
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
  if (chapter.value && !isOvertaken()) await showPlot(source, npc, tick, legend, isOvertaken);
  return [chapter, pictures, about, list].find(({ reason }) => reason)?.reason;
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

/** Whatever would make the user take the page for something that it is not. */
function showNotice() {
  const { state, last } = source.overview;
  const isFollowing = source.isLive && address.tick === null;
  const isQuiet = performance.now() - lastGrowth.time > QUIET_MS;
  const stillness = {
    closed: `The game has stopped, after tick ${last}. The page will follow if it starts again.`,
    crashed: isQuiet && `The game has crashed, after tick ${last}. The page will follow if it starts again.`,
    alive: isQuiet && `Nothing has come since tick ${last}: the game is still open, so it is paused or busy.`,
    unknown: isQuiet && `Nothing has come since tick ${last}: the game is paused, or has crashed.`,
  }[state];
  const text = missingTick() || (isFollowing && !isLost && stillness) || "";
  if (byId("notice").textContent !== text) byId("notice").textContent = text;
  byId("notice").hidden = !text;
  showFollowing(isLost || Boolean(stillness));
}

function showNpc(npc, tick, { status, value: chapter }) {
  const moment = chapter && valuesAt(chapter.tracks, tick);
  const isPresent = Boolean(moment?.present);
  showPanel("why", npc !== null && status === "fulfilled" && whyPanel(npc, tick, moment));
  showPanel("reasons", isPresent && moment.reasons && reasonsPanel(moment.reasons));
  byId("who").textContent = npc ?? "";
  showPlans(source.overview.game, npc, tick, moment);
  showPanel("teams", isPresent && moment.teams.length > 0 && teamsPanel(moment.teams));
  showPanel("avoiding", isPresent && moment.avoided.length > 0 && avoidingPanel(npc, moment.avoided, tick));
  const plotting = chapter && `${source.overview.game} ${npc}`;
  if (plotting !== plotted) hidePlot();
  plotted = plotting;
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
    if (serial !== lastGrowth.serial) lastGrowth = { serial, time: performance.now() };
    if (state !== seen) draw();
  } catch (error) {
    showTrouble(error);
  }
  isLost = state === null;
  if (source.overview) showNotice();
  if (source.isLive) setTimeout(poll, POLL_MS, state);
}

watchAddress(draw);
setUpControls(source);
setUpSearch(source);
setUpPlans(source);
setUpChanges();
setUpMap();
setUpPlot();
window.onresize = draw;
poll(null);
