// The content of a file. `owner` is the path of a sandbox or a snapshot in the API.
import { send } from "./api.js";
import { h } from "./dom.js";
import { baseName, placeOf, readable } from "./raw.js";

export const LONGEST_TEXT = 256 * 1024;
const LARGEST_READ = 16 * 2 ** 20;

/** @param {string} owner @param {RawPath} path @param {number} offset @param {number} length */
async function read(owner, path, offset, length) {
  return (
    await send("POST", `${owner}/files:read`, { json: { ...placeOf(path), offset, length } })
  ).blob();
}

/** The start of a file; `text` is null if it is binary. @param {string} owner @param {RawPath} path */
export async function readText(owner, path) {
  const start = await read(owner, path, 0, LONGEST_TEXT + 1);
  const text = await start.slice(0, LONGEST_TEXT).text();
  return { text: text.includes("\0") ? null : text, isCut: start.size > LONGEST_TEXT };
}

/** Has the browser save it, under a type that it never displays. @param {string} owner @param {RawPath} path */
export async function download(owner, path) {
  const parts = [];
  do parts.push(await read(owner, path, parts.length * LARGEST_READ, LARGEST_READ));
  while (parts.at(-1)?.size === LARGEST_READ);

  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  h("a", { href, download: readable(baseName(path)) }).click();
  URL.revokeObjectURL(href);
}
