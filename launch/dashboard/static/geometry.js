// Places in the view from above: world azimuth 0 is up, and +90 is left.

export const RADIUS = {
  head: 40,
  reach: 47,
  onset: 55,
  onsetTip: 77,
  estimate: 146,
  degrees: 168,
  truth: 182,
  marker: 12,
};

export function at(azimuth, radius) {
  const angle = (azimuth * Math.PI) / 180;
  return [-radius * Math.sin(angle), -radius * Math.cos(angle)];
}

export const azimuthOf = ({ x, y }) => (Math.atan2(-x, -y) * 180) / Math.PI;
export const moveTo = (azimuth, radius) => `translate(${at(azimuth, radius)})`;

// Boxes are given by their centres and half their sizes.
export const square = ([x, y], half) => ({ x, y, halfWidth: half, halfHeight: half });
export const overlap = (a, b) =>
  Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth && Math.abs(a.y - b.y) < a.halfHeight + b.halfHeight;

const TURNS = [0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180];
const CLEARANCES = [4, 14, 26];

// The box for a label beside a marker: towards the azimuth `side` if there is room, and else as near to that as can be.
export function freePlace([x, y], side, size, taken, bounds) {
  for (const clearance of CLEARANCES) {
    for (const turn of TURNS) {
      const [right, down] = at(side + turn, 1);
      const gap = RADIUS.marker + clearance;
      const distance = Math.min((size.halfWidth + gap) / Math.abs(right), (size.halfHeight + gap) / Math.abs(down));
      const box = { ...size, x: x + distance * right, y: y + distance * down };
      const isInside =
        Math.abs(box.x) + box.halfWidth <= bounds.width / 2 && Math.abs(box.y) + box.halfHeight <= bounds.height / 2;
      if (isInside && !taken.some((other) => overlap(box, other))) return box;
    }
  }
  return null;
}
