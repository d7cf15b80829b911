// One sandbox: its heading, and the tabs below.
import { actionsOf } from "./actions.js";
import { get, isNotFound } from "./api.js";
import { desktopPanel } from "./desktop.js";
import { fill, h, redraw } from "./dom.js";
import { egressPanel } from "./egress.js";
import { filesPanel } from "./files.js";
import { rememberFocus } from "./focus.js";
import { nameOf } from "./format.js";
import { historyPanel } from "./history.js";
import { overviewPanel } from "./overview.js";
import { portsPanel } from "./ports.js";
import { processesPanel } from "./processes.js";
import { percentDecoded, percentEncoded } from "./raw.js";
import { liveRegion } from "./regions.js";
import { terminalPanel } from "./terminal.js";
import { timelinePanel } from "./timeline.js";
import { badge, clipped, empty, heading, errorMessage } from "./widgets.js";

const TABS = [
  "Overview",
  "Terminal",
  "Files",
  "Checkpoints",
  "Egress",
  "Events",
  "Processes",
  "Ports",
  "Desktop",
];
/** These reach the guest, so showing them could wake a sandbox, which they must not. */
const GUEST_TABS = ["terminal", "files", "processes", "desktop"];

/** @param {Sandbox} sandbox */
function headingOf(sandbox) {
  const ready = sandbox.conditions[0];
  const cause =
    (sandbox.state === "failed" || (sandbox.state === "running" && ready?.status === "false")) &&
    ready?.message;
  return [
    heading([clipped(nameOf(sandbox)), badge(sandbox.state)], actionsOf(sandbox)),
    cause && errorMessage(cause),
  ];
}

function missingSandbox() {
  return empty("This sandbox may have been deleted", [
    "A deleted sandbox's labelled checkpoints stay under ",
    h("a", { href: "#/snapshots" }, "Snapshots"),
    ".",
  ]);
}

/** @param {AbortSignal} signal @param {string} id @returns {View} */
export function sandboxPage(signal, id) {
  const tabs = h("nav", { class: "tabs", "aria-label": "Sandbox" });
  const panel = h("div");
  // An iframe loses its content when it is removed, so the terminal is hidden instead.
  const terminalArea = h("div", { class: "terminal-area", hidden: true });
  const files = filesPanel(id, {
    navigate: (path) => location.assign(addressOf("files", path)),
    onHomeFound(path) {
      directory = path;
      if (tab === "files" && !signal.aborted) history.replaceState(null, "", addressOf(tab));
      drawTabs();
    },
  });
  /** @type {ReturnType<typeof terminalPanel> | undefined} */
  let terminal;
  /** @type {Sandbox | undefined} */
  let sandbox;
  let tab = "overview";
  /** What Files shows, or last showed. Empty for the home directory. @type {RawPath} */
  let directory = "";
  let tabLifetime = new AbortController();
  let drawnKey = "";

  /** @param {string} name @param {RawPath} path */
  function addressOf(name, path = directory) {
    return `#/sandboxes/${id}/${name}${name === "files" ? percentEncoded(path) : ""}`;
  }

  /** @param {Sandbox} record */
  const needsWaking = ({ state }) =>
    state !== "running" && GUEST_TABS.includes(tab) && !(tab === "terminal" && terminal);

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
        terminal ??= terminalPanel(signal, id);
        if (!terminalArea.hasChildNodes()) fill(terminalArea, terminal.element);
        terminalArea.hidden = false;
        terminal.focus();
        return null;
      case "files":
        files.show(directory);
        return files.element;
      case "checkpoints":
        return historyPanel(whileShown, record);
      case "egress":
        return egressPanel(whileShown, id);
      case "events":
        return timelinePanel(whileShown, id);
      case "processes":
        return processesPanel(id);
      case "ports":
        return portsPanel(whileShown, id);
      case "desktop":
        return desktopPanel(id);
      default:
        return overviewPanel(whileShown, record);
    }
  }

  function drawTabs() {
    redraw(
      tabs,
      TABS.map((title, index) =>
        h(
          "a",
          {
            href: addressOf(title.toLowerCase()),
            "aria-keyshortcuts": index + 1,
            "aria-current": title.toLowerCase() === tab && "page",
          },
          title,
        ),
      ),
    );
  }

  /** The panel is made again only when this changes. @param {Sandbox} record */
  function panelKeyOf(record) {
    if (tab === "overview") return JSON.stringify(record);
    return needsWaking(record) ? `${tab} ${record.state}` : tab;
  }

  function draw() {
    if (!sandbox) return;
    const wanted = panelKeyOf(sandbox);
    drawTabs();
    terminal?.follow(sandbox.state);
    if (wanted === drawnKey) return;
    drawnKey = wanted;
    tabLifetime.abort();
    tabLifetime = new AbortController();

    const restoreFocus = rememberFocus(panel);
    terminalArea.hidden = true;
    fill(panel, panelOf(sandbox, AbortSignal.any([signal, tabLifetime.signal])));
    restoreFocus();
  }

  const top = liveRegion(signal, async (attempt) => {
    const record = await get(`/sandboxes/${id}`, attempt).catch((error) => {
      if (isNotFound(error)) {
        sandbox = undefined;
        tabLifetime.abort();
        tabs.remove();
        terminalArea.remove();
        fill(panel, missingSandbox());
      }
      throw error;
    });
    sandbox = record;
    document.title = `${nameOf(record)} · Berth`;
    draw();
    return headingOf(record);
  });
  return {
    element: h("div", { class: "stack" }, top, tabs, panel, terminalArea),
    showTab(name = "overview", rest = "") {
      tab = TABS.some((title) => title.toLowerCase() === name) ? name : "overview";
      if (tab === "files") directory = percentDecoded(rest);
      if (tab === "files" && drawnKey === tab) files.show(directory);
      draw();
    },
  };
}
