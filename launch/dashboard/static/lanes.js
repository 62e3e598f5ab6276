// Named lanes of bars over a time axis, for the whole session and for the last 30 s.

import { fill, html, keyed, svg, write } from "./dom.js";
import { clock } from "./words.js";

const WIDTH = 1000; // of a lane, in its own units
const NARROWEST_BAR = 1;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 604800];
const TICK_PIXELS = 70;

export const TROUBLE = "#ff8f70";

// Bars that would touch are joined, so that a lane of any number of spans is a short path.
function outline(spans, from, to) {
  const x = (time) => (WIDTH * (Math.min(Math.max(time, from), to) - from)) / (to - from);
  const bars = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const left = Math.min(x(start), WIDTH - NARROWEST_BAR);
    const right = Math.max(x(end), left + NARROWEST_BAR);
    const last = bars.at(-1);
    if (last && left <= last.right) last.right = Math.max(last.right, right);
    else bars.push({ left, right });
  }
  return bars.map(({ left, right }) => `M${left.toFixed(1)} 0H${right.toFixed(1)}V1H${left.toFixed(1)}Z`).join("");
}

// A lane has a `name`, a `paint` and `spans`. `heading` makes the element that shows its name.
export function drawLanes(parent, lanes, from, to, heading = () => html("span")) {
  keyed(parent, lanes, {
    key: ({ name }) => name,
    create: (lane) => {
      const track = svg(
        "svg",
        { viewBox: `0 0 ${WIDTH} 1`, preserveAspectRatio: "none", "aria-hidden": true },
        svg("path"),
      );
      return html("div", { class: "lane" }, write(heading(lane), lane.name), track);
    },
    update: ({ lastChild: track }, { paint, spans }) =>
      fill(track.firstChild, { color: paint, d: outline(spans, from, to) }),
  });
}

export function drawAxis(axis, from, to) {
  const mostTicks = Math.max(1, axis.clientWidth / TICK_PIXELS);
  const step = TICK_SECONDS.find((seconds) => (to - from) / seconds <= mostTicks) ?? to - from;
  const ticks = [];
  for (let time = Math.ceil(Math.max(0, from) / step) * step; time < to - (to - from) / mostTicks / 2; time += step) {
    const tick = html("span", {}, clock(time));
    tick.style.left = `${(100 * (time - from)) / (to - from)}%`;
    ticks.push(tick);
  }
  axis.replaceChildren(...ticks);
}
