import { HISTORY, byId, calledInFull, colour, degrees, html, keyed, named } from "./common.js";
import { drawRatemap, drawTimeline } from "./history.js";
import { drawPlan, setUpPlan } from "./plan.js";

let socket, frames = [], listening = null, playing = false, hasAudio = true, drawPending = false, speaker, nextSoundAt = 0;
let eventPause;

const send = (request) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(request));
const setStatus = (text) => (byId("status").textContent = text);

const handlers = {
  hello({ title, pause, controls, blocks, audio = true }) {
    frames = [];
    hasAudio = audio;
    eventPause = pause;
    byId("title").textContent = title;
    byId("controls").hidden = !controls;
    byId("transport").hidden = !blocks;
    byId("ears").hidden = !audio;
    byId("plan").classList.toggle("draggable", Boolean(controls));
    byId("hint").textContent = controls ? "rings are the truth: drag them" : "";
    if (blocks) byId("seek").max = blocks - 1;
    if (controls) {
      byId("strategy").value = controls.strategy;
      byId("sound").replaceChildren(...controls.sounds.map((value) => html("option", { value }, named(value))));
    }
    setStatus("");
    listenTo(null);
  },
  reset: () => (frames = []),
  paused: () => setPlaying(false),
  error: ({ message }) => setStatus(message),
  frame(frame) {
    frames = [...frames.filter(({ scene }) => scene.block > frame.scene.block - HISTORY), frame];
    redraw();
  },
};

function connect() {
  socket = new WebSocket(`ws://${location.host}/stream`);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    if (data instanceof ArrayBuffer) return playSound(new Float32Array(data));
    const message = JSON.parse(data);
    handlers[message.type](message);
  };
  socket.onclose = () => {
    setStatus("disconnected");
    setTimeout(connect, 2000);
  };
}

function redraw() {
  if (drawPending) return;
  drawPending = true;
  requestAnimationFrame(() => {
    drawPending = false;
    if (!frames.length) return;
    const frame = frames.at(-1), { scene } = frame;
    const missing = scene.missing.length ? `missing: ${scene.missing.map(named).join(", ")} · ` : "";
    byId("clock").textContent = `${missing}head ${degrees(scene.head_yaw)} · ${scene.end.toFixed(1)} s`;
    if (!byId("seek").matches(":active")) byId("seek").value = scene.block;
    drawPlan(frame);
    drawSources(scene.sources);
    drawMutes(frame.truth ?? []);
    drawTimeline(frames, eventPause);
    drawRatemap(frames);
    drawStages();
  });
}

function drawSources(sources) {
  const rows = keyed(byId("sources"), sources.map(({ id }) => id), (id) => {
    const row = html("li");
    row.append(html("span", { class: "badge" }, id), html("span"), html("span"), html("span"), html("button", {}, "Listen"));
    row.firstChild.style.background = colour(id);
    row.lastChild.onclick = () => listenTo(id);
    return row;
  });
  sources.forEach((source, index) => {
    const [, name, direction, level, button] = rows[index].children;
    rows[index].className = source.active ? "" : "paused";
    const score = source.label ? ` · ${Math.round(100 * source.scores[source.label])} %` : "";
    name.textContent = calledInFull(source) + score;
    direction.textContent = degrees(source.world_azimuth);
    level.textContent = !source.active ? "pause" : source.level_db === null ? "" : `${Math.round(source.level_db)} dB`;
    button.hidden = !hasAudio;
    button.setAttribute("aria-pressed", listening === source.id);
  });
}

function drawMutes(truth) {
  const labels = keyed(byId("mutes"), truth.map((_, index) => index), (source) => {
    const label = html("label"), box = html("input", { type: "checkbox" });
    box.checked = !truth[source].muted;
    box.onchange = () => send({ do: "change", source, muted: !box.checked });
    label.append(box, html("span"));
    return label;
  });
  truth.forEach(({ name }, index) => (labels[index].lastChild.textContent = named(name)));
}

function drawStages() {
  const recent = frames.slice(-6), means = new Map();
  for (const { milliseconds = {} } of recent) {
    for (const [name, value] of Object.entries(milliseconds)) means.set(name, (means.get(name) ?? 0) + value / recent.length);
  }
  const total = [...means.values()].reduce((sum, value) => sum + value, 0), longest = Math.max(...means.values());
  byId("total").textContent = means.size ? `${total.toFixed(1)} ms of each 500 ms block` : "";
  byId("stages").replaceChildren(...[...means].map(([name, value]) => {
    const row = html("li"), bar = html("div", { class: "bar" });
    bar.style.width = `${(100 * value) / longest}%`;
    row.append(html("span", {}, named(name)), bar, html("span", {}, value.toFixed(2)));
    return row;
  }));
}

function listenTo(target) {
  listening = listening === target ? null : target;
  if (listening !== null) speaker ??= new AudioContext();
  byId("ears").setAttribute("aria-pressed", listening === "ears");
  send({ do: "listen", to: listening });
  redraw();
}

function playSound(samples) {
  const length = samples.length / 2, buffer = new AudioBuffer({ length, numberOfChannels: 2, sampleRate: 16000 });
  for (const ear of [0, 1]) buffer.copyToChannel(samples.subarray(ear * length, (ear + 1) * length), ear);
  if (nextSoundAt > speaker.currentTime + 1.5) return;
  if (nextSoundAt < speaker.currentTime) nextSoundAt = speaker.currentTime + 0.1;
  const node = new AudioBufferSourceNode(speaker, { buffer });
  node.connect(speaker.destination);
  node.start(nextSoundAt);
  nextSoundAt += buffer.duration;
}

function setPlaying(value) {
  playing = value;
  byId("play").textContent = playing ? "Pause" : "Play";
}

const seek = (block) => send({ do: "seek", block, play: playing });

// A new source goes where there is the most room.
function freeAzimuth() {
  const taken = (frames.at(-1)?.truth ?? []).map((source) => source.world_azimuth);
  const room = (azimuth) => Math.min(180, ...taken.map((other) => Math.abs(((other - azimuth + 540) % 360) - 180)));
  return Array.from({ length: 24 }, (_, index) => 180 - 15 * index).reduce((a, b) => (room(b) > room(a) ? b : a));
}

byId("ears").onclick = () => listenTo("ears");
byId("strategy").onchange = ({ target }) => send({ do: "steer", strategy: target.value });
byId("add").onclick = () => send({ do: "add", sound: byId("sound").value, azimuth: freeAzimuth() });
byId("seek").onchange = ({ target }) => seek(Number(target.value));
byId("play").onclick = () => {
  const { value, max } = byId("seek");
  setPlaying(!playing);
  seek(playing && value === max ? 0 : Number(value));
};
setUpPlan((source, azimuth) => send({ do: "change", source, azimuth }));
addEventListener("resize", redraw);
connect();
