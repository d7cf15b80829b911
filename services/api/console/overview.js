// The Overview tab: a sandbox's properties, and its resource usage in the last hour.
import { get, isNotFound } from "./api.js";
import { h } from "./dom.js";
import { bytes, duration, mebibytes, oneLine, shortId, size } from "./format.js";
import { graph } from "./graph.js";
import { liveRegion } from "./regions.js";
import { empty, facts, sandboxLink, relativeTime, tags } from "./widgets.js";

/** Shows the sandbox's id until its name has been read. @param {string} id @param {AbortSignal} signal */
function parentLink(id, signal) {
  const element = h("span", {}, sandboxLink(id));
  get(`/sandboxes/${id}`, signal).then(
    (/** @type {Sandbox} */ parent) => element.replaceChildren(sandboxLink(parent)),
    (error) => isNotFound(error) && element.replaceChildren(`${shortId(id)}, which is deleted`),
  );
  return element;
}

/** @param {Sandbox} sandbox @param {AbortSignal} signal */
function factsOf(sandbox, signal) {
  const { resources, recovery, idle_timeout } = sandbox;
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
      "When idle":
        idle_timeout && `${sandbox.idle_action} after ${duration(parseFloat(idle_timeout))}`,
      "Forked from": sandbox.parent_id && parentLink(sandbox.parent_id, signal),
      Recovered: recovery && [
        relativeTime(recovery.recovered_at),
        `: ${recovery.cause}. Lost: ${recovery.lost}.`,
      ],
      Metadata: tags(Object.entries(sandbox.metadata).map((pair) => oneLine(pair.join("=")))),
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
  return h(
    "div",
    { class: "stack" },
    liveRegion(signal, (attempt) => graphsOf(sandbox, attempt)),
    factsOf(sandbox, signal),
  );
}
