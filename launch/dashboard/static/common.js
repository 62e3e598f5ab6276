// Users' text only ever reaches the page through textContent and canvas text.

const COLOURS = ["#6bd6a0", "#f2b45a", "#7fb2ff", "#f28ab2", "#c3a1ff", "#e6e06b", "#ff8f70", "#62d9d9"];

export const BLOCK_SECONDS = 0.5;
export const HISTORY = 60;
export const byId = (id) => document.getElementById(id);
export const colour = (id) => COLOURS[id % COLOURS.length];
export const named = (label) => (label ?? "unknown").replaceAll("_", " ");
export const called = ({ label, tag }) => named(label ?? tag);
export const calledInFull = ({ label, tag }) =>
  label && tag && tag !== label ? `${named(label)} (${named(tag)})` : called({ label, tag });
export const degrees = (angle) => `${angle > 0 ? "+" : ""}${Math.round(angle)}°`;

function filled(node, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export const html = (tag, attributes = {}, text = "") => filled(document.createElement(tag), attributes, text);
export const svg = (tag, attributes = {}, text = "") =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, text);

// Keeps one child for each key, so that a redraw does not interrupt a click or a drag.
export function keyed(parent, keys, create) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const children = keys.map((key) => old.get(String(key)) ?? parent.appendChild(create(key)));
  children.forEach((child, index) => (child.dataset.key = keys[index]));
  for (const child of old.values()) if (!children.includes(child)) child.remove();
  return children;
}
