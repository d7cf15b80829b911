// The Terminal tab: a shell in a sandbox, which runs until the user leaves the sandbox's page.
import { post, send } from "./api.js";
import { h } from "./dom.js";
import { messageOf } from "./format.js";
import { bytesOf, rawOf } from "./raw.js";
import { openScreen } from "./screen.js";
import { button } from "./widgets.js";

const SHELL = ["/bin/sh", "-c", 'exec "${SHELL:-/bin/sh}" -l'];
const MAX_INPUT_LENGTH = 4096;
/** The codes of errors after which the session can never be attached again. */
const FINAL_ERRORS = ["not_found", "invalid_token", "forbidden"];

/** @typedef {"connecting" | "connected" | "closed"} Connection */

/** @param {AbortSignal} signal @param {string} sandboxId */
export function terminalPanel(signal, sandboxId) {
  const frame = h("iframe", { src: "/console/screen.html", title: "Terminal" });
  const status = h("span", { role: "status", tabindex: -1 });
  const reconnect = button("Reconnect", attach, { class: "quiet" });
  const newShell = button("New shell", startShell, { class: "quiet" });
  const decoder = new TextDecoder();
  /** @type {Xterm | undefined} */
  let screen;
  /** @type {Session | undefined} */
  let session;
  /** @type {WebSocket | undefined} */
  let socket;
  /** @type {Connection} */
  let connection = "connecting";
  let closeMessage = "";
  let sandboxState = "running";
  let lastId = 0;

  const takesInput = () => sandboxState === "running" && connection === "connected";

  function statusText() {
    if (sandboxState !== "running")
      return `The sandbox is ${sandboxState}, so the terminal takes no input.`;
    if (connection === "connected") return "Connected. Shift+Tab leaves the terminal.";
    return connection === "connecting" ? "Connecting…" : closeMessage;
  }

  function drawStatus() {
    const canConnect = sandboxState === "running" && connection !== "connecting";
    if (status.textContent !== statusText()) status.textContent = statusText();
    reconnect.hidden = !(canConnect && connection === "closed" && session);
    newShell.hidden = !(canConnect && screen);
    frame.classList.toggle("inactive", !takesInput());
  }

  /** @param {Connection} state @param {string} message Why it is closed. */
  function setConnection(state, message = "") {
    [connection, closeMessage] = [state, message];
    drawStatus();
  }

  /** @param {object} message */
  function sendFrame(message) {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  function sendSize() {
    if (takesInput()) sendFrame({ type: "resize", cols: screen?.cols, rows: screen?.rows });
  }

  /** @param {string} keys */
  function sendKeys(keys) {
    const raw = takesInput() ? rawOf(keys) : "";
    for (let at = 0; at < raw.length; at += MAX_INPUT_LENGTH) {
      sendFrame({ type: "input", data_base64: btoa(raw.slice(at, at + MAX_INPUT_LENGTH)) });
    }
  }

  function disconnect() {
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
  }

  /** Gives up a session whose shell is gone. @param {string} message */
  function loseShell(message) {
    disconnect();
    session = undefined;
    setConnection("closed", message);
  }

  /** @param {Frame} message */
  function onFrame(message) {
    lastId = message.id ?? lastId;
    if (message.data_base64) {
      screen?.write(decoder.decode(bytesOf(atob(message.data_base64)), { stream: true }));
    } else if (message.type === "attached") {
      setConnection("connected");
      sendSize();
      screen?.focus();
    } else if (message.type === "resync_required") {
      screen?.reset();
    } else if (message.type === "process_exited") {
      loseShell(`The shell exited with status ${message.exit_code}.`);
    } else if (message.type === "error" && FINAL_ERRORS.includes(message.code ?? "")) {
      loseShell(`The shell is gone: ${message.message}.`);
    } else if (message.type === "error") {
      closeMessage = messageOf(message.message);
    } else if (message.type === "closed" && message.reason === "revoked") {
      loseShell("The shell has been ended.");
    }
  }

  /** Attaches to the session, and resumes its output after the last frame received. */
  function attach() {
    disconnect();
    setConnection("connecting");
    socket = new WebSocket(
      `${location.origin.replace("http", "ws")}/v1/sessions/${session?.id}/attach`,
    );
    socket.onopen = () =>
      sendFrame({
        type: "attach",
        token: session?.attach.token,
        last_event_id: lastId || undefined,
      });
    socket.onmessage = ({ data }) => onFrame(JSON.parse(data));
    socket.onclose = () => setConnection("closed", closeMessage || "The connection has ended.");
  }

  function endShell() {
    disconnect();
    // A failure can be ignored, because the session expires anyway.
    if (session)
      send("DELETE", `/sandboxes/${sandboxId}/sessions/${session.id}`, { keepalive: true }).catch(
        () => {},
      );
    session = undefined;
  }

  async function startShell() {
    endShell();
    setConnection("connecting");
    lastId = 0;
    screen?.reset();
    screen?.focus();
    try {
      session = await post(`/sandboxes/${sandboxId}/terminal-sessions`, {
        command: SHELL,
        size: { cols: screen?.cols, rows: screen?.rows },
      });
    } catch (error) {
      return setConnection("closed", messageOf(error));
    }
    if (signal.aborted) endShell();
    else attach();
  }

  /** Must be called with each state of the sandbox. @param {string} state */
  function follow(state) {
    const hasResumed = state === "running" && sandboxState !== "running";
    sandboxState = state;
    if (state === "stopped" && session) loseShell("The shell ended when the sandbox stopped.");
    // Attaching at any other time could wake a sandbox that has just been suspended.
    if (hasResumed && session && connection === "closed") attach();
    if (hasResumed) sendSize();
    drawStatus();
  }

  signal.addEventListener("abort", endShell);
  addEventListener("pagehide", endShell, { signal });
  const onLeave = () => (newShell.hidden ? status : newShell).focus();
  openScreen(frame, { onKeys: sendKeys, onResize: sendSize, onLeave })
    .then((opened) => {
      screen = opened;
      return startShell();
    })
    .catch((error) => setConnection("closed", messageOf(error)));
  drawStatus();
  return {
    element: h(
      "div",
      { class: "card terminal" },
      h("header", {}, status, reconnect, newShell),
      frame,
    ),
    follow,
    focus: () => screen?.focus(),
  };
}
