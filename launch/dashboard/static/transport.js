// Where a stored session stands: Play, the slider, the clock, and the time in the address.

import { byId, fill, write } from "./dom.js";
import { hush, wake } from "./speaker.js";
import { isSettled, local, redraw, send, state } from "./state.js";
import { BLOCK_SECONDS, clock, fineClock } from "./words.js";

export const blockAt = (seconds) => Math.min(Math.max(0, Math.floor(seconds / BLOCK_SECONDS)), state.blocks - 1);

export function goTo(block, playing = state.playing) {
  hush();
  return send({ do: playing ? "play" : "seek", block });
}

export function listenTo(target) {
  wake();
  hush();
  send({ do: "listen", to: target });
}

// One more block than the sound has, because a stream lags a little behind the ears.
export function playSound({ start, end, source }) {
  listenTo(source ?? "ears");
  send({ do: "play", block: blockAt(start), until: Math.ceil(end / BLOCK_SECONDS) + 1 });
}

export function goToAddress() {
  const seconds = Number(new URLSearchParams(location.hash.slice(1)).get("t"));
  if (state.blocks) goTo(blockAt(seconds || 0));
}

export function setUpTransport() {
  const slider = byId("seek");
  slider.oninput = () => {
    local.scrubbed = { block: slider.valueAsNumber };
    redraw();
  };
  // A slider that is let go where it was picked up gives no change, so the pointer is watched too.
  slider.onchange = slider.onpointerup = () => {
    if (!local.scrubbed || local.scrubbed.request) return;
    local.scrubbed.request = goTo(local.scrubbed.block);
  };
  byId("play").onclick = () => {
    if (state.playing) return send({ do: "pause" });
    goTo(state.finished ? 0 : (state.block ?? 0), true);
  };
  addEventListener("hashchange", goToAddress);
}

export function drawTransport() {
  byId("transport").hidden = !state.blocks;
  if (isSettled(local.scrubbed)) local.scrubbed = null;
  const block = local.scrubbed?.block ?? state.block ?? 0;
  const time = block * BLOCK_SECONDS;
  if (!state.blocks) return write(byId("clock"), clock(time));
  write(byId("clock"), `${fineClock(time)} / ${clock(state.blocks * BLOCK_SECONDS)}`);
  write(byId("play"), state.playing ? "Pause" : "Play");
  fill(byId("seek"), { max: state.blocks - 1, "aria-valuetext": fineClock(time) }).value = block;
  const address = `#t=${state.block * BLOCK_SECONDS}`;
  if (state.block !== null && address !== local.address) history.replaceState(null, "", address);
  local.address = address;
}
