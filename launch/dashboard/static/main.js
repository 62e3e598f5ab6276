// Draws the whole page from the state, whenever that has changed.

import { chooseColours } from "./colours.js";
import { drawControls, setUpControls } from "./controls.js";
import { drawJournal, setUpJournal } from "./journal.js";
import { drawNews } from "./news.js";
import { drawOverview, setUpOverview } from "./overview.js";
import { drawPlan, setUpPlan } from "./plan.js";
import { drawRecent } from "./recent.js";
import { setUpRings } from "./rings.js";
import { drawSources, drawStageTimes, setUpSources } from "./sources.js";
import { isConnected, local, redraw, start, state } from "./state.js";
import { drawTransport, goToAddress, setUpTransport } from "./transport.js";

const PARTS = [
  drawTransport,
  drawOverview,
  drawPlan,
  drawControls,
  drawSources,
  drawRecent,
  drawJournal,
  drawStageTimes,
];

function draw() {
  drawNews();
  if (state.title !== undefined) {
    chooseColours(state.frames);
    for (const drawPart of PARTS) drawPart();
  }
  document.body.classList.toggle("cut-off", !isConnected());
  for (const control of document.querySelectorAll(".remote")) control.disabled = !isConnected();
}

function beginSession() {
  local.sessions += 1;
  goToAddress();
}

for (const setUp of [setUpTransport, setUpOverview, setUpPlan, setUpRings, setUpControls, setUpSources, setUpJournal])
  setUp();
addEventListener("resize", redraw);
start(draw, beginSession);
redraw();
