// The view from above: world azimuth 0 is up, and +90 is left.

import { byId, called, colour, degrees, keyed, named, svg } from "./common.js";

const HEAD = 40, ESTIMATE = 146, TRUTH = 178;
let dragged = null;

function at(azimuth, radius) {
  const angle = (azimuth * Math.PI) / 180;
  return [-radius * Math.sin(angle), -radius * Math.cos(angle)];
}

function place(node, azimuth, radius) {
  node.setAttribute("transform", `translate(${at(azimuth, radius)})`);
  return node;
}

function placeTruth(node, azimuth) {
  place(node, azimuth, TRUTH);
  node.lastChild.setAttribute("y", Math.abs(azimuth) > 80 ? 22 : -21);
}

export function setUpPlan(onDrag) {
  const dial = byId("dial"), plan = byId("plan");
  dial.append(...[HEAD, 91, ESTIMATE].map((r) => svg("circle", { r })));
  for (let azimuth = -135; azimuth <= 180; azimuth += 45) {
    dial.append(svg("path", { d: `M${at(azimuth, HEAD)}L${at(azimuth, ESTIMATE)}` }));
    if (azimuth % 90 === 0) dial.append(place(svg("text", {}, degrees(azimuth)), azimuth, ESTIMATE + 19));
  }
  plan.onpointerdown = (event) => {
    dragged = plan.classList.contains("draggable") ? event.target.closest(".true") : null;
    if (dragged) plan.setPointerCapture(event.pointerId);
  };
  plan.onpointermove = (event) => {
    if (!dragged) return;
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(plan.getScreenCTM().inverse());
    const azimuth = (Math.atan2(-point.x, -point.y) * 180) / Math.PI;
    placeTruth(dragged, azimuth);
    onDrag(Number(dragged.dataset.key), azimuth);
  };
  plan.onpointerup = plan.onpointercancel = () => (dragged = null);
}

let shownYaw = 0;

export function drawPlan({ scene, evidence = [], truth = [] }) {
  shownYaw += ((((scene.head_yaw - shownYaw) % 360) + 540) % 360) - 180;
  byId("head").style.transform = `rotate(${-shownYaw}deg)`;
  const outline = evidence.map((mass, index) =>
    at(index * 5 + scene.head_yaw, HEAD + (ESTIMATE - HEAD - 14) * Math.min(1, Math.sqrt(mass * 1.5))));
  byId("evidence").setAttribute("d", outline.length ? `M${outline.join("L")}Z` : "");
  byId("estimates").replaceChildren(...scene.sources.flatMap((source) => estimate(source, scene.head_yaw)));
  const markers = keyed(byId("truth"), truth.map((_, index) => index), () => {
    const marker = svg("g");
    marker.append(svg("circle", { r: 12 }), svg("text"));
    return marker;
  });
  truth.forEach((source, index) => {
    markers[index].setAttribute("class", `true${source.activity_db > -20 ? " sounding" : ""}${source.muted ? " paused" : ""}`);
    markers[index].lastChild.textContent = named(source.name).slice(0, 22);
    if (markers[index] !== dragged) placeTruth(markers[index], source.world_azimuth);
  });
}

function estimate(source, yaw) {
  const paint = colour(source.id);
  const marker = svg("g", { class: source.active ? "active" : "paused", "data-azimuth": source.world_azimuth });
  const [x, y] = at(source.world_azimuth, -1);
  marker.append(
    svg("circle", { r: 12, fill: paint }),
    svg("text", { class: "id" }, source.id),
    svg("text", { class: "label", x: 34 * x, y: y > -0.15 ? 24 : -24 }, called(source)),
  );
  const rival = place(svg("circle", { r: 11, class: "mirror", stroke: paint }), 180 - source.azimuth + yaw, ESTIMATE);
  return [place(marker, source.world_azimuth, ESTIMATE), ...(source.active && source.mirror_probability > 0.2 ? [rival] : [])];
}
