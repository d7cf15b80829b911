// Converts raw bytes, held as strings with one character per byte, as `atob` and `btoa` use them.
import { oneLine } from "./format.js";

/** @param {string} text @returns {RawPath} */
export function rawOf(text) {
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}

/** @param {string} raw */
export function bytesOf(raw) {
  return Uint8Array.from(raw, (character) => character.charCodeAt(0));
}

/** @param {PathFields} fields @returns {RawPath} */
export function pathOf(fields) {
  return fields.path_base64 ? atob(fields.path_base64) : rawOf(fields.path);
}

/** The path as a field of a request's body. @param {RawPath} path */
export function pathField(path) {
  return { path_base64: btoa(path) };
}

/** The path as part of a URL. @param {RawPath} path */
export function percentEncoded(path) {
  return path.replace(
    /[^\w./-]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

/** @param {string} text @returns {RawPath} */
export function percentDecoded(text) {
  return rawOf(text).replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
}

/** @param {RawPath} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {RawPath} path */
export function displayPath(path) {
  return oneLine(new TextDecoder().decode(bytesOf(path)));
}
