// The list of what is heard in the block on screen, and what the stages cost.

import { colour } from "./colours.js";
import { byId, fill, html, keyed, write } from "./dom.js";
import { shownFrame, state } from "./state.js";
import { listenTo } from "./transport.js";
import { BLOCK_SECONDS, calledInFull, direction, named, percent } from "./words.js";

const AVERAGED_BLOCKS = 6;

const toggle = (target) => listenTo(state.listening === target ? null : target);

// The classes of a scene that has no active source, as when its channels give no directions.
export const unplacedClasses = (scene) => (scene.count ? [] : scene.detected);

function ofSource(source) {
  const level = source.level_db === null ? null : `${Math.round(source.level_db)}\u00a0dB`;
  const elevation = source.elevation ? `${Math.round(source.elevation)}°\u00a0above or below` : null;
  const details = [direction(source, state.doubtful), elevation, source.active ? level : "pause"].filter(Boolean);
  return {
    id: source.id,
    name: calledInFull(source),
    score: source.scores[source.label],
    details,
    active: source.active,
  };
}

const ofClass = (label, scene) => ({
  name: named(label),
  score: scene.classes[label],
  details: ["no direction"],
  active: true,
});

function createRow({ id }) {
  const button = html("button", { class: "remote" }, "Listen");
  button.onclick = () => toggle(id);
  return html(
    "li",
    {},
    html("span", { class: "badge" }, id ?? "–"),
    html("span"),
    html("span", { class: "faint" }),
    button,
  );
}

function updateRow(row, { id, name, score, details, active }) {
  const [badge, title, detail, button] = row.children;
  row.className = active ? "" : "paused";
  badge.style.setProperty("--paint", colour(id));
  write(title, score === undefined ? name : `${name} · ${percent(score)}`);
  write(detail, details.join(" · "));
  fill(button, { "aria-pressed": state.listening === id, "aria-label": `Listen to source ${id}, ${name}` });
  button.hidden = !state.audio || id === undefined;
}

function whyEmpty(scene) {
  if (!scene) return state.block === null ? "" : "Nothing was analysed at this time.";
  return scene.missing.length ? "No source is found, but some stages are not running." : "Nothing is heard.";
}

export function drawSources() {
  const scene = shownFrame()?.scene;
  const rows = scene
    ? [...scene.sources.map(ofSource), ...unplacedClasses(scene).map((label) => ofClass(label, scene))]
    : [];
  keyed(byId("sources"), rows, { key: ({ id, name }) => id ?? name, create: createRow, update: updateRow });
  write(byId("silence"), rows.length ? "" : whyEmpty(scene));
  fill(byId("ears"), { "aria-pressed": state.listening === "ears" }).hidden = !state.audio;
}

// Only a live session has them: a log does not keep what its stages cost.
export function drawStageTimes() {
  const recent = state.frames.slice(-AVERAGED_BLOCKS);
  const means = new Map();
  for (const { milliseconds = {} } of recent) {
    for (const [name, value] of Object.entries(milliseconds))
      means.set(name, (means.get(name) ?? 0) + value / recent.length);
  }
  byId("cost").hidden = !means.size;
  const total = [...means.values()].reduce((sum, value) => sum + value, 0);
  const longest = Math.max(...means.values());
  write(byId("total"), `${total.toFixed(1)} ms of each ${1000 * BLOCK_SECONDS} ms block`);
  keyed(byId("stages"), [...means], {
    key: ([name]) => name,
    create: ([name]) => html("li", {}, html("span", {}, named(name)), html("div", { class: "bar" }), html("span")),
    update({ children: [, bar, number] }, [, value]) {
      bar.style.width = `${(100 * value) / longest}%`;
      write(number, value.toFixed(2));
    },
  });
}

export function setUpSources() {
  byId("ears").onclick = () => toggle("ears");
}
