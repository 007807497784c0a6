// The real programs, on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Only a broken test waits this long. */
export const PATIENCE_MS = 120_000;

/** Tries `check` until it stops throwing, and gives its result. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** The program's path. Without it, the whole file of tests is skipped. */
export function need(name) {
  const paths = process.env.PATH.split(delimiter).map((folder) => join(folder, name));
  const found = paths.find((path) => existsSync(path));
  if (found) return found;
  console.log(`needs ${name}`);
  process.exit(77);
}

const cleanups = [];
process.on("exit", () => cleanups.reverse().forEach((clean) => clean()));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "rdmascope-web-"));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** It ends with the tests, and does not keep them from ending. */
export class Program {
  output = "";

  constructor(path, flags) {
    this.child = spawn(path, flags);
    this.closed = once(this.child, "close").then(() => (this.over = true));
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => (this.output += text));
    }
    for (const handle of [this.child, ...this.child.stdio]) handle.unref();
    cleanups.push(() => this.child.kill("SIGKILL"));
  }

  /** Waits for its output to match, and gives the match. */
  async said(pattern) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!pattern.test(this.output) && !this.over && Date.now() < deadline) await sleep(50);
    const match = pattern.exec(this.output);
    if (!match) throw new Error(`${this.child.spawnfile} never said ${pattern}:\n${this.output}`);
    return match;
  }

  async stop() {
    this.child.ref();
    this.child.kill();
    await this.closed;
  }
}

export class Aggregator {
  address = "127.0.0.1:0";
  url = "http://127.0.0.1:0";
  #data = temporaryFolder();

  constructor(...flags) {
    this.flags = flags;
  }

  /** After a stop, it has the same addresses and history. */
  async start() {
    this.program = new Program(join(process.env.BIN_DIR, "rdmascope-aggregator"), [
      `--data_dir=${this.#data}`,
      `--grpc_listen=${this.address}`,
      `--http_listen=${new URL(this.url).host}`,
      ...this.flags,
    ]);
    [, this.url] = await this.program.said(/serving HTTP on (\S+)\s/);
    [, this.address] = await this.program.said(/listening on (\S+)\s/);
    return this;
  }

  async ask(method, request = {}) {
    const headers = { "Content-Type": "application/json" };
    const reply = await fetch(`${this.url}/api/v1/${method}`, {
      method: "POST",
      headers,
      body: JSON.stringify(request),
    });
    if (!reply.ok) throw new Error(await reply.text());
    return reply.json();
  }
}

/** Runs the demo fleet until its storm is an incident, and gives the faults that the simulator says it injected. */
export async function simulate(aggregator, ...flags) {
  const sim = new Program(join(process.env.BIN_DIR, "rdmascope-sim"), [
    `--aggregator=${aggregator.address}`,
    "--hosts=24",
    "--history=70m",
    "--seed=1",
    "--live",
    ...flags,
  ]);
  await sim.said(/History delivered/);
  await aggregator.program.said(/incident .* opened.*CNP storm/);
  const fault = (kind) => {
    const line = new RegExp(`Injected ${kind} .*: tenant (.+?), job (.+?), (.*)Sources: (.*)`).exec(sim.output);
    const [sources, victims = ""] = line[4].split("Victims:");
    const hosts = (text) => [...new Set(text.match(/sim-\w+-\d+/g))];
    return { tenant: line[1], job: line[2], sources: hosts(sources), victims: hosts(victims) };
  };
  return { leak: fault("leak"), storm: fault("cnp_storm") };
}
