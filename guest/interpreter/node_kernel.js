// node_kernel.js CWD FD LANGUAGE: runs JavaScript or TypeScript cells. kernel.py has the protocol.
"use strict";

const childProcess = require("child_process");
const crypto = require("crypto");
const Module = require("module");
const net = require("net");
const os = require("os");
const path = require("path");
const process = require("process");
const readline = require("readline");
const util = require("util");
const vm = require("vm");
const { rewrite } = require("./node_rewrite.js");

const [cwd, fd, language] = process.argv.splice(2);
const control = new net.Socket({ fd: Number(fd) });
const ENTRY = Symbol.for("berth.cell");
const enter = new vm.Script('globalThis[Symbol.for("berth.cell")]()', { filename: __filename });
let abandonCell = null;
let host = os.hostname();

function send(event) {
  const escape = (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0");
  control.write(JSON.stringify(event).replace(/[\u007f-\uffff]/g, escape) + "\n");
}

// V8's generator cannot be reseeded, so Math.random draws from a pool that can be emptied.
const pool = new Uint32Array(2048);
let drawn = pool.length;
Math.random = function random() {
  if (drawn === pool.length) {
    crypto.randomFillSync(pool);
    drawn = 0;
  }
  return ((pool[drawn++] >>> 5) * 2 ** 26 + (pool[drawn++] >>> 6)) / 2 ** 53;
};

// A new host name shows that this is a fork of the sandbox, which should draw its own numbers.
function refreshIdentity() {
  if (host === os.hostname()) return;
  host = os.hostname();
  process.dlopen({ exports: {} }, path.join(__dirname, "reseed.node"));
  drawn = pool.length;
  // Node caches this many random values for each function, so use them up.
  for (let i = 0; i < 128; i++) crypto.randomUUID();
  for (let i = 0; i < 1024; i++) crypto.randomInt(2);
}

function stripTypes(code) {
  const keepImports = '--tsconfig-raw={"compilerOptions": {"preserveValueImports": true}}';
  const options = { input: code, encoding: "utf8", maxBuffer: Infinity };
  const done = childProcess.spawnSync("/usr/bin/esbuild", ["--loader=ts", keepImports], options);
  if (done.status !== 0) throw done.error ?? new SyntaxError(done.stderr.trim());
  return done.stdout;
}

// Compiles a cell as a module in the working directory, so that it finds packages installed there.
function compile(code) {
  const { names, body } = rewrite(language === "typescript" ? stripTypes(code) : code);
  const file = path.join(process.cwd(), "[cell]");
  const cell = new Module(file);

  for (const name of names) {
    const value = Object.getOwnPropertyDescriptor(globalThis, name)?.value;
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
  cell.filename = file;
  cell.paths = [...Module._nodeModulePaths(process.cwd()), "/usr/local/lib/node_modules"];
  return cell._compile(`return async () => {${body}\n}`, file);
}

function describeResult(value) {
  const text = typeof value === "string" ? value : util.inspect(value, { depth: 4 });
  const result = { type: "result", is_main_result: true, text };

  if (Array.isArray(value) || value?.constructor === Object) {
    try {
      result.json = JSON.parse(JSON.stringify(value));
    } catch {
      // It has a cycle or a BigInt, which only its text can show.
    }
  }
  return result;
}

function describeError(thrown) {
  const error = util.types.isNativeError(thrown) ? thrown : { message: util.format("%s", thrown) };
  const lines = String(error.stack ?? "").split("\n");
  const isOurs = (line) => line.includes(__dirname) || /^\s+at .*\bnode:/.test(line);
  const traceback = lines.filter((line) => !isOurs(line)).join("\n");
  const name = String(error.name ?? "Error");
  return { type: "error", name, value: String(error.message), traceback };
}

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

async function run({ code, changes, overrides }) {
  refreshIdentity();
  setVariables(changes);
  const former = Object.keys(overrides).map((name) => [name, process.env[name] ?? null]);
  setVariables(overrides);
  try {
    const value = await new Promise((resolve, reject) => {
      abandonCell = reject;
      globalThis[ENTRY] = compile(code);
      enter.runInThisContext({ breakOnSigint: true, displayErrors: false }).then(resolve, reject);
    });
    if (value !== undefined) send(describeResult(value));
  } catch (thrown) {
    send(describeError(thrown));
  }
  abandonCell = null;
  setVariables(Object.fromEntries(former));
  control.write("\n");
}

process.chdir(cwd);
// Blocking writes put all output in the pipe before the end of the cell is reported.
for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);
process.on("SIGINT", () => abandonCell?.(new Error("The execution was interrupted")));
// An exception from a timer or a stray promise must not end the process and lose its variables.
process.on("uncaughtException", (thrown) => {
  process.stderr.write(`Uncaught ${util.inspect(thrown)}\n`);
});
readline
  .createInterface({ input: control })
  .on("line", (line) => run(JSON.parse(line)))
  .on("close", () => process.exit());
