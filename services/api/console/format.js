// Formats values for display.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
/** @type {Record<string, number>} */
const SECONDS_IN = { day: 86_400, hour: 3600, minute: 60, second: 1 };

/** @param {string} character */
function escapeCharacter(character) {
  const code = character.charCodeAt(0).toString(16);
  return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
}

/** Escapes control characters and bidirectional overrides. @param {string} text */
export function escapeControls(text) {
  return text.replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, escapeCharacter);
}

/** Like `escapeControls`, but also escapes tabs and line breaks. @param {string} text */
export function oneLine(text) {
  return escapeControls(text).replace(/[\n\t]/g, escapeCharacter);
}

/** The end of an id, which the CLI accepts in place of the full id. @param {string} id */
export function shortId(id) {
  return id.slice(-8);
}

/** @param {Sandbox} sandbox */
export function nameOf(sandbox) {
  return oneLine(sandbox.name || shortId(sandbox.id));
}

/** @param {Snapshot} snapshot */
export function labelOf(snapshot) {
  return oneLine(snapshot.label ?? `${snapshot.origin} ${shortId(snapshot.id)}`);
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), UNITS.length - 1);
  const scaled = count / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 10 ? 1 : 0))} ${UNITS[power]}`;
}

/** @param {number} count */
export function mebibytes(count) {
  return bytes(count * 2 ** 20);
}

/** @param {Resources} resources */
export function size(resources) {
  return `${resources.vcpu} vCPU · ${mebibytes(resources.memory_mib)}`;
}

/** @param {number} count @param {string} one @param {string} many */
export function plural(count, one, many = `${one}s`) {
  return `${count} ${count === 1 ? one : many}`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (!(minutes >= 1)) return "just now";
  if (minutes < 60) return relative.format(-minutes, "minute");
  if (minutes < 48 * 60) return relative.format(-Math.floor(minutes / 60), "hour");
  return relative.format(-Math.floor(minutes / (24 * 60)), "day");
}

/** The two largest units, such as "1 hour 30 minutes". @param {number} seconds */
export function duration(seconds) {
  const parts = [];
  let rest = Math.round(seconds);
  for (const [unit, length] of Object.entries(SECONDS_IN)) {
    if (rest >= length) parts.push(plural(Math.floor(rest / length), unit));
    rest %= length;
  }
  return parts.slice(0, 2).join(" ") || "under a second";
}

/** A guest's times may be out of range. @param {string} time */
export function dateAndTime(time) {
  return Number.isNaN(Date.parse(time)) ? time : local.format(Date.parse(time));
}

/** @param {FileEntry} entry */
export function modeOf({ mode }) {
  return mode.toString(8).padStart(3, "0");
}

/** Whether each word of the filter occurs in some field. @param {unknown[]} fields @param {string} filter */
export function containsWords(fields, filter) {
  const text = fields.filter(Boolean).join(" ").toLowerCase();
  return filter
    .toLowerCase()
    .split(" ")
    .every((word) => text.includes(word));
}

/** The time of day. @param {string | number} time @param {3} [fractionalSecondDigits] */
export function clock(time, fractionalSecondDigits) {
  return new Date(time).toLocaleTimeString("en-GB", {
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    fractionalSecondDigits,
  });
}

/** @param {unknown} error */
export function messageOf(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.charAt(0).toUpperCase() + message.slice(1);
}
