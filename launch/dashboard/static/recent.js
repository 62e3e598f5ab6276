// The last 30 s: the ratemap, and a lane for each sound. The latest block is at the right.

import { NOBODY, colour } from "./colours.js";
import { byId } from "./dom.js";
import { TROUBLE, drawAxis, drawLanes } from "./lanes.js";
import { unplacedClasses } from "./sources.js";
import { historySeconds, now, state } from "./state.js";
import { called, calledInFull, named } from "./words.js";

const RANGE_DB = 55;
const QUIETEST_TOP = 30; // so that digital silence is not drawn as loud
const CONTRAST = 1.4;
const FULL_OPACITY = 300; // beyond a byte, so that the loudest few decibels are all opaque
const ONSET = "#e6ebf2";

// A source's run goes on through a pause, and through blocks in which its name was not sure yet.
function runsOfSources() {
  const runs = [];
  for (const { start, end, sources } of state.frames.map(({ scene }) => scene)) {
    for (const { id, label, tag } of sources.filter(({ active }) => active)) {
      const last = runs.findLast((run) => run.id === id);
      const goesOn = last && start - last.end <= state.pause && (last.label === label || !label || !last.label);
      if (goesOn) Object.assign(last, { end, label: last.label ?? label, tag: tag ?? last.tag });
      else runs.push({ id, label, tag, start, end });
    }
  }
  return runs.sort((a, b) => a.id - b.id);
}

const unplaced = (name) => `${name}, no direction`;

function lanes(from, to) {
  const byName = new Map();
  const add = (name, paint, start, end) => {
    if (end <= from || start >= to) return;
    if (!byName.has(name)) byName.set(name, { name, paint, spans: [] });
    byName.get(name).spans.push({ start, end });
  };
  for (const run of runsOfSources()) add(`#${run.id} ${calledInFull(run)}`, colour(run.id), run.start, run.end);
  for (const { scene } of state.frames) {
    for (const label of unplacedClasses(scene)) add(unplaced(named(label)), NOBODY, scene.start, scene.end);
  }
  for (const event of state.event.filter(({ source }) => source === null))
    add(unplaced(called(event)), NOBODY, event.onset, event.offset);
  for (const { time } of state.onset) add("onsets", ONSET, time, time);
  for (const { start, end } of state.gap) add("gaps", TROUBLE, start, end);
  return [...byName.values()];
}

const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

function drawRatemap() {
  const maps = state.frames
    .filter(({ ratemap }) => ratemap)
    .map(({ scene, ratemap }) => ({
      ...ratemap,
      block: scene.block,
      level: bytes(ratemap.level),
      owner: bytes(ratemap.owner),
    }));
  const canvas = byId("ratemap");
  byId("spectrum").hidden = state.audio === false;
  canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
  if (!maps.length) return;
  const { columns } = maps[0];
  const bands = maps[0].level.length / columns;
  const first = state.block + 1 - state.kept.frames;
  const floor = Math.max(QUIETEST_TOP, ...maps.map(({ level }) => Math.max(...level))) - RANGE_DB;
  const image = new ImageData(state.kept.frames * columns, bands);
  for (const { block, level, owner, ids } of maps) {
    const inks = ids.map((id) =>
      colour(id)
        .match(/\w\w/g)
        .map((hex) => parseInt(hex, 16)),
    );
    level.forEach((decibels, unit) => {
      const column = (block - first) * columns + Math.floor(unit / bands);
      const row = bands - 1 - (unit % bands);
      const pixel = 4 * (row * image.width + column);
      image.data.set(inks[owner[unit]], pixel);
      image.data[pixel + 3] = FULL_OPACITY * Math.max(0, (decibels - floor) / RANGE_DB) ** CONTRAST;
    });
  }
  Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
}

export function drawRecent() {
  const from = now() - historySeconds();
  drawRatemap();
  drawAxis(byId("timeline-axis"), from, now());
  drawLanes(byId("timeline"), lanes(from, now()), from, now());
}
