// Builds a template with E2B's JavaScript SDK. tests/e2e/e2b/test_templates.py runs this.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { BuildError, Sandbox, Template, waitForFile } from "e2b";

const size = { cpuCount: 1, memoryMB: 512 };
const context = `${import.meta.dirname}/context`;
mkdirSync(`${context}/lib/deep`, { recursive: true });
writeFileSync(`${context}/lib/deep/a.txt`, "a");
writeFileSync(`${context}/lib/b.md`, "b");

const common = () =>
  Template({ fileContextPath: context })
    .fromTemplate("seed")
    .copy("lib/**/*.txt", "code")
    .copy("lib/b.md", "/etc/renamed", { user: "root", mode: 0o600 })
    .setEnvs({ PATH: "/opt/bin:$PATH" })
    .setWorkdir("code");

test("a build, and a sandbox from it", async () => {
  const template = common().setStartCmd("[[ $PWD ]] && whoami > up; sleep 1000", waitForFile("up"));
  const built = await Template.build(template, "from-js", size);
  const sandbox = await Sandbox.create(built.templateId);
  const said = await sandbox.commands.run("cat deep/a.txt up; stat -c %U%a /etc/renamed; echo $PATH");
  await sandbox.kill();
  assert.match(said.stdout, /^auser\nroot600\n\/opt\/bin:\/usr\/local\/sbin:.*:\/bin\n$/);
});

test("a step that fails", async () => {
  const lines = [];
  const options = { ...size, onBuildLogs: (entry) => lines.push(entry.message) };
  await assert.rejects(
    Template.build(common().runCmd("echo oh no; exit 3"), "from-js", options),
    (error) => error instanceof BuildError && /RUN echo oh no.*status 3:\noh no/.test(error.message),
  );
  assert.equal(lines.filter((line) => line.endsWith("(cached)")).length, 4);
  assert.ok(lines.includes("oh no"));
});
