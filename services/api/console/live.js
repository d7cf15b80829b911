// Keeps a page up to date. A hidden tab makes no requests, because a browser allows only six
// connections to an origin across all tabs.
import { ApiError, send } from "./api.js";

const RETRY_MS = 2000;
const MIN_RELOAD_INTERVAL_MS = 400;
/** Some things change with no event, such as a node's load. */
const MAX_RELOAD_INTERVAL_MS = 5000;

const changes = new EventTarget();
/** @type {Set<Element>} */
const staleElements = new Set();

/** Fires `stalechange` if this changes anything. @param {Element} element @param {boolean} isStale */
export function setStale(element, isStale) {
  if (staleElements.has(element) === isStale) return;
  if (isStale) staleElements.add(element);
  else staleElements.delete(element);
  element.classList.toggle("stale", isStale);
  dispatchEvent(new Event("stalechange"));
}

export function isAnythingStale() {
  return staleElements.size > 0;
}

/** @param {EventTarget} target @param {string} name @param {AbortSignal} signal @returns {Promise<void>} */
function next(target, name, signal) {
  return new Promise((resolve) => {
    const done = new AbortController();
    const finish = () => {
      done.abort();
      resolve();
    };
    if (signal.aborted) return finish();
    target.addEventListener(name, finish, { signal: done.signal });
    signal.addEventListener("abort", finish, { signal: done.signal });
  });
}

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Waits until the tab is visible. Resolves to false once aborted. @param {AbortSignal} signal */
async function waitUntilVisible(signal) {
  if (document.hidden) await next(document, "visibilitychange", signal);
  return !signal.aborted;
}

/** The fields of each server-sent event. @param {Response} response */
async function* eventsOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; (part = await reader?.read())?.value; ) {
    const blocks = (rest + part?.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      yield Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
    }
  }
}

/**
 * Reads an event stream, reconnecting as needed, until it is aborted or `finished` arrives.
 * @template Data
 * @param {string} path @param {AbortSignal} signal
 * @param {object} listener
 * @param {string} [listener.after] The id to start after.
 * @param {(data: Data, name: string) => void} listener.onEvent
 * @param {(error: unknown) => void} listener.onStatus Gets an error, or null when connected.
 */
export async function followEvents(path, signal, { after = "", onEvent, onStatus }) {
  while (await waitUntilVisible(signal)) {
    const attempt = new AbortController();
    next(document, "visibilitychange", AbortSignal.any([signal, attempt.signal])).then(() =>
      attempt.abort(),
    );
    try {
      const response = await send("GET", path, {
        headers: { "Last-Event-ID": after },
        signal: attempt.signal,
        timeout: 0,
      });
      onStatus(null);
      for await (const { id, event, data } of eventsOf(response)) {
        after = id ?? after;
        if (data) onEvent(JSON.parse(data), event);
        if (event === "finished") return;
      }
    } catch (error) {
      if (attempt.signal.aborted) continue;
      onStatus(error);
      if (error instanceof ApiError && error.status < 429) return;
    } finally {
      attempt.abort();
    }
    await sleep(RETRY_MS);
  }
}

/** Makes everything that uses `reloadOnChange` reload soon. */
export function refresh() {
  changes.dispatchEvent(new Event("change"));
}

/** Calls `load` now and after every change, one call at a time. @param {AbortSignal} signal @param {() => Promise<void>} load */
export async function reloadOnChange(signal, load) {
  while (await waitUntilVisible(signal)) {
    const changed = next(changes, "change", AbortSignal.timeout(MAX_RELOAD_INTERVAL_MS));
    const startedAt = performance.now();
    await load();
    // Resting as long as the load took keeps a large list from taking all of the page's time.
    const rest = Math.min(performance.now() - startedAt, MAX_RELOAD_INTERVAL_MS);
    await Promise.all([changed, sleep(Math.max(rest, MIN_RELOAD_INTERVAL_MS))]);
  }
}
