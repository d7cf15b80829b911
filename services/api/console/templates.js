// Templates, their builds, and a build's log.
import { all, get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { bytes, clock, duration, mebibytes, shortId } from "./format.js";
import { followEvents, refresh } from "./live.js";
import { liveRegion } from "./regions.js";
import {
  badge,
  button,
  clipped,
  empty,
  heading,
  errorMessage,
  table,
  tags,
  relativeTime,
} from "./widgets.js";

const MAX_LINES = 10_000;

/** An earlier Berth recorded the size of a built template's whole disk. @param {Release} release */
function contentsOf({ artifact_size_bytes, resources }) {
  const isMeasured = artifact_size_bytes !== resources.disk_mib * 2 ** 20;
  return isMeasured ? bytes(artifact_size_bytes) : "Not measured";
}

/** @param {Template[]} templates */
function templateTable(templates) {
  return table(templates, {
    Name: ({ name }) => h("strong", {}, clipped(name)),
    Description: ({ description }) => description,
    Tags: ({ variants }) =>
      tags(
        variants
          .filter(({ reference }) => !reference.includes("@"))
          .map(({ reference }) => reference.split(":")[1]),
      ),
    Size: ({ variants }) => contentsOf(variants[0]),
    Disk: ({ variants }) => mebibytes(variants[0].resources.disk_mib),
    Built: ({ updated_at }) => relativeTime(updated_at),
  });
}

/** @param {Build[]} builds */
function buildTable(builds) {
  return table(
    builds,
    {
      Build: ({ id, template }) => [
        h(
          "a",
          { href: `#/templates/${template}/builds/${id}`, class: "name", title: template },
          template,
        ),
        h("small", {}, shortId(id)),
      ],
      State: ({ state }) => badge(state),
      Tags: (build) => tags(build.tags),
      Started: ({ created_at }) => relativeTime(created_at),
      Took: ({ created_at, completed_at }) =>
        completed_at && duration((Date.parse(completed_at) - Date.parse(created_at)) / 1000),
    },
    ({ id }) => id,
  );
}

/** @param {AbortSignal} signal @returns {View} */
export function templatesPage(signal) {
  return {
    element: h(
      "div",
      { class: "stack" },
      heading("Templates"),
      liveRegion(signal, async (attempt) => {
        /** @type {[Template[], Page<Build>]} */
        const [templates, builds] = await Promise.all([
          all("/templates", attempt),
          get("/builds", attempt),
        ]);
        return [
          templates.length
            ? templateTable(templates)
            : empty("No templates yet", "The built-in ones appear once a node has them."),
          h("h2", {}, "Recent builds"),
          builds.data.length
            ? buildTable(builds.data)
            : empty("No builds yet", [
                h("code", {}, "berth template build"),
                " makes a template from a Dockerfile.",
              ]),
        ];
      }),
    ),
  };
}

/** @param {AbortSignal} signal @param {string} template @param {string} id @returns {View} */
export function buildPage(signal, template, id) {
  const path = `/templates/${template}/builds/${id}`;
  const errorArea = h("div");
  const log = h("pre", {
    class: "text log",
    tabindex: 0,
    role: "log",
    "aria-label": "The build's log",
  });

  followEvents(`${path}/events`, signal, {
    onStatus: (error) => fill(errorArea, Boolean(error) && errorMessage(error)),
    onEvent(/** @type {LogLine} */ line, name) {
      if (name === "finished") return refresh();
      log.append(h("div", { class: line.source }, h("time", {}, clock(line.time)), line.message));
      if (log.childElementCount > MAX_LINES) log.firstChild?.remove();
    },
  });
  const top = liveRegion(signal, async (attempt) => {
    /** @type {Build} */
    const build = await get(path, attempt);
    return [
      heading(
        [`Build of ${build.template}`, badge(build.state)],
        !build.completed_at &&
          button("Cancel the build", () => post(`${path}:cancel`, {}), { class: "risky" }),
      ),
      build.error && errorMessage(build.error),
    ];
  });
  return {
    element: h("div", { class: "stack" }, top, errorArea, h("div", { class: "card tail" }, log)),
  };
}
