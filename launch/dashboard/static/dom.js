// Users' text only ever reaches the page through textContent and attributes.

export const byId = (id) => document.getElementById(id);

// Sets attributes and text, and touches only what differs, so that a screen reader hears only what is new.
export function fill(node, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  if (text !== undefined && node.textContent !== String(text)) node.textContent = text;
  return node;
}

function made(node, attributes, children) {
  fill(node, attributes).append(...children);
  return node;
}

export const write = (node, text) => fill(node, {}, text);
export const html = (tag, attributes = {}, ...children) => made(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  made(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Keeps one child of `parent` for each item, so that a redraw does not interrupt a click, a drag or the focus.
// If the child that has the focus goes, the parent takes it.
export function keyed(parent, items, { key, create, update = () => {} }) {
  const keys = items.map((item) => String(key(item)));
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  for (const [name, child] of old) {
    if (keys.includes(name)) continue;
    if (child.contains(document.activeElement)) parent.focus({ preventScroll: true });
    child.remove();
  }
  items.forEach((item, index) => {
    const child = old.get(keys[index]) ?? fill(create(item), { "data-key": keys[index] });
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    update(child, item);
  });
}

// A list of plain lines.
export const lines = (parent, texts) =>
  keyed(parent, [...new Set(texts)], { key: (text) => text, create: (text) => html("li", {}, text) });
