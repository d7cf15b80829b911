// Draws a graph of one value over time.
import { h, svg } from "./dom.js";
import { clock } from "./format.js";

const MIN_SPAN_MS = 60_000;

/**
 * @param {string} title @param {{ time: number, value: number }[]} points At least one, oldest first.
 * @param {number} limit The top of the scale. @param {(value: number) => string} format
 */
export function graph(title, points, limit, format) {
  const last = points[points.length - 1];
  const span = Math.max(last.time - points[0].time, MIN_SPAN_MS);
  const peak = Math.max(...points.map(({ value }) => value));
  // The guest reports these values, so they may be out of range and are clamped.
  const percent = (/** @type {number} */ share) =>
    (100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(2);
  const x = (/** @type {number} */ time) => percent(1 - (last.time - time) / span);
  const line = points
    .map(({ time, value }) => `${x(time)},${percent(1 - value / limit)}`)
    .join(" ");

  return h(
    "figure",
    { class: "card padded graph" },
    h(
      "figcaption",
      {},
      h("span", {}, title),
      h("strong", {}, format(last.value)),
      h("small", {}, `of ${format(limit)}`),
    ),
    svg(
      "svg",
      {
        viewBox: "0 0 100 100",
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${title} over time`,
      },
      svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
      svg("polygon", { points: `${x(points[0].time)},100 ${line} 100,100` }),
      svg("polyline", { points: line }),
    ),
    h(
      "footer",
      {},
      h("small", {}, clock(last.time - span)),
      h("small", {}, `peak ${format(peak)}`),
      h("small", {}, clock(last.time)),
    ),
  );
}
