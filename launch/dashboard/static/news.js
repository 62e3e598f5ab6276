// What a user must not miss: whether the page is live, the alerts, and why something is not heard.

import { byId, fill, html, keyed, lines, write } from "./dom.js";
import { isConnected, isStarved, local, now, shownFrame, state } from "./state.js";
import { BLOCK_SECONDS, calledInFull, clock, direction, gapWords, named, noticeWords } from "./words.js";

const RECENT_SECONDS = 10;
const CROWD_SECONDS = 2; // sources that sounded within this time count as sounding at once
export const SOUNDING_DB = -20;

const CLOSED = {
  connecting: ["waiting", "connecting"],
  ended: ["ended", "ended: casa has stopped"],
  lost: ["bad", "connection lost; trying again"],
  open: ["bad", "stalled: casa does not answer"],
};

function status() {
  if (!isConnected()) return CLOSED[local.connection];
  if (state.title === undefined) return CLOSED.connecting;
  if (isStarved()) return ["bad", "no audio is coming in"];
  if (state.live) return ["good", "live"];
  return state.busy ? ["waiting", "loading audio"] : ["stored", "stored"];
}

// A live notice may tell of the time after the last block.
const hasHappened = (time) => state.live || time < now();
const isRecent = (time) => time > now() - RECENT_SECONDS;

// An alert stays up for a while, and for as long as its sound goes on.
function standingAlerts(scene) {
  const goesOn = ({ source, label, tag }) =>
    source === null
      ? scene?.count === 0 && scene.detected.includes(label)
      : scene?.sources.some(
          (each) => each.id === source && each.active && (label ? each.label === label : each.tag === tag),
        );
  const latest = new Map();
  for (const alert of state.alert) {
    if (alert.time <= now() && (isRecent(alert.time) || goesOn(alert)))
      latest.set(`${alert.source} ${calledInFull(alert)}`, alert);
  }
  return [...latest.values()].sort((a, b) => b.time - a.time);
}

// A notice holds while its stage is missing from the scenes.
function noticeLines(scene) {
  const missing = scene?.missing ?? [];
  const latest = new Map(state.notice.filter(({ time }) => hasHappened(time)).map((notice) => [notice.origin, notice]));
  const standing = [...latest.values()].filter(({ time, origin }) => isRecent(time) || missing.includes(origin));
  const words = standing.map((notice) => `${clock(notice.time)} ${noticeWords(notice)}`);
  return missing.length ? [...words, `Not running: ${missing.map(named).join(", ")}`] : words;
}

function gapLines() {
  const start = now() - BLOCK_SECONDS;
  const shown = state.gap.filter((gap) => (state.live ? isRecent(gap.end) : gap.start <= start && start < gap.end));
  return shown.slice(-1).map((gap) => `${clock(gap.start)} ${gapWords(gap)}`);
}

function crowdLines() {
  const truths = state.frames
    .filter(({ scene }) => scene.end > now() - CROWD_SECONDS)
    .flatMap(({ truth = [] }) => truth);
  const count = new Set(truths.filter((each) => each.activity_db > SOUNDING_DB).map(({ name }) => name)).size;
  return count > state.mostSources
    ? [`More than ${state.mostSources} sources sound at once, and casa follows no more than that.`]
    : [];
}

function listeningLines(scene) {
  const isGone = Number.isInteger(state.listening) && scene && !scene.sources.some(({ id }) => id === state.listening);
  return isGone
    ? [`You are listening to source ${state.listening}, which is not there now. Choose another, or the ears.`]
    : [];
}

export function drawNews() {
  const [mood, words] = status();
  fill(byId("status"), { class: mood }, words);
  write(byId("title"), state.title ?? "");
  const scene = shownFrame()?.scene;
  keyed(byId("alerts"), standingAlerts(scene), {
    key: (alert) => `${alert.time} ${alert.source} ${calledInFull(alert)}`,
    create: (alert) =>
      html(
        "li",
        {},
        html("b", {}, calledInFull(alert)),
        ` at ${clock(alert.onset)}, ${direction(alert, state.doubtful)}`,
      ),
  });
  const problem = state.problem ? [state.problem] : [];
  lines(byId("troubles"), [
    ...problem,
    ...gapLines(),
    ...noticeLines(scene),
    ...crowdLines(),
    ...listeningLines(scene),
  ]);
}
