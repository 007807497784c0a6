// A made-up host whose every name and reading the test chooses. It reports through IngestService.
import { Program, need } from "./programs.js";

const grpcurl = need("grpcurl");
const TICK_MS = 10_000;

/**
 * Reports from `start` to `end`, or on and on without one, but not at the times that `skips`.
 *
 * Each of `sets` has a `scope`, perhaps a `port`, `tenant` and `job`, and `counters`: for each name, its reading as a
 * function of the seconds since `start`. `processes` is such a function too.
 */
export async function report(aggregator, script) {
  const { host, device, sources, sets, processes = () => [], start, end, skips = () => false } = script;
  const schema = {
    host: { id: host.name, boot_id: "boot", interval: `${TICK_MS / 1000}s`, simulated: true, ...host },
    run_id: 1,
    devices: [
      { id: "card", name: "mlx5_0", driver: "mlx5", ports: [{ number: 1, link_layer: "Ethernet" }], ...device },
    ],
    sources,
    layouts: sets.map(({ scope, counters }) => ({ scope, names: Object.keys(counters) })),
    sets: sets.map(({ port, tenant, job }, layout) => ({ port, tenant, job, layout })),
  };
  let time = start;
  let sequence = 0;
  const due = () => {
    const batches = [];
    for (; time <= (end ?? Date.now()); time += TICK_MS) {
      if (skips(time)) continue;
      const seconds = (time - start) / 1000;
      batches.push({
        sequence: ++sequence,
        unix_ms: time,
        monotonic_us: (86_400 + seconds) * 1e6,
        sets: sets.map((_, i) => i),
        offsets_us: sets.map(() => 0),
        values: sets.flatMap(({ counters }) => Object.values(counters).map((read) => String(read(seconds)))),
        processes: processes(seconds),
      });
    }
    return batches;
  };
  const stream = new Program(grpcurl, [
    "-plaintext",
    "-d",
    "@",
    aggregator.address,
    "rdmascope.v1.IngestService/Report",
  ]);
  const send = (request) => stream.child.stdin.write(`${JSON.stringify(request)}\n`);
  send({ schema, batches: due() });
  await stream.said(new RegExp(`"last": "${sequence}"`));
  if (end !== undefined) return stream.stop();
  setInterval(() => {
    const batches = due();
    if (batches.length > 0) send({ batches });
  }, 1000).unref();
}

/** An active port of 400 Gb/s that sends this many bytes a second. */
export function busyPort(bytesPerSecond) {
  return [
    { scope: "status", port: 1, counters: { state: () => 4, rate: () => 50e9 } },
    { scope: "counters", port: 1, counters: { port_xmit_data: (seconds) => (seconds * bytesPerSecond) / 4 } },
  ];
}
