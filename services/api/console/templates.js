// Templates, their builds, and a build's log.
import { all, get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { bytes, clock, shortId } from "./format.js";
import { followEvents, refresh } from "./live.js";
import {
  badge,
  button,
  empty,
  heading,
  liveRegion,
  errorMessage,
  table,
  relativeTime,
} from "./widgets.js";

const MAX_LINES = 10_000;

/** @param {Template[]} templates */
function templateTable(templates) {
  return table(templates, {
    Name: ({ name }) => h("strong", {}, name),
    Description: ({ description }) => description,
    Tags: ({ variants }) =>
      h(
        "span",
        { class: "tags" },
        variants
          .filter(({ reference }) => !reference.includes("@"))
          .map(({ reference }) => h("code", {}, reference.split(":")[1])),
      ),
    Size: ({ variants }) => bytes(variants[0].artifact_size_bytes),
    Built: ({ updated_at }) => relativeTime(updated_at),
  });
}

/** @param {Build[]} builds */
function buildTable(builds) {
  return table(
    builds,
    {
      Build: ({ id, template }) => [
        h("a", { href: `#/templates/${template}/builds/${id}`, class: "name" }, template),
        h("small", {}, shortId(id)),
      ],
      State: ({ state }) => badge(state),
      Tags: ({ tags }) =>
        h(
          "span",
          { class: "tags" },
          tags.map((tag) => h("code", {}, tag)),
        ),
      Started: ({ created_at }) => relativeTime(created_at),
      Took: ({ created_at, completed_at }) =>
        completed_at &&
        `${Math.round((Date.parse(completed_at) - Date.parse(created_at)) / 1000)} s`,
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
      liveRegion(signal, async () => {
        /** @type {[Template[], Page<Build>]} */
        const [templates, builds] = await Promise.all([
          all("/templates", signal),
          get("/builds", signal),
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
  const top = liveRegion(signal, async () => {
    /** @type {Build} */
    const build = await get(path, signal);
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
