// The Overview tab: a sandbox's properties, and its resource usage in the last hour.
import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, mebibytes, oneLine, size } from "./format.js";
import { graph } from "./graph.js";
import { empty, facts, liveRegion, errorMessage, sandboxLink, relativeTime } from "./widgets.js";

/** @param {Sandbox} sandbox */
function factsOf(sandbox) {
  const { resources, recovery } = sandbox;
  const metadata = Object.entries(sandbox.metadata).map((pair) =>
    h("code", {}, oneLine(pair.join("="))),
  );
  return h(
    "div",
    { class: "card padded" },
    facts({
      Id: h("code", {}, sandbox.id),
      Template: sandbox.template,
      Size: `${size(resources)} · ${mebibytes(resources.disk_mib)} disk`,
      Created: relativeTime(sandbox.created_at),
      Node: sandbox.node_id,
      Runtime: sandbox.runtime && `${sandbox.runtime}, ${sandbox.accelerator}`,
      "When idle": sandbox.idle_timeout && `${sandbox.idle_action} after ${sandbox.idle_timeout}`,
      "Forked from": sandbox.parent_id && sandboxLink(sandbox.parent_id),
      Recovered: recovery && [
        relativeTime(recovery.recovered_at),
        `: ${recovery.cause}. Lost: ${recovery.lost}.`,
      ],
      Metadata: metadata.length > 0 && h("span", { class: "tags" }, metadata),
    }),
  );
}

/** @param {Sandbox} sandbox @param {AbortSignal} signal */
async function graphsOf({ id, state, resources }, signal) {
  if (state !== "running") return empty("No usage to show", `This sandbox is ${state}.`);

  /** @type {{ samples: UsageSample[] }} */
  const { samples } = await get(`/sandboxes/${id}/usage`, signal);
  const last = samples.at(-1);
  if (!last) return empty("No usage to show yet", "A sample is taken every five seconds.");

  /** @param {(sample: UsageSample) => number} valueOf */
  const points = (valueOf) =>
    samples.map((each) => ({ time: Date.parse(each.time), value: valueOf(each) }));
  return h(
    "div",
    { class: "graphs" },
    graph(
      "CPU",
      points((each) => each.cpu_millicores / 10),
      resources.vcpu * 100,
      (value) => `${Math.round(value)}%`,
    ),
    graph(
      "Memory",
      points((each) => each.memory_used_bytes),
      last.memory_total_bytes,
      bytes,
    ),
    graph(
      "Disk",
      points((each) => each.disk_used_bytes),
      last.disk_total_bytes,
      bytes,
    ),
  );
}

/** @param {AbortSignal} signal @param {Sandbox} sandbox */
export function overviewPanel(signal, sandbox) {
  return liveRegion(signal, async () => [
    await graphsOf(sandbox, signal).catch(errorMessage),
    factsOf(sandbox),
  ]);
}
