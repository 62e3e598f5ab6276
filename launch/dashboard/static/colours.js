// Each source keeps its colour, and no two that are tracked at once share one.

// More than the tracker has tracks. Each is light enough for dark text on it.
const PALETTE = [
  "#6bd6a0",
  "#f2b45a",
  "#7fb2ff",
  "#f28ab2",
  "#c3a1ff",
  "#e6e06b",
  "#ff8f70",
  "#62d9d9",
  "#b5d96b",
  "#d9b9a0",
];
export const NOBODY = "#93a0b3";

let colours = new Map();

export const colour = (id) => colours.get(id) ?? NOBODY;

export function chooseColours(frames) {
  const neighbours = new Map();
  for (const { scene } of frames) {
    const ids = scene.sources.map(({ id }) => id);
    for (const id of ids) neighbours.set(id, new Set([...(neighbours.get(id) ?? []), ...ids]));
  }
  const chosen = new Map();
  const oldFirst = [...neighbours.keys()].sort((a, b) => colours.has(b) - colours.has(a));
  for (const id of oldFirst) {
    const taken = [...neighbours.get(id)].map((other) => chosen.get(other));
    const fromItsOwn = PALETTE.map((_, step) => PALETTE[(id + step) % PALETTE.length]);
    const unused = fromItsOwn.filter((each) => ![...chosen.values()].includes(each));
    const wishes = [colours.get(id), ...unused, ...fromItsOwn];
    chosen.set(id, wishes.find((each) => each && !taken.includes(each)) ?? fromItsOwn[0]);
  }
  colours = chosen;
}
