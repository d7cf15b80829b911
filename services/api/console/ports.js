// The Ports tab: the URLs at which a browser can reach a sandbox's servers.
import { get, post } from "./api.js";
import { confirmAction, field } from "./dialog.js";
import { h } from "./dom.js";
import { liveRegion } from "./regions.js";
import { badge, button, empty, externalLink, relativeTime, table, toolbar } from "./widgets.js";

/** @param {string} sandboxId @param {AbortSignal} [signal] */
export async function openPortsOf(sandboxId, signal) {
  /** @type {{ exposures: Exposure[] }} */
  const { exposures } = await get(`/sandboxes/${sandboxId}/ports`, signal);
  return exposures.filter(({ desired_state }) => desired_state === "open");
}

/** @param {string} sandboxId */
function showOpenDialog(sandboxId) {
  const port = h("input", { type: "number", min: 1, max: 65535, required: true });
  const isPublic = h("input", { type: "checkbox" });
  confirmAction({
    title: "Open a port",
    verb: "Open",
    content: [
      field("Port", port, "It must serve HTTP or WebSocket, and may listen only on loopback."),
      h("label", { class: "inline" }, isPublic, "Public: its URL needs no key"),
    ],
    async action() {
      await post(`/sandboxes/${sandboxId}/ports/${port.valueAsNumber}/open`, {
        visibility: isPublic.checked ? "public" : "private",
      });
      return `Opened port ${port.valueAsNumber}.`;
    },
  });
}

/** @param {string} sandboxId @param {number} port */
function showCloseDialog(sandboxId, port) {
  confirmAction({
    title: `Close port ${port}?`,
    verb: "Close the port",
    destructive: true,
    content: h("p", {}, "Its connections will end, and its URL will stop working."),
    async action() {
      await post(`/sandboxes/${sandboxId}/ports/${port}/close`, {});
      return `Closed port ${port}.`;
    },
  });
}

/** @param {AbortSignal} signal @param {string} sandboxId */
export function portsPanel(signal, sandboxId) {
  return h(
    "div",
    { class: "stack" },
    toolbar(
      "The link to a private port contains its key.",
      button("Open a port", () => showOpenDialog(sandboxId), { class: "primary" }),
    ),
    liveRegion(signal, async (attempt) => {
      const ports = await openPortsOf(sandboxId, attempt);
      if (!ports.length)
        return empty("No port is open", "Open one to visit a server in a browser.");
      return table(
        ports,
        {
          Port: ({ port }) => h("strong", {}, port),
          Access: ({ visibility }) => badge(visibility),
          Link: ({ url }) => externalLink(url, new URL(url).host),
          Opened: ({ updated_at }) => relativeTime(updated_at),
          Actions: ({ port }) =>
            button("Close", () => showCloseDialog(sandboxId, port), { class: "quiet risky" }),
        },
        ({ port }) => String(port),
      );
    }),
  );
}
