// The simulation's controls. They only send requests, and show what the server says.

import { byId, fill, html, keyed } from "./dom.js";
import { send, state } from "./state.js";
import { named } from "./words.js";

export const placedSource = (name) => state.controls?.sources.find((source) => source.name === name);

function createRow({ name }) {
  const mute = html("button", { class: "remote", "aria-label": `Mute ${named(name)}` }, "Mute");
  const remove = html("button", { class: "remote", "aria-label": `Remove ${named(name)}`, title: "Remove" }, "✕");
  mute.onclick = () => send({ do: "change", source: name, muted: !placedSource(name).muted });
  remove.onclick = () => send({ do: "remove", source: name });
  return html("li", {}, html("span", {}, named(name)), mute, remove);
}

export function drawControls() {
  byId("controls").hidden = !state.controls;
  if (!state.controls) return;
  const { sources, sounds, strategy } = state.controls;
  const menu = byId("strategy");
  menu.parentElement.hidden = !strategy;
  if (menu.value !== strategy) menu.value = strategy;
  keyed(byId("sound"), sounds, { key: (value) => value, create: (value) => html("option", { value }, named(value)) });
  keyed(byId("placed"), sources, {
    key: ({ name }) => name,
    create: createRow,
    update: ({ children: [, mute] }, { muted }) => fill(mute, { "aria-pressed": muted }),
  });
}

export function setUpControls() {
  byId("strategy").onchange = ({ target }) => send({ do: "steer", strategy: target.value });
  byId("add").onclick = () => send({ do: "add", sound: byId("sound").value });
}
