// The Processes tab: the commands and terminals that were started through Berth and still run.
import { all, nullIfNotFound, post } from "./api.js";
import { confirmAction } from "./dialog.js";
import { h } from "./dom.js";
import { clock, oneLine } from "./format.js";
import { manualRegion } from "./regions.js";
import { button, clipped, empty, table, toolbar } from "./widgets.js";

const SIGTERM = 15;
/** How long a process gets to exit before the list is read again. */
const EXIT_DELAY_MS = 1000;
const WAYS_TO_END = {
  End: {
    route: "signal",
    json: { signal: SIGTERM },
    effect: "Its process group will get SIGTERM, which a program may ignore.",
    outcome: "Sent SIGTERM to process",
  },
  Kill: {
    route: "kill",
    json: {},
    effect: "It will be killed at once, with every process that it has started.",
    outcome: "Killed process",
  },
};

/** Quotes the arguments whose ends would otherwise be unclear. @param {Process} process */
function commandOf({ command }) {
  return oneLine(
    command.map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word))).join(" "),
  );
}

/** @param {string} sandboxId */
export function processesPanel(sandboxId) {
  const path = `/sandboxes/${sandboxId}/processes`;
  const { element, reload } = manualRegion(draw);

  /** @param {Process} process */
  function actionsOf(process) {
    return Object.entries(WAYS_TO_END).map(([verb, { route, json, effect, outcome }]) => {
      async function action() {
        const id = encodeURIComponent(process.process_id);
        const sent = await post(`${path}/${id}:${route}`, json).catch(nullIfNotFound);
        await new Promise((resolve) => setTimeout(resolve, EXIT_DELAY_MS));
        if (element.isConnected) await reload();
        return sent ? `${outcome} ${process.pid}.` : `Process ${process.pid} had already ended.`;
      }
      const content = [h("pre", { class: "text" }, commandOf(process)), h("p", {}, effect)];
      const title = `${verb} process ${process.pid}?`;
      return button(
        verb,
        () => confirmAction({ title, verb, destructive: true, content, action }),
        {
          class: "quiet risky",
        },
      );
    });
  }

  /** @returns {Promise<Child>} */
  async function draw() {
    /** @type {Process[]} */
    const processes = await all(path);
    return [
      toolbar(
        `The commands and terminals that Berth had running at ${clock(Date.now())}.`,
        button("Refresh", reload),
      ),
      processes.length
        ? table(
            processes,
            {
              Command: (process) => h("code", {}, clipped(commandOf(process))),
              PID: ({ pid }) => pid,
              User: ({ user }) => clipped(oneLine(user)),
              Directory: ({ cwd }) => clipped(oneLine(cwd)),
              Actions: actionsOf,
            },
            ({ process_id }) => process_id,
          )
        : empty("No command is running", [
            "What a command has left behind, such as a daemon, is not listed. Use ",
            h("code", {}, "ps"),
            " in the terminal for those.",
          ]),
    ];
  }

  reload();
  return element;
}
