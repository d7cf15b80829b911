// The Desktop tab: a picture of a sandbox's screen, and a link to the viewer in its guest. The viewer
// is the guest's own page, so it opens on its own origin and never inside the console.
import { LONG_TIMEOUT_MS, post } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { openPortsOf } from "./ports.js";
import { bytesOf, displayPath } from "./raw.js";
import { manualRegion } from "./regions.js";
import { button, empty, externalLink, toolbar } from "./widgets.js";

const VIEWER_PORT = 6080;
const NOT_INSTALLED = 90;
const NOT_STARTED = 91;
const CAPTURE = `command -v start-desktop > /dev/null || exit ${NOT_INSTALLED}
xset q > /dev/null 2>&1 || exit ${NOT_STARTED}
exec scrot --pointer -`;
const MAX_ERROR_LENGTH = 300;

/** @param {string} sandboxId @param {string[]} command @returns {Promise<CommandResult>} */
function run(sandboxId, command) {
  const json = { command, timeout: "5m" };
  return post(`/sandboxes/${sandboxId}:exec`, json, { timeout: LONG_TIMEOUT_MS });
}

/** @param {CommandResult} result @param {string} what */
function checkResult({ exit_code, stderr_base64 }, what) {
  const cause = displayPath(atob(stderr_base64).trim().slice(-MAX_ERROR_LENGTH));
  if (exit_code) throw new Error(`${what} failed with status ${exit_code}. ${cause}`);
}

/** Only pixels reach the page, whatever the guest has sent. @param {string} base64 */
async function pictureOf(base64) {
  const image = await createImageBitmap(new Blob([bytesOf(atob(base64))])).catch(() => {
    throw new Error("The sandbox did not send a picture.");
  });
  const canvas = h("canvas", {
    class: "card desktop",
    role: "img",
    "aria-label": "The sandbox's screen",
    width: image.width,
    height: image.height,
    // Tells `redraw` that this is another picture.
    "data-taken": Date.now(),
  });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
  return canvas;
}

/** @param {string} sandboxId */
export function desktopPanel(sandboxId) {
  const { element, reload } = manualRegion(draw);
  /** The viewer's URL, once its port has been opened. */
  let viewerUrl = "";

  /** Starts whichever of the display, the desktop and the viewer are not running. */
  async function startDesktop() {
    checkResult(await run(sandboxId, ["start-desktop"]), "Starting the desktop");
  }

  async function openViewer() {
    await startDesktop();
    const isViewer = (/** @type {Exposure} */ { port }) => port === VIEWER_PORT;
    /** @type {Exposure} */
    const { url } =
      (await openPortsOf(sandboxId)).find(isViewer) ??
      (await post(`/sandboxes/${sandboxId}/ports/${VIEWER_PORT}/open`, {})).exposure;
    viewerUrl = url;
    await reload();
    element.querySelector("a")?.focus();
  }

  /** @returns {Promise<Child>} */
  async function draw() {
    const result = await run(sandboxId, ["/bin/sh", "-c", CAPTURE]);
    if (result.exit_code === NOT_INSTALLED)
      return empty("This sandbox has no desktop", [
        "Those from the template ",
        h("code", {}, "desktop"),
        " have one.",
      ]);
    if (result.exit_code === NOT_STARTED)
      return empty(
        "The desktop is not running",
        button("Start the desktop", () => startDesktop().then(reload), { class: "primary" }),
      );
    checkResult(result, "Taking a picture of the screen");
    return [
      toolbar(
        `The screen at ${clock(Date.now())}.`,
        viewerUrl
          ? externalLink(viewerUrl, "Open the viewer in a new tab")
          : button("Watch and control", openViewer, { title: `Opens port ${VIEWER_PORT}` }),
        button("Refresh", reload),
      ),
      await pictureOf(result.stdout_base64),
    ];
  }

  reload();
  return element;
}
