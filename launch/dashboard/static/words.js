// How times, directions and sounds are put into words.

export const BLOCK_SECONDS = 0.5;

export const named = (name) => (name ?? "unknown").replaceAll("_", " ");
export const called = ({ label, tag }) => named(label ?? tag);
export const calledInFull = ({ label, tag }) =>
  label && tag && tag !== label ? `${named(label)} (${named(tag)})` : called({ label, tag });
export const percent = (share) => `${Math.round(100 * share)}\u00a0%`;
export const wrap = (angle) => 180 - ((((180 - angle) % 360) + 360) % 360);
export const degrees = (angle) => `${Math.round(angle) > 0 ? "+" : ""}${Math.round(angle)}°`;

// With a question mark if front and back may be exchanged.
export function direction({ world_azimuth, mirror_probability }, doubtful) {
  if (world_azimuth === null) return "no direction";
  return degrees(world_azimuth) + (mirror_probability > doubtful ? "\u00a0?" : "");
}

// m:ss, or h:mm:ss from an hour on.
export function clock(seconds) {
  const whole = Math.floor(seconds);
  const hours = Math.floor(whole / 3600);
  const minutes = Math.floor(whole / 60) % 60;
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}`;
}

export const fineClock = (seconds) => `${clock(seconds)}.${Math.floor(seconds * 10) % 10}`;
export const lasting = (seconds) => (seconds < 60 ? `${seconds.toFixed(1)}\u00a0s` : clock(seconds));
export const noticeWords = ({ kind, origin, message }) =>
  kind === "fault" ? `${named(origin)} failed: ${message}` : message;
export const gapWords = ({ start, end, reason }) => `Gap of ${lasting(end - start)}: ${reason}`;
