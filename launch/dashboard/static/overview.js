// A stored session from start to end: a lane for each class and tag, and for its alerts, notices and gaps.

import { byId, html } from "./dom.js";
import { choose, entries, filterBy } from "./journal.js";
import { TROUBLE, drawAxis, drawLanes } from "./lanes.js";
import { local, state } from "./state.js";
import { blockAt, goTo } from "./transport.js";
import { BLOCK_SECONDS } from "./words.js";

const SNAP_PIXELS = 12; // a click this near to an entry means that entry
const SOUND = "#5ec8e5";
const MARKS = {
  gap: { name: "gaps", paint: TROUBLE, kind: "notice gap" },
  notice: { name: "notices", paint: TROUBLE, kind: "notice gap" },
  alert: { name: "alerts", paint: "#f2b45a", kind: "alert" },
};

let drawn = { entries: null, lanes: [] };

const length = () => state.blocks * BLOCK_SECONDS;

// The marks come first, then the sounds by name, so that a class's tags stand together.
function lanesOf(all) {
  const marks = Object.entries(MARKS).map(([topic, lane]) => ({
    ...lane,
    words: "",
    spans: all.filter((each) => each.topic === topic),
  }));
  const events = Map.groupBy(
    all.filter(({ topic }) => topic === "event"),
    ({ name }) => name,
  );
  const sounds = [...events.keys()]
    .sort()
    .map((name) => ({ name, paint: SOUND, kind: "event", words: name, spans: events.get(name) }));
  return [...marks.filter(({ spans }) => spans.length), ...sounds];
}

function heading({ kind, words, name }) {
  const button = html("button", { "aria-label": `List ${name}` });
  button.onclick = () => filterBy(kind, words);
  return button;
}

export function drawOverview() {
  byId("whole").hidden = !state.blocks;
  if (!state.blocks) return;
  if (drawn.entries !== entries()) {
    drawn = { entries: entries(), lanes: lanesOf(entries()) };
    drawLanes(byId("overview"), drawn.lanes, 0, length(), heading);
  }
  drawAxis(byId("overview-axis"), 0, length());
  byId("overview").style.setProperty("--at", (local.scrubbed?.block ?? state.block ?? 0) / state.blocks);
}

export function setUpOverview() {
  byId("overview").onclick = ({ target, clientX }) => {
    const row = target.closest(".lane");
    if (!row || target.closest("button")) return;
    const { left, width } = row.lastChild.getBoundingClientRect();
    const time = (length() * (clientX - left)) / width;
    const distance = ({ start, end }) => Math.max(start - time, time - end, 0);
    const { spans } = drawn.lanes.find(({ name }) => name === row.dataset.key);
    const nearest = spans.reduce((best, each) => (distance(each) < distance(best) ? each : best));
    if (distance(nearest) <= (SNAP_PIXELS * length()) / width) choose(nearest);
    else goTo(blockAt(time));
  };
}
