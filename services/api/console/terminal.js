// A shell in a sandbox, which lasts until its page is left.
import { post, send } from "./api.js";
import { fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { bytesOf, rawOf } from "./raw.js";
import { openScreen } from "./screen.js";
import { button } from "./widgets.js";

const SHELL = ["/bin/sh", "-c", 'exec "${SHELL:-/bin/sh}" -l'];
const LARGEST_INPUT = 4096;

/** @param {AbortSignal} signal @param {string} sandboxId */
export function terminalPanel(signal, sandboxId) {
  const frame = h("iframe", { src: "/console/screen.html", title: "Terminal" });
  const status = h("span", { role: "status" }, "Connecting…");
  const reconnect = button("Reconnect", attach, { class: "quiet", hidden: true });
  const renew = button("New shell", begin, { class: "quiet" });
  const decoder = new TextDecoder();
  /** @type {Xterm | undefined} */
  let screen;
  /** @type {Session | undefined} */
  let session;
  /** @type {WebSocket | undefined} */
  let socket;
  let lastId = 0;

  /** @param {object} message */
  function tell(message) {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  function tellSize() {
    tell({ type: "resize", cols: screen?.cols, rows: screen?.rows });
  }

  /** @param {string} keys */
  function tellKeys(keys) {
    const raw = rawOf(keys);
    for (let at = 0; at < raw.length; at += LARGEST_INPUT) {
      tell({ type: "input", data_base64: btoa(raw.slice(at, at + LARGEST_INPUT)) });
    }
  }

  /** Joins the session from where its output was left. */
  function attach() {
    let farewell = "The connection has ended.";
    reconnect.hidden = true;
    socket = new WebSocket(
      `${location.origin.replace("http", "ws")}/v1/sessions/${session?.id}/attach`,
    );
    socket.onopen = () =>
      tell({ type: "attach", token: session?.attach.token, last_event_id: lastId || undefined });
    socket.onmessage = ({ data }) => {
      /** @type {Frame} */
      const message = JSON.parse(data);
      lastId = message.id ?? lastId;
      if (message.data_base64) {
        screen?.write(decoder.decode(bytesOf(atob(message.data_base64)), { stream: true }));
      } else if (message.type === "attached") {
        fill(status, "Connected. Shift+Tab leaves the terminal.");
        tellSize();
        screen?.focus();
      } else if (message.type === "resync_required") {
        screen?.reset();
      } else if (message.type === "error") {
        farewell = messageOf(message.message);
      } else if (message.type === "process_exited") {
        farewell = `The shell exited with status ${message.exit_code}.`;
        session = undefined;
      }
    };
    socket.onclose = () => {
      fill(status, farewell);
      reconnect.hidden = !session;
    };
  }

  function end() {
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
    // Nobody is left to tell if this fails, and the session expires in any case.
    if (session)
      send("DELETE", `/sandboxes/${sandboxId}/sessions/${session.id}`, { keepalive: true }).catch(
        () => {},
      );
    session = undefined;
  }

  async function begin() {
    end();
    lastId = 0;
    screen?.reset();
    session = await post(`/sandboxes/${sandboxId}/terminal-sessions`, {
      command: SHELL,
      size: { cols: screen?.cols, rows: screen?.rows },
    });
    if (signal.aborted) end();
    else attach();
  }

  signal.addEventListener("abort", end);
  addEventListener("pagehide", end, { signal });
  openScreen(frame, { onKeys: tellKeys, onResize: tellSize, onLeave: () => renew.focus() })
    .then((opened) => {
      screen = opened;
      return begin();
    })
    .catch((error) => fill(status, messageOf(error)));
  return h("div", { class: "card terminal" }, h("header", {}, status, reconnect, renew), frame);
}
