// Parts of a page that load their content, and show when it is loading, has failed or is stale.
import { isNotFound } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { clock } from "./format.js";
import { reloadOnChange, setStale } from "./live.js";
import { button, errorMessage, loading } from "./widgets.js";

const STALE_AFTER_MS = 5000;
const RELOAD_TIMEOUT_MS = 30_000;

/**
 * An element that loads data on every change, and draws it. An error is shown above the previous
 * content, unless the resource no longer exists.
 * @template Data
 * @param {AbortSignal} signal
 * @param {object} options
 * @param {(signal: AbortSignal) => Promise<Data>} options.load
 * @param {(data: Data) => Child} options.draw
 * @param {HTMLElement} [options.filter] Input to it draws the last data again at once.
 */
export function dataRegion(signal, { load, draw, filter }) {
  const notices = h("div", { class: "stack" });
  const content = h("div", { class: "stack" }, loading());
  /** @type {{ data: Data, time: number } | undefined} */
  let loaded;
  /** @type {unknown} */
  let failure;

  /** @param {boolean} isLate Whether the last load has failed, or this one is slow. */
  function drawNotices(isLate) {
    const staleSince = isLate && loaded?.time;
    setStale(content, Boolean(staleSince) && !signal.aborted);
    redraw(
      notices,
      Boolean(failure) && errorMessage(failure),
      staleSince &&
        h(
          "p",
          { class: "notice", role: "status" },
          `This may be out of date. It was last updated at ${clock(staleSince)}.`,
        ),
    );
  }

  signal.addEventListener("abort", () => setStale(content, false));
  filter?.addEventListener("input", () => loaded && redraw(content, draw(loaded.data)));
  reloadOnChange(signal, async () => {
    const timer = setTimeout(drawNotices, STALE_AFTER_MS, true);
    try {
      const data = await load(AbortSignal.any([signal, AbortSignal.timeout(RELOAD_TIMEOUT_MS)]));
      [loaded, failure] = [{ data, time: Date.now() }, undefined];
      redraw(content, draw(data));
    } catch (error) {
      failure = error;
      if (isNotFound(error)) loaded = undefined;
      if (!loaded) redraw(content);
    }
    clearTimeout(timer);
    drawNotices(Boolean(failure));
  });
  return h("div", { class: "stack" }, notices, content);
}

/**
 * A `dataRegion` that loads and draws in one step.
 * @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<Child>} draw
 */
export function liveRegion(signal, draw) {
  return dataRegion(signal, { load: draw, draw: (content) => content });
}

/**
 * An element that is drawn only when `reload` is called. It suits requests that reach the guest,
 * which would keep a sandbox awake if they were repeated. Only the latest call's result is shown.
 * @param {() => Promise<Child>} draw
 */
export function manualRegion(draw) {
  const element = h("div", { class: "stack", tabindex: -1 }, loading());
  let calls = 0;

  async function reload() {
    const call = ++calls;
    const content = await draw().catch((error) => [
      errorMessage(error),
      h("div", { class: "tools" }, button("Try again", reload)),
    ]);
    if (call === calls) redraw(element, content);
  }

  /** Hides the content until it has been reloaded, and takes the focus if that was in it. */
  function replace() {
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    fill(element, loading());
    return reload();
  }
  return { element, reload, replace };
}

/** An element that shows the result of `draw`, once. @param {() => Promise<Child>} draw */
export function asyncRegion(draw) {
  const { element, reload } = manualRegion(draw);
  reload();
  return element;
}
