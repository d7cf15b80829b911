// What an E2B program does, with nothing but the variables of `berth env`.
// tests/e2e/network/test_e2b.py runs this. The hosts are that package's origins.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { CommandExitError, FileNotFoundError, Sandbox, SandboxNotFoundError, TimeoutError } from "e2b";

let sandbox;
before(async () => {
  sandbox = await Sandbox.create({ envs: { GREETING: "hello" }, metadata: { client: "j s" } });
});
after(() => sandbox.kill());

const fetches = async (where, host) =>
  (await where.commands.run(`curl -s http://${host}/hello; true`)).stdout.includes("hello");

test("commands", async () => {
  assert.equal((await sandbox.commands.run("echo $GREETING é")).stdout, "hello é\n");
  await assert.rejects(sandbox.commands.run("exit 7"), CommandExitError);
  await assert.rejects(sandbox.commands.run("sleep 600", { timeoutMs: 1000 }), TimeoutError);
  const counter = await sandbox.commands.run("wc -c", { background: true, stdin: true });
  await sandbox.commands.sendStdin(counter.pid, "x".repeat(3 << 20));
  await sandbox.commands.closeStdin(counter.pid);
  assert.equal((await counter.wait()).stdout, `${3 << 20}\n`);
});

test("a terminal", async () => {
  let shown = "";
  const onData = (data) => (shown += new TextDecoder().decode(data));
  const terminal = await sandbox.pty.create({ cols: 101, rows: 30, onData });
  await sandbox.pty.sendInput(terminal.pid, new TextEncoder().encode("stty size; exit\n"));
  await terminal.wait();
  assert.match(shown, /30 101/);
});

test("files and watches", async () => {
  await sandbox.files.makeDir("/srv/app");
  const { promise: changed, resolve } = Promise.withResolvers();
  const watch = await sandbox.files.watchDir("/srv/app", resolve, { includeEntry: true });
  await sandbox.files.write("/srv/app/a.txt", "text", { gzip: true, metadata: { kind: "note" } });
  assert.equal((await changed).entry.path, "/srv/app/a.txt");
  await watch.stop();
  await sandbox.files.write([{ path: "one", data: "1" }, { path: "deep/two", data: new Blob(["2"]) }]);
  assert.equal(await sandbox.files.read("deep/two"), "2");
  assert.deepEqual((await sandbox.files.getInfo("/srv/app/a.txt")).metadata, { kind: "note" });
  assert.equal(await (await fetch(await sandbox.downloadUrl("one"))).text(), "1");
  await assert.rejects(sandbox.files.read("missing"), FileNotFoundError);
});

test("listing, pausing and forking", async () => {
  const found = await Sandbox.list({ query: { metadata: { client: "j s" } } }).nextItems();
  assert.deepEqual(found.map((info) => info.sandboxId), [sandbox.sandboxId]);
  await sandbox.pause();
  assert.equal(await sandbox.isRunning(), false);
  await sandbox.connect();
  const [fork] = await sandbox.fork();
  assert.equal((await fork.commands.run("echo $GREETING")).stdout, "hello\n");
  assert.ok((await fork.getMetrics()).length > 0);
  await fork.kill();
  await assert.rejects(fork.getInfo(), SandboxNotFoundError);
});

test("network rules", async () => {
  assert.ok(await fetches(sandbox, "other.test"));
  await sandbox.updateNetwork({ denyOut: ["0.0.0.0/0"], allowOut: ["*.wild.test"] });
  assert.ok(await fetches(sandbox, "a.wild.test"));
  assert.ok(!(await fetches(sandbox, "other.test")));
});
