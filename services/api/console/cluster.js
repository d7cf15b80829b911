// The pages for nodes and warm pools, which only operators can see.
import { all } from "./api.js";
import { h } from "./dom.js";
import { mebibytes, shortId, size } from "./format.js";
import { liveRegion } from "./regions.js";
import { badge, empty, heading, meter, table, relativeTime } from "./widgets.js";

/** @param {ClusterNode[]} nodes */
function nodeTable(nodes) {
  if (!nodes.length)
    return empty("No node has reported", [h("code", {}, "berth doctor"), " may say why."]);
  return table(nodes, {
    Node: ({ id }) => h("strong", {}, id),
    State: ({ state, fault }) => [badge(state), fault && ` ${fault}`],
    Runtime: (node) => [
      `${node.runtime}, ${node.accelerator}`,
      h("small", { class: "below" }, node.runtime_reason),
    ],
    vCPUs: ({ used, capacity }) =>
      meter(used.vcpu, capacity.vcpu, `${used.vcpu} of ${capacity.vcpu}`),
    Memory: ({ used, capacity }) =>
      meter(
        used.memory_mib,
        capacity.memory_mib,
        `${mebibytes(used.memory_mib)} of ${mebibytes(capacity.memory_mib)}`,
      ),
    Sandboxes: ({ sandboxes }) => sandboxes,
    Warm: ({ warm_vms }) => warm_vms,
    Seen: ({ seen_at }) => relativeTime(seen_at),
  });
}

/** @param {Pool[]} pools */
function poolTable(pools) {
  if (!pools.length)
    return empty("No pools", [
      h("code", {}, "berth pool"),
      " keeps VMs ready, so that creates are quick.",
    ]);
  return table(pools, {
    Source: ({ template, snapshot_id }) =>
      h("strong", {}, template ?? `snapshot ${shortId(snapshot_id ?? "")}`),
    Size: ({ resources }) => size(resources),
    Ready: ({ ready, maximum }) => meter(ready, maximum, `${ready} ready`),
    Minimum: ({ minimum }) => minimum,
    Maximum: ({ maximum }) => maximum,
  });
}

/** @param {AbortSignal} signal @returns {View} */
export function nodesPage(signal) {
  return {
    element: h(
      "div",
      { class: "stack" },
      heading("Nodes"),
      liveRegion(signal, async (attempt) => nodeTable(await all("/nodes", attempt))),
    ),
  };
}

/** @param {AbortSignal} signal @returns {View} */
export function poolsPage(signal) {
  return {
    element: h(
      "div",
      { class: "stack" },
      heading("Warm pools"),
      liveRegion(signal, async (attempt) => poolTable(await all("/pools", attempt))),
    ),
  };
}
