// The two pictures over time. They share one time axis, with the latest block at the right.

import { BLOCK_SECONDS, HISTORY, byId, calledInFull, colour } from "./common.js";

const MARGIN = 40, RANGE_DB = 55, FAINT = "#93a0b3";

function prepare(id, frames) {
  const canvas = byId(id), { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle", fillStyle: FAINT });
  const first = frames.at(-1).scene.block + 1 - HISTORY;
  return { context, width, height, first, x: (block) => MARGIN + ((block - first) / HISTORY) * (width - MARGIN) };
}

// A run goes on through `pause` seconds of silence.
function runsBySource(frames, pause) {
  const runs = new Map();
  for (const { scene } of frames) {
    for (const { id, label, tag } of scene.sources.filter((source) => source.active)) {
      if (!runs.has(id)) runs.set(id, []);
      const last = runs.get(id).at(-1);
      if (last && (scene.block - last.end) * BLOCK_SECONDS <= pause && (last.label === label || !label || !last.label)) {
        Object.assign(last, { end: scene.block + 1, label: last.label ?? label, tag: tag ?? last.tag });
      } else runs.get(id).push({ start: scene.block, end: scene.block + 1, label, tag });
    }
  }
  return [...runs].sort((a, b) => b[1].at(-1).end - a[1].at(-1).end).slice(0, 6).sort((a, b) => a[0] - b[0]);
}

export function drawTimeline(frames, pause) {
  const { context, height, first, x } = prepare("timeline", frames);
  for (let block = Math.max(0, Math.ceil(first / 10) * 10); block < first + HISTORY - 2; block += 10) {
    context.fillStyle = "#2b3442";
    context.fillRect(x(block), 0, 1, height);
    context.fillStyle = FAINT;
    context.fillText(`${block * BLOCK_SECONDS} s`, x(block) + 4, height - 6);
  }
  const lanes = runsBySource(frames, pause), step = Math.min(24, (height - 16) / lanes.length);
  lanes.forEach(([id, runs], lane) => {
    const top = lane * step, middle = top + step / 2 - 1;
    context.fillStyle = colour(id);
    context.fillText(`#${id}`, 0, middle);
    for (const { start, end, label, tag } of runs) {
      context.save();
      context.beginPath();
      context.roundRect(x(start), top, x(end) - x(start), step - 3, 4);
      context.fill();
      context.clip();
      context.fillStyle = "#0e1218";
      if (x(end) - x(start) > 30) context.fillText(calledInFull({ label, tag }), x(start) + 5, middle);
      context.restore();
    }
  });
}

export function drawRatemap(frames) {
  const { context, width, height, first } = prepare("ratemap", frames);
  const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const maps = frames.filter((frame) => frame.ratemap).map(({ scene, ratemap }) =>
    ({ ...ratemap, block: scene.block, level: bytes(ratemap.level), owner: bytes(ratemap.owner) }));
  if (!maps.length) return context.fillText("This session has no audio.", MARGIN, height / 2);
  const { columns } = maps[0], bands = maps[0].level.length / columns;
  const floor = Math.max(30, ...maps.map((map) => Math.max(...map.level))) - RANGE_DB;
  const image = new ImageData(HISTORY * columns, bands);
  for (const { block, level, owner, ids } of maps) {
    const inks = ids.map((id) => (id ? colour(id) : "#778294").match(/\w\w/g).map((hex) => parseInt(hex, 16)));
    level.forEach((decibels, unit) => {
      const column = (block - first) * columns + Math.floor(unit / bands), row = bands - 1 - (unit % bands);
      const opacity = 300 * Math.max(0, (decibels - floor) / RANGE_DB) ** 1.4;
      image.data.set([...inks[owner[unit]], opacity], 4 * (row * image.width + column));
    });
  }
  const picture = new OffscreenCanvas(image.width, image.height);
  picture.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(picture, MARGIN, 0, width - MARGIN, height);
  for (const [text, band] of [["250", 7], ["1 k", 24], ["4 kHz", 49]]) context.fillText(text, 0, height * (1 - band / bands));
}
