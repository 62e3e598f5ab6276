// The view from above: the head, its neck's reach, the evidence, onsets, and the sources with their names.

import { colour } from "./colours.js";
import { byId, fill, svg, write } from "./dom.js";
import { RADIUS, at, freePlace, moveTo, overlap, square } from "./geometry.js";
import { drawRings, trueSources } from "./rings.js";
import { now, shownFrame, state } from "./state.js";
import { called, degrees, named, wrap } from "./words.js";

const ONSET_SECONDS = 1.5; // for which an onset is shown, fading
const STACKED = 2.2 * RADIUS.marker; // between markers that lie in one direction
const LONGEST_NAME = 22;
const FULL_MASS = 2 / 3; // the evidence that reaches the markers

let shownYaw = 0;

export function setUpPlan() {
  const dial = byId("dial");
  dial.append(...[RADIUS.head, (RADIUS.head + RADIUS.estimate) / 2, RADIUS.estimate].map((r) => svg("circle", { r })));
  for (let azimuth = -135; azimuth <= 180; azimuth += 45) {
    dial.append(svg("path", { d: `M${at(azimuth, RADIUS.head)}L${at(azimuth, RADIUS.estimate)}` }));
  }
}

function drawHead(yaw, baseYaw) {
  shownYaw += wrap(yaw - shownYaw); // so that the head turns the short way
  byId("head").style.transform = `rotate(${-shownYaw}deg)`;
  write(byId("yaw"), `head ${degrees(yaw)}`);
  const limit = state.neckLimit;
  const hasReach = Boolean(limit) && baseYaw !== undefined;
  const arc = (from, to) => `M${at(from, RADIUS.reach)}A${RADIUS.reach} ${RADIUS.reach} 0 0 0 ${at(to, RADIUS.reach)}`;
  fill(byId("reach"), { d: hasReach ? arc(baseYaw - limit, baseYaw) + arc(baseYaw, baseYaw + limit) : "" });
}

function drawEvidence(masses, yaw) {
  const room = RADIUS.estimate - RADIUS.head - RADIUS.marker;
  const outline = masses.map((mass, index) =>
    at((360 * index) / masses.length + yaw, RADIUS.head + room * Math.min(1, Math.sqrt(mass / FULL_MASS))),
  );
  fill(byId("evidence"), { d: outline.length ? `M${outline.join("L")}Z` : "" });
}

// A ray towards each recent onset and, if need be, its mirror. Without a direction, a circle round the head.
function drawOnsets() {
  const ray = (azimuth) => `M${at(azimuth, RADIUS.onset)}L${at(azimuth, RADIUS.onsetTip)}`;
  const recent = state.onset.filter(({ time }) => time > now() - ONSET_SECONDS);
  byId("onsets").replaceChildren(
    ...recent.map(({ time, azimuth, world_azimuth, mirror_probability }) => {
      const look = { class: "onset", opacity: Math.sqrt(1 - (now() - time) / ONSET_SECONDS) };
      if (world_azimuth === null) return svg("circle", { ...look, r: RADIUS.onset });
      const mirror = mirror_probability > state.doubtful ? ray(world_azimuth + 180 - 2 * azimuth) : "";
      return svg("path", { ...look, d: ray(world_azimuth) + mirror });
    }),
  );
}

// Returns where each marker lies. One that would cover another moves towards the head.
function drawEstimates(sources, yaw) {
  const boxes = [];
  const markers = [];
  const mirrors = [];
  for (const source of sources) {
    const boxAt = (radius) => square(at(source.world_azimuth, radius), RADIUS.marker);
    const radii = [0, 1, 2].map((step) => RADIUS.estimate - step * STACKED);
    const radius = radii.find((each) => !boxes.some((other) => overlap(boxAt(each), other))) ?? radii.at(-1);
    const looks = { class: source.active ? "active" : "paused", "data-azimuth": source.world_azimuth };
    const marker = svg("g", { ...looks, transform: moveTo(source.world_azimuth, radius) });
    marker.append(svg("circle", { class: "heard", r: RADIUS.marker }), svg("text", { class: "id" }, source.id));
    const mirror = svg("circle", {
      class: "heard mirror",
      r: RADIUS.marker,
      transform: moveTo(180 - source.azimuth + yaw, RADIUS.estimate),
    });
    for (const node of [marker, mirror]) node.style.setProperty("--paint", colour(source.id));
    boxes.push(boxAt(radius));
    markers.push(marker);
    if (source.active && source.mirror_probability > state.doubtful) mirrors.push(mirror);
  }
  byId("estimates").replaceChildren(...mirrors, ...markers);
  return boxes;
}

// Each name goes where it covers nothing. If there is no such place it is left out; the lists still have it.
function drawLabels(labels, taken) {
  const nodes = labels.map(({ text, kind }) =>
    svg("text", { class: kind }, text.length > LONGEST_NAME ? `${text.slice(0, LONGEST_NAME - 1)}…` : text),
  );
  byId("labels").replaceChildren(...nodes);
  const sizes = nodes
    .map((node) => node.getBBox())
    .map(({ width, height }) => ({ halfWidth: width / 2 + 2, halfHeight: height / 2 }));
  labels.forEach(({ beside, side, on }, index) => {
    const box = on
      ? { ...sizes[index], x: on[0], y: on[1] }
      : freePlace(beside, side, sizes[index], taken, byId("plan").viewBox.baseVal);
    if (!box || taken.some((other) => overlap(box, other))) return nodes[index].remove();
    taken.push(box);
    fill(nodes[index], { x: box.x, y: box.y });
  });
}

function drawLegend(hasTruth) {
  byId("true-legend").hidden = !hasTruth;
  write(byId("true-legend").lastChild, state.controls ? "true source: drag it, or use the arrow keys" : "true source");
  byId("reach-legend").hidden = !state.neckLimit;
  write(byId("reach-legend").lastChild, `the neck's reach, ±${state.neckLimit}°`);
}

export function drawPlan() {
  const { scene, evidence = [] } = shownFrame() ?? {};
  const latest = state.frames.at(-1); // in a gap, the head stays as it was
  const yaw = latest?.scene.head_yaw ?? 0;
  const sources = scene?.sources ?? [];
  const truth = trueSources();
  drawHead(yaw, latest?.baseYaw);
  drawEvidence(evidence, yaw);
  drawOnsets();
  drawRings(truth);
  drawLegend(truth.length > 0);
  const markers = drawEstimates(sources, yaw);
  const rings = truth.map(({ azimuth }) => square(at(azimuth, RADIUS.truth), RADIUS.marker));
  const beside = ({ x, y }) => [x, y];
  const labels = [
    ...sources.map((each, index) => ({
      text: called(each),
      kind: "name",
      beside: beside(markers[index]),
      side: each.world_azimuth + 180,
    })),
    ...truth.map((each, index) => ({
      text: named(each.name),
      kind: "faint",
      beside: beside(rings[index]),
      side: each.azimuth,
    })),
    ...[0, 90, 180, -90].map((azimuth) => ({ text: degrees(azimuth), kind: "faint", on: at(azimuth, RADIUS.degrees) })),
  ];
  drawLabels(labels, [square([0, 0], RADIUS.head), ...markers, ...rings]);
}
