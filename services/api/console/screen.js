// Runs xterm.js inside its iframe, screen.html.

const SCROLLBAR_PX = 16;
const OPTIONS = {
  rendererType: "dom",
  fontFamily: 'ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace',
  fontSize: 13,
  scrollback: 5000,
  // Links in a guest's output must not be followed.
  linkHandler: { activate() {} },
  theme: {
    background: "#0d1219",
    foreground: "#dce3ec",
    blue: "#6cb2f7",
    green: "#5fd093",
    red: "#f78a84",
  },
};

/**
 * Waits for the frame to load, and opens a terminal in it that resizes with the frame.
 * @param {HTMLIFrameElement} frame
 * @param {{ onKeys: (keys: string) => void, onResize: () => void, onLeave: () => void }} listener
 */
export async function openScreen(frame, { onKeys, onResize, onLeave }) {
  await new Promise((resolve) => frame.addEventListener("load", resolve, { once: true }));
  const inside = frame.contentWindow;
  if (!inside?.xterm) throw new Error("The terminal could not be loaded.");

  const { body } = inside.document;
  const screen = new inside.xterm.Terminal(OPTIONS);
  screen.open(body);
  if (screen.onData) screen.onData(onKeys);
  else screen.on("data", onKeys);
  screen.attachCustomKeyEventHandler((event) => {
    if (event.key !== "Tab" || !event.shiftKey) return true;
    event.preventDefault();
    onLeave();
    return false;
  });

  function fit() {
    const row = body.querySelector(".xterm-rows > div")?.getBoundingClientRect();
    if (!row?.width || !frame.offsetWidth) return;
    screen.resize(
      Math.max(2, Math.floor(((body.clientWidth - SCROLLBAR_PX) * screen.cols) / row.width)),
      Math.max(2, Math.floor(body.clientHeight / row.height)),
    );
    onResize();
  }
  fit();
  inside.addEventListener("resize", fit);
  return screen;
}
