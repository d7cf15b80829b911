// The Terminal tab: a shell in a sandbox, which runs until the user leaves the sandbox's page.
import { post, send } from "./api.js";
import { fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { bytesOf, rawOf } from "./raw.js";
import { openScreen } from "./screen.js";
import { button } from "./widgets.js";

const SHELL = ["/bin/sh", "-c", 'exec "${SHELL:-/bin/sh}" -l'];
const MAX_INPUT_LENGTH = 4096;

/** @param {AbortSignal} signal @param {string} sandboxId */
export function terminalPanel(signal, sandboxId) {
  const frame = h("iframe", { src: "/console/screen.html", title: "Terminal" });
  const status = h("span", { role: "status" }, "Connecting…");
  const reconnect = button("Reconnect", attach, { class: "quiet", hidden: true });
  const newShell = button("New shell", startShell, { class: "quiet" });
  const decoder = new TextDecoder();
  /** @type {Xterm | undefined} */
  let screen;
  /** @type {Session | undefined} */
  let session;
  /** @type {WebSocket | undefined} */
  let socket;
  let lastId = 0;

  /** @param {object} message */
  function sendFrame(message) {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  function sendSize() {
    sendFrame({ type: "resize", cols: screen?.cols, rows: screen?.rows });
  }

  /** @param {string} keys */
  function sendKeys(keys) {
    const raw = rawOf(keys);
    for (let at = 0; at < raw.length; at += MAX_INPUT_LENGTH) {
      sendFrame({ type: "input", data_base64: btoa(raw.slice(at, at + MAX_INPUT_LENGTH)) });
    }
  }

  /** Attaches to the session, and resumes its output after the last frame received. */
  function attach() {
    let closeMessage = "The connection has ended.";
    reconnect.hidden = true;
    socket = new WebSocket(
      `${location.origin.replace("http", "ws")}/v1/sessions/${session?.id}/attach`,
    );
    socket.onopen = () =>
      sendFrame({
        type: "attach",
        token: session?.attach.token,
        last_event_id: lastId || undefined,
      });
    socket.onmessage = ({ data }) => {
      /** @type {Frame} */
      const message = JSON.parse(data);
      lastId = message.id ?? lastId;
      if (message.data_base64) {
        screen?.write(decoder.decode(bytesOf(atob(message.data_base64)), { stream: true }));
      } else if (message.type === "attached") {
        fill(status, "Connected. Shift+Tab leaves the terminal.");
        sendSize();
        screen?.focus();
      } else if (message.type === "resync_required") {
        screen?.reset();
      } else if (message.type === "error") {
        closeMessage = messageOf(message.message);
      } else if (message.type === "process_exited") {
        closeMessage = `The shell exited with status ${message.exit_code}.`;
        session = undefined;
      }
    };
    socket.onclose = () => {
      fill(status, closeMessage);
      reconnect.hidden = !session;
    };
  }

  function endShell() {
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
    // A failure can be ignored, because the session expires anyway.
    if (session)
      send("DELETE", `/sandboxes/${sandboxId}/sessions/${session.id}`, { keepalive: true }).catch(
        () => {},
      );
    session = undefined;
  }

  async function startShell() {
    endShell();
    lastId = 0;
    screen?.reset();
    session = await post(`/sandboxes/${sandboxId}/terminal-sessions`, {
      command: SHELL,
      size: { cols: screen?.cols, rows: screen?.rows },
    });
    if (signal.aborted) endShell();
    else attach();
  }

  signal.addEventListener("abort", endShell);
  addEventListener("pagehide", endShell, { signal });
  openScreen(frame, { onKeys: sendKeys, onResize: sendSize, onLeave: () => newShell.focus() })
    .then((opened) => {
      screen = opened;
      return startShell();
    })
    .catch((error) => fill(status, messageOf(error)));
  return h("div", { class: "card terminal" }, h("header", {}, status, reconnect, newShell), frame);
}
