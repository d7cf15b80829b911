// The code interpreter through E2B's JavaScript SDK.
import assert from "node:assert/strict";

import { Sandbox } from "@e2b/code-interpreter";

const sandbox = await Sandbox.create({ requestTimeoutMs: 900_000 });
try {
  await sandbox.runCode("x = 6");
  assert.equal((await sandbox.runCode("x * 7")).text, "42");
  assert.equal((await sandbox.runCode("6 * 7", { language: "js" })).text, "42");
} finally {
  await sandbox.kill();
}
console.log("all is well");
