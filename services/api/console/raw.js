// Bytes as strings of one byte to a character, which is what `atob` and `btoa` work on.
import { oneLine } from "./format.js";

/** @param {string} text @returns {RawPath} */
export function rawOf(text) {
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}

/** @param {string} raw */
export function bytesOf(raw) {
  return Uint8Array.from(raw, (character) => character.charCodeAt(0));
}

/** @param {Place} place @returns {RawPath} */
export function pathOf(place) {
  return place.path_base64 ? atob(place.path_base64) : rawOf(place.path);
}

/** For a request's body. @param {RawPath} path */
export function placeOf(path) {
  return { path_base64: btoa(path) };
}

/** For a query. @param {RawPath} path */
export function percentEncoded(path) {
  return path.replace(/\W/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** @param {RawPath} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {RawPath} path */
export function readable(path) {
  return oneLine(new TextDecoder().decode(bytesOf(path)));
}
