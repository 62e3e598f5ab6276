// The true sources as rings. In a live simulation they can be moved by mouse, touch and keyboard.

import { placedSource } from "./controls.js";
import { byId, fill, keyed, svg } from "./dom.js";
import { RADIUS, azimuthOf, moveTo } from "./geometry.js";
import { SOUNDING_DB } from "./news.js";
import { isConnected, isSettled, local, redraw, send, shownFrame, state } from "./state.js";
import { degrees, named, wrap } from "./words.js";

const GRIP = 32; // wide enough for a finger on a phone
const KEY_STEPS = { ArrowLeft: 5, ArrowUp: 5, ArrowRight: -5, ArrowDown: -5, PageUp: 30, PageDown: -30 };

let dragged = null;

const canMove = () => Boolean(state.controls) && isConnected();
const azimuthShown = ({ name, azimuth }) => (local.held?.name === name ? local.held.azimuth : azimuth);

function move(name, azimuth) {
  const whole = wrap(Math.round(azimuth));
  local.held = { name, azimuth: whole, request: send({ do: "change", source: name, azimuth: whole }) };
  redraw();
}

// Each has a key, a name, an azimuth, and whether it is muted or sounding.
export function trueSources() {
  const truth = shownFrame()?.truth ?? [];
  const sounds = (source) => source?.activity_db > SOUNDING_DB;
  if (isSettled(local.held)) local.held = null;
  if (!state.controls)
    return truth.map((each, key) => ({ ...each, key, azimuth: each.world_azimuth, sounding: sounds(each) }));
  return state.controls.sources.map((each) => {
    const sounding = !each.muted && sounds(truth.find(({ name }) => name === each.name));
    return { ...each, key: `placed ${each.name}`, azimuth: azimuthShown(each), sounding };
  });
}

function createRing({ name }) {
  const ring = svg(
    "g",
    {},
    svg("circle", { class: "grip", r: GRIP }),
    svg("circle", { class: "ring", r: RADIUS.marker }),
  );
  if (!state.controls) return ring;
  fill(ring, {
    role: "slider",
    tabindex: 0,
    "aria-label": `Direction of ${named(name)}`,
    "aria-valuemin": -180,
    "aria-valuemax": 180,
  });
  ring.onkeydown = (event) => {
    if (!canMove() || !(event.key in KEY_STEPS)) return;
    event.preventDefault();
    move(name, azimuthShown(placedSource(name)) + KEY_STEPS[event.key]);
  };
  return ring;
}

function updateRing(ring, { azimuth, muted, sounding }) {
  fill(ring, { transform: moveTo(azimuth, RADIUS.truth), class: muted ? "muted" : sounding ? "sounding" : "" });
  if (state.controls)
    fill(ring, {
      "aria-valuenow": Math.round(azimuth),
      "aria-valuetext": degrees(azimuth),
      "aria-disabled": !canMove(),
    });
}

export const drawRings = (sources) =>
  keyed(byId("truth"), sources, { key: ({ key }) => key, create: createRing, update: updateRing });

export function setUpRings() {
  const plan = byId("plan");
  const pointed = ({ clientX, clientY }) =>
    azimuthOf(new DOMPoint(clientX, clientY).matrixTransform(plan.getScreenCTM().inverse()));
  const isOnARing = ({ target }) => canMove() && target.closest("#truth > g");
  // Browsers ignore `touch-action` within an SVG, and would take a drag for scrolling.
  plan.addEventListener("touchstart", (event) => isOnARing(event) && event.preventDefault(), { passive: false });
  plan.onpointerdown = (event) => {
    if (!isOnARing(event)) return;
    // Grips overlap where rings are close, so the nearest ring is taken, and not the topmost.
    const distance = ({ azimuth }) => Math.abs(wrap(azimuth - pointed(event)));
    dragged = state.controls.sources.toSorted((a, b) => distance(a) - distance(b))[0].name;
    plan.setPointerCapture(event.pointerId);
  };
  plan.onpointermove = (event) => {
    if (dragged !== null && canMove()) move(dragged, pointed(event));
  };
  plan.onpointerup = plan.onpointercancel = () => (dragged = null);
}
