// The one state from which the page is drawn, and the connection that keeps it up to date.

import { play } from "./speaker.js";
import { BLOCK_SECONDS } from "./words.js";

const RETRY_MS = 1000;
const STALLED_MS = 3000; // the server sends something every second
const WATCH_MS = 500;

// What only this page knows. It outlasts a connection.
export const local = {
  connection: "connecting", // or open, ended or lost
  messageAt: 0, // when the latest message came, in milliseconds
  frameAt: 0,
  sessions: 0, // how many the server has described
  scrubbed: null, // where the user holds the slider
  held: null, // where the user holds a ring
  chosen: null, // an entry of the list
  page: 0, // of the list
  address: "", // as it was last written
};

const blank = () => ({
  frames: [],
  onset: [],
  alert: [],
  event: [],
  notice: [],
  gap: [],
  block: null,
  listening: null,
});

// What the server has sent. docs/dashboard.md lists the keys.
export let state = blank();

let socket;
let requests = 0;
let draw;
let drawPending = false;

export const isConnected = () => local.connection === "open" && performance.now() - local.messageAt < STALLED_MS;
export const isStarved = () => state.live && performance.now() - local.frameAt > STALLED_MS;

// Returns the request's number, which the server gives back as `answered` once the state shows its outcome.
export function send(request) {
  requests += 1;
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ ...request, number: requests }));
  return requests;
}

// A slider or a ring stays where the user holds it until then, so that it does not jump back on the way.
export const isSettled = (held) => !isConnected() || held?.request <= state.answered;

// The frame on screen, which a gap does not have, and the time at which its block ends.
export const shownFrame = () => state.frames.findLast(({ scene }) => scene.block === state.block);
export const now = () => ((state.block ?? -1) + 1) * BLOCK_SECONDS;
export const historySeconds = () => state.kept.frames * BLOCK_SECONDS;

export function redraw() {
  if (drawPending) return;
  drawPending = true;
  requestAnimationFrame(() => {
    drawPending = false;
    draw();
  });
}

function apply({ set, add }) {
  Object.assign(state, set);
  for (const [key, items] of Object.entries(add)) state[key] = [...state[key], ...items].slice(-state.kept[key]);
  state.frames = state.frames.filter(({ scene }) => scene.block > state.block - state.kept.frames);
  if ("block" in set || "live" in set) local.frameAt = performance.now();
}

function connect(onSession) {
  let isFirst = true;
  socket = new WebSocket(`ws://${location.host}/stream`);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    if (data instanceof ArrayBuffer) return play(new Float32Array(data));
    const message = JSON.parse(data);
    if (isFirst) state = blank();
    isFirst = false;
    Object.assign(local, { connection: "open", messageAt: performance.now() });
    apply(message);
    if ("title" in message.set) onSession();
    if (Object.keys({ ...message.set, ...message.add }).length) redraw();
  };
  socket.onclose = () => {
    local.connection = state.farewell ?? "lost";
    setTimeout(connect, local.connection === "connecting" && !isFirst ? 0 : RETRY_MS, onSession);
    redraw();
  };
}

// `onSession` is called whenever a session has been described: at first, and after the server has restarted.
export function start(drawPage, onSession) {
  draw = drawPage;
  connect(onSession);
  let health;
  setInterval(() => {
    const latest = `${isConnected()} ${isStarved()}`;
    if (latest !== health) redraw();
    health = latest;
  }, WATCH_MS);
}
