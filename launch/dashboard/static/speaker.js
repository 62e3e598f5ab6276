// Plays the blocks of sound that the server sends, one after another.

const RATE = 16000;
const LEAD_SECONDS = 0.1; // of slack for the network
const MOST_QUEUED_SECONDS = 1.5;

let context;
let nextAt = 0;
const queued = new Set();

// A browser lets a page sound only from a click or a key on.
export function wake() {
  context ??= new AudioContext();
  context.resume();
}

// The left ear's samples, then the right's.
export function play(samples) {
  if (!context || nextAt > context.currentTime + MOST_QUEUED_SECONDS) return;
  const length = samples.length / 2;
  const buffer = new AudioBuffer({ length, numberOfChannels: 2, sampleRate: RATE });
  for (const ear of [0, 1]) buffer.copyToChannel(samples.subarray(ear * length, (ear + 1) * length), ear);
  if (nextAt < context.currentTime) nextAt = context.currentTime + LEAD_SECONDS;
  const node = new AudioBufferSourceNode(context, { buffer });
  node.connect(context.destination);
  node.onended = () => queued.delete(node);
  node.start(nextAt);
  queued.add(node);
  nextAt += buffer.duration;
}

export function hush() {
  for (const node of queued) node.stop();
  nextAt = 0;
}
