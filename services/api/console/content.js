// Reads and downloads files. `owner` is the API path of a sandbox or a snapshot.
import { send } from "./api.js";
import { h } from "./dom.js";
import { baseName, pathField, displayPath } from "./raw.js";

export const MAX_TEXT_LENGTH = 256 * 1024;
const MAX_READ_LENGTH = 16 * 2 ** 20;

/** @param {string} owner @param {RawPath} path @param {number} offset @param {number} length */
async function read(owner, path, offset, length) {
  return (
    await send("POST", `${owner}/files:read`, { json: { ...pathField(path), offset, length } })
  ).blob();
}

/** The start of a file; `text` is null if it is binary. @param {string} owner @param {RawPath} path */
export async function readText(owner, path) {
  const start = await read(owner, path, 0, MAX_TEXT_LENGTH + 1);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const text = decoder.decode(await start.slice(0, MAX_TEXT_LENGTH).arrayBuffer());
  return { text: text.includes("\0") ? null : text, isTruncated: start.size > MAX_TEXT_LENGTH };
}

/**
 * Downloads a file, with a content type that the browser never renders.
 * @param {string} owner @param {RawPath} path
 */
export async function download(owner, path) {
  const parts = [];
  do parts.push(await read(owner, path, parts.length * MAX_READ_LENGTH, MAX_READ_LENGTH));
  while (parts.at(-1)?.size === MAX_READ_LENGTH);

  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  h("a", { href, download: displayPath(baseName(path)) }).click();
  URL.revokeObjectURL(href);
}
