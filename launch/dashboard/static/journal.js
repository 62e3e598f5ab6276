// The list of events, alerts, notices and gaps. In a stored session, each leads to its time.

import { byId, fill, html, keyed, write } from "./dom.js";
import { local, redraw, state } from "./state.js";
import { blockAt, goTo, playSound } from "./transport.js";
import { calledInFull, clock, direction, gapWords, lasting, named, noticeWords, percent } from "./words.js";

const PAGE = 6;
const TOPICS = ["event", "alert", "notice", "gap"];

const ofSound = (sound, start, end) => ({ start, end, name: calledInFull(sound), source: sound.source, sound });
const AS_ENTRY = {
  event: (event) => ofSound(event, event.onset, event.offset),
  alert: (alert) => ofSound(alert, alert.onset, alert.time),
  notice: (notice) => ({ start: notice.time, end: notice.time, name: noticeWords(notice) }),
  gap: (gap) => ({ start: gap.start, end: gap.end, name: gapWords(gap) }),
};

let known = { lists: [], entries: [] };

// All of them by time. Those of a long session are many, so they are made anew only when a list has changed.
export function entries() {
  const lists = TOPICS.map((topic) => state[topic]);
  if (lists.some((list, index) => list !== known.lists[index])) {
    const all = TOPICS.flatMap((topic) => state[topic].map((record) => ({ topic, ...AS_ENTRY[topic](record) })));
    known = { lists, entries: all.sort((a, b) => a.start - b.start) };
  }
  return known.entries;
}

function filtered() {
  const topics = byId("kind").value.split(" ");
  const words = named(byId("filter").value).trim().toLowerCase();
  // From the start of a word, or "male speech" would find "female speech".
  const pattern = new RegExp(`(^|[ (])${words.replace(/[^\w ]/g, "\\$&")}`, "i");
  const found = entries().filter(({ topic, name }) => topics.includes(topic) && pattern.test(name));
  return state.live ? found.reverse() : found;
}

export function filterBy(kind, words) {
  byId("kind").value = kind;
  byId("filter").value = words;
  turnTo(0);
}

function turnTo(page) {
  local.page = page;
  redraw();
}

// Goes to an entry's time, and turns the list to it.
export function choose(entry) {
  local.chosen = entry;
  if (!filtered().includes(entry)) filterBy(TOPICS.join(" "), "");
  turnTo(Math.floor(filtered().indexOf(entry) / PAGE));
  goTo(blockAt(entry.start), false);
}

// An alert comes early in its sound. Its event knows the end.
function wholeSound(entry) {
  const isItsEvent = ({ topic, source, start, end }) =>
    topic === "event" && source === entry.source && start < entry.end && end > entry.start;
  return entry.topic === "alert" ? (entries().find(isItsEvent) ?? entry) : entry;
}

function details({ topic, sound, start, end }) {
  if (!sound) return "";
  const length = topic === "event" ? [lasting(end - start)] : [];
  return [direction(sound, state.doubtful), ...length, percent(sound.score)].join(" · ");
}

function createRow(entry) {
  const { topic, start, name, sound } = entry;
  const line = html(state.live ? "div" : "button", { class: state.live ? "line" : "line remote" });
  line.append(html("span", {}, clock(start)), html("span", { class: `topic ${topic}` }, topic), html("span", {}, name));
  line.append(html("span", { class: "faint" }, details(entry)));
  const play = html("button", { class: "remote", "aria-label": `Play ${topic} ${name} at ${clock(start)}` }, "Play");
  if (state.live) return html("li", {}, line);
  line.onclick = () => choose(entry);
  play.onclick = () => {
    local.chosen = entry;
    playSound(wholeSound(entry));
  };
  return html("li", {}, line, ...(sound ? [play] : []));
}

function updateRow(row, entry) {
  fill(row, { "aria-current": entry === local.chosen });
  if (row.children[1]) row.children[1].hidden = !state.audio;
}

export function drawJournal() {
  const found = filtered();
  const lastPage = Math.max(0, Math.ceil(found.length / PAGE) - 1);
  local.page = Math.min(Math.max(0, local.page), lastPage);
  const first = local.page * PAGE;
  const shown = found.slice(first, first + PAGE);
  write(byId("count"), found.length ? `${first + 1} to ${first + shown.length} of ${found.length}` : "none");
  // They stay focusable at either end.
  fill(byId("previous"), { "aria-disabled": local.page === 0 });
  fill(byId("next"), { "aria-disabled": local.page === lastPage });
  const key = ({ topic, start, end, source, name }) => [local.sessions, topic, start, end, source, name].join(" ");
  const rows = { key, create: createRow, update: updateRow };
  keyed(byId("journal"), shown, rows);
  keyed(
    byId("chosen"),
    entries().filter((entry) => entry === local.chosen),
    rows,
  );
}

export function setUpJournal() {
  byId("kind").onchange = byId("filter").oninput = () => turnTo(0);
  byId("previous").onclick = () => turnTo(local.page - 1);
  byId("next").onclick = () => turnTo(local.page + 1);
}
