// Comparing two texts line by line.

const CONTEXT = 3;
/** Above this many pairs of lines, all lines between the common start and end count as replaced. */
const MAX_PAIRS = 4_000_000;

/** @typedef {{ kind: "added" | "removed" | "same" | "skipped", text: string }} Line */

/** @param {Line["kind"]} kind @param {string[]} texts @returns {Line[]} */
function marked(kind, texts) {
  return texts.map((text) => ({ kind, text }));
}

/** Aligns by longest common subsequence. @param {string[]} before @param {string[]} after */
function align(before, after) {
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  if (before.length * after.length <= MAX_PAIRS) {
    const common = Array.from(
      { length: before.length + 1 },
      () => new Uint16Array(after.length + 1),
    );
    for (let row = before.length; row--; ) {
      for (let column = after.length; column--; ) {
        common[row][column] =
          before[row] === after[column]
            ? common[row + 1][column + 1] + 1
            : Math.max(common[row + 1][column], common[row][column + 1]);
      }
    }
    while (i < before.length && j < after.length) {
      const kind =
        before[i] === after[j]
          ? "same"
          : common[i + 1][j] >= common[i][j + 1]
            ? "removed"
            : "added";
      lines.push({ kind, text: kind === "added" ? after[j] : before[i] });
      if (kind !== "added") i++;
      if (kind !== "removed") j++;
    }
  }
  return [...lines, ...marked("removed", before.slice(i)), ...marked("added", after.slice(j))];
}

/** The lines that differ, with a few around them. Each keeps its line break. @param {string} beforeText @param {string} afterText @returns {Line[]} */
export function diffLines(beforeText, afterText) {
  const [before, after] = [beforeText, afterText].map(
    (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [],
  );
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  const lines = [
    ...marked("same", before.slice(0, head)),
    ...align(before.slice(head, before.length - tail), after.slice(head, after.length - tail)),
    ...marked("same", before.slice(before.length - tail)),
  ];
  const isNear = (/** @type {number} */ index) =>
    lines
      .slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1)
      .some(({ kind }) => kind !== "same");
  return lines.flatMap((line, index) =>
    isNear(index) ? line : marked("skipped", !index || isNear(index - 1) ? ["⋯\n"] : []),
  );
}
