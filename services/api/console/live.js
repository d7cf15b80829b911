// Keeping a page current. A tab that is out of sight asks for nothing, since a browser gives all of
// an origin's tabs only six connections.
import { Refusal, send } from "./api.js";

const RETRY_MS = 2000;
const LEAST_GAP_MS = 400;
/** Some things change with no event, such as a node's load. */
const LONGEST_GAP_MS = 5000;

const changes = new EventTarget();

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

/** Waits to be in sight; false once the signal has fired. @param {AbortSignal} signal */
async function wanted(signal) {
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
 * Reads a stream of events across breaks, until the signal fires or `finished` has come.
 * @template Data
 * @param {string} path @param {AbortSignal} signal
 * @param {object} listener
 * @param {string} [listener.after] The id to start after.
 * @param {(data: Data, name: string) => void} listener.onEvent
 * @param {(error: unknown) => void} listener.onHealth Gets null whenever the stream is open.
 */
export async function follow(path, signal, { after = "", onEvent, onHealth }) {
  while (await wanted(signal)) {
    const attempt = new AbortController();
    next(document, "visibilitychange", AbortSignal.any([signal, attempt.signal])).then(() =>
      attempt.abort(),
    );
    try {
      const response = await send("GET", path, {
        headers: { "Last-Event-ID": after },
        signal: attempt.signal,
      });
      onHealth(null);
      for await (const { id, event, data } of eventsOf(response)) {
        after = id ?? after;
        if (data) onEvent(JSON.parse(data), event);
        if (event === "finished") return;
      }
    } catch (error) {
      if (attempt.signal.aborted) continue;
      onHealth(error);
      if (error instanceof Refusal && error.status < 429) return;
    } finally {
      attempt.abort();
    }
    await sleep(RETRY_MS);
  }
}

/** Has all that is kept fresh load again soon. */
export function refresh() {
  changes.dispatchEvent(new Event("change"));
}

/** Calls `load` now and after every change, one call at a time. @param {AbortSignal} signal @param {() => Promise<void>} load */
export async function keepFresh(signal, load) {
  while (await wanted(signal)) {
    const changed = next(changes, "change", AbortSignal.timeout(LONGEST_GAP_MS));
    await load();
    await Promise.all([changed, sleep(LEAST_GAP_MS)]);
  }
}
