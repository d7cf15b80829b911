// One sandbox: its heading, and the tabs below.
import { actionsOf } from "./actions.js";
import { get, ApiError } from "./api.js";
import { egressPanel } from "./egress.js";
import { fill, h, redraw } from "./dom.js";
import { fileBrowser } from "./files.js";
import { nameOf } from "./format.js";
import { historyPanel } from "./history.js";
import { overviewPanel } from "./overview.js";
import { terminalPanel } from "./terminal.js";
import { timelinePanel } from "./timeline.js";
import { badge, empty, heading, liveRegion, errorMessage } from "./widgets.js";

const TABS = ["Overview", "Terminal", "Files", "Checkpoints", "Egress", "Events"];

/** @param {Sandbox} sandbox */
function headingOf(sandbox) {
  const ready = sandbox.conditions[0];
  const cause =
    (sandbox.state === "failed" || (sandbox.state === "running" && ready?.status === "false")) &&
    ready?.message;
  return [
    heading(
      [h("span", { class: "name" }, nameOf(sandbox)), badge(sandbox.state)],
      actionsOf(sandbox),
    ),
    cause && errorMessage(cause),
  ];
}

/** @param {AbortSignal} signal @param {string} id @returns {View} */
export function sandboxPage(signal, id) {
  const tabs = h("nav", { class: "tabs", "aria-label": "Sandbox" });
  const panel = h("div");
  // An iframe loses its content when it is removed, so the terminal is hidden instead.
  const terminal = h("div");
  /** @type {Sandbox | undefined} */
  let sandbox;
  let tab = "overview";
  let tabLifetime = new AbortController();
  let drawnKey = "";

  /** Whether showing the tab would wake the sandbox, which it must not. @param {Sandbox} record */
  const needsWaking = ({ state }) =>
    state !== "running" && (tab === "files" || (tab === "terminal" && !terminal.hasChildNodes()));

  /** @param {Sandbox} record @param {AbortSignal} whileShown */
  function panelOf(record, whileShown) {
    if (needsWaking(record)) {
      return empty(
        `This sandbox is ${record.state}`,
        "It must be running for this. The files in its checkpoints can be read at any time.",
      );
    }
    switch (tab) {
      case "terminal":
        if (!terminal.hasChildNodes()) fill(terminal, terminalPanel(signal, id));
        terminal.querySelector("iframe")?.contentDocument?.querySelector("textarea")?.focus();
        return null;
      case "files":
        return fileBrowser(`/sandboxes/${id}`);
      case "checkpoints":
        return historyPanel(whileShown, record);
      case "egress":
        return egressPanel(whileShown, id);
      case "events":
        return timelinePanel(whileShown, id);
      default:
        return overviewPanel(whileShown, record);
    }
  }

  function draw() {
    if (!sandbox) return;
    const wanted =
      tab === "overview"
        ? JSON.stringify(sandbox)
        : needsWaking(sandbox)
          ? `${tab} ${sandbox.state}`
          : tab;
    if (wanted === drawnKey) return;
    drawnKey = wanted;
    tabLifetime.abort();
    tabLifetime = new AbortController();
    redraw(
      tabs,
      TABS.map((title, index) =>
        h(
          "a",
          {
            href: `#/sandboxes/${id}/${title.toLowerCase()}`,
            "aria-keyshortcuts": index + 1,
            "aria-current": title.toLowerCase() === tab && "page",
          },
          title,
        ),
      ),
    );
    terminal.hidden = tab !== "terminal";
    fill(panel, panelOf(sandbox, AbortSignal.any([signal, tabLifetime.signal])));
  }

  const top = liveRegion(signal, async () => {
    const record = await get(`/sandboxes/${id}`, signal).catch((error) => {
      if (error instanceof ApiError && error.status === 404) {
        tabLifetime.abort();
        for (const part of [tabs, panel, terminal]) part.remove();
      }
      throw error;
    });
    sandbox = record;
    document.title = `${nameOf(record)} · Berth`;
    draw();
    return headingOf(record);
  });
  return {
    element: h("div", { class: "stack" }, top, tabs, panel, terminal),
    showTab(name = "overview") {
      tab = name;
      draw();
    },
  };
}
