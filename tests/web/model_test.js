// The dashboard's arithmetic and wording, which need no browser.
import assert from "node:assert/strict";
import { it } from "node:test";
import { Gate } from "../../aggregator/web/src/api/gate";
import { cellAt, layOut } from "../../aggregator/web/src/model/heat_layout";
import { lookOf, scaleOf } from "../../aggregator/web/src/model/heat_scale";
import { culpritView, filterOf, silenceFor } from "../../aggregator/web/src/model/incidents";
import { columnsOf, lineOf, sampleAt } from "../../aggregator/web/src/model/lines";
import { atPace, limitOf } from "../../aggregator/web/src/model/projection";
import { countOf, resourceType } from "../../aggregator/web/src/model/resources";
import { hrefOf, parseRoute } from "../../aggregator/web/src/model/route";
import { HOUR, Zone } from "../../aggregator/web/src/model/time";
import { parseRange, rangeParams } from "../../aggregator/web/src/model/time_range";
import { amount, exact, length, linkRate } from "../../aggregator/web/src/model/units";
import { verdictOf } from "../../aggregator/web/src/model/verdict";

it("writes real units, and never 0 for what is unknown or small", () => {
  const cases = [
    [undefined, "bytes/s", "unknown"],
    [0, "bytes/s", "0 B/s"],
    [999_600, "bytes/s", "1 MB/s"],
    ["12500000000", "bytes", "12.5 GB"],
    [201_400, "packets/s", "201k/s"],
    [0.00028, "events/s", "0.00028/s"],
    [2247.3, "objects/h", "2,247/h"],
    [0.0001, "share", "0.01%"],
    [0.25, "seconds/s", "250 ms/s"],
    [1, "state", "down"],
  ];
  for (const [value, unit, text] of cases) assert.equal(amount(value, unit), text);
  assert.equal(exact("18446744073709551615"), "18,446,744,073,709,551,615");
  assert.equal(linkRate(50e9), "400 Gb/s");
  assert.deepEqual([16e-6, 59.6, 3599, 5400, 86_399, 270_000].map(length), [
    "16 µs",
    "1 min",
    "1 h",
    "1 h 30 min",
    "1 d",
    "3 d 3 h",
  ]);
});

it("marks counts that are estimates or lower bounds", () => {
  const ah = resourceType("ah");
  assert.equal(countOf({ counts: { qp: "1" } }, ah), "unknown");
  assert.equal(countOf({ counts: { ah: "0" } }, ah), "0");
  assert.equal(countOf({ counts: { ah: "5", ah_method: "AH_METHOD_ESTIMATED" } }, ah), "≈ 5");
  assert.equal(countOf({ counts: { ah: "5" }, incomplete_types: ["ah"] }, ah), "≥ 5");
});

it("keeps a gap in a line, and a real 0", () => {
  const point = (second, value) => ({ time: new Date(second * 1000).toISOString(), value });
  const line = lineOf("", [point(10, 0), point(20, 2), point(30, undefined), point(60, 6)], 10_000);
  assert.deepEqual(columnsOf(line)[1], [0, 2, null, 6]);
  assert.deepEqual(
    [10, 21, 40, 60, 90].map((second) => sampleAt(line, second * 1000)?.value),
    [0, 2, undefined, 6, undefined],
  );
});

it("gives the all-clear only when nothing could have been missed", () => {
  const coverage = { hosts_asked: 3, complete: true };
  const judged = { judged_time: "2026-01-01T00:00:00Z", storing: true };
  const tone = (answer, status = judged) => verdictOf(answer, status, true).tone;
  assert.equal(tone({ coverage }), "good");
  assert.equal(tone({ coverage }, {}), "unknown");
  assert.equal(tone({ coverage: {} }), "unknown");
  for (const hole of ["hosts_silent", "hosts_with_gaps", "hosts_blind", "counters_saturated"]) {
    assert.equal(tone({ coverage: { hosts_asked: 3, complete: false, [hole]: 1 } }), "unknown", hole);
  }
  const incidents = [
    { state: "INCIDENT_STATE_OPEN", severity: "SEVERITY_WARNING" },
    { state: "INCIDENT_STATE_CLEARED", severity: "SEVERITY_CRITICAL" },
  ];
  assert.equal(tone({ coverage, incidents }), "warning");
  assert.equal(verdictOf({ coverage, incidents }, judged, false).headline, "2 incidents in this range");
  const past = verdictOf({ coverage }, judged, false);
  assert.deepEqual([past.tone, past.headline], ["unknown", "No incident was recorded in this range"]);
});

it("charts a leak by its own tenant and job, and a port whoever uses it", () => {
  const finding = { host: "a", device: "efa_0", tenants: ["red"], jobs: ["train"] };
  const place = { hosts: ["a"], devices: ["efa_0"], ports: [] };
  assert.deepEqual(filterOf({ ...finding, kind: "leak" }), { ...place, tenants: ["red"], jobs: ["train"] });
  assert.deepEqual(filterOf({ ...finding, kind: "cnp_storm" }), place);
});

it("shades only a reading of a host that reports", () => {
  const active = (value) => ({ state: "HOST_STATE_ACTIVE", value });
  const hosts = [
    active(0),
    active(1e-9),
    active(100),
    active(),
    { ...active(), blind: true },
    { state: "HOST_STATE_SILENT", value: 1e6 },
  ];
  const scale = scaleOf(hosts, "packets/s");
  assert.deepEqual(
    hosts.map((host) => lookOf(host, scale)),
    [0, 1, 5, "none", "blind", "silent"],
  );
});

it("gives each host a cell of its own within the width", () => {
  let seed = 1;
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  for (let round = 0; round < 60; round++) {
    const groups = Array.from({ length: 1 + random(round % 3 ? 8 : 150) }, (_, i) => ({
      label_value: `g${i}`,
      hosts: Array.from({ length: 1 + random(round % 3 ? 200 : 9) }, () => ({})),
    }));
    const width = 250 + random(1200);
    const layout = layOut(groups, width);
    assert.equal(layout.cells.length, groups.flatMap((group) => group.hosts).length);
    for (const cell of layout.cells) {
      assert.ok(cell.x + layout.pitch <= width && cell.y + layout.pitch <= layout.height, `round ${round}`);
      assert.equal(cellAt(layout, cell.x, cell.y), cell, `round ${round}`);
    }
  }
});

it("projects to the limit that the aggregator names, and no further", () => {
  const site = { time_to_limit: "3600s", device_count: "10", device_limit: "99", cgroup_count: "5", cgroup_limit: "8" };
  assert.equal(limitOf({ ...site, limit_kind: "LIMIT_KIND_DEVICE" }, "t", "ah").limit, 99);
  assert.equal(limitOf({ ...site, limit_kind: "LIMIT_KIND_CGROUP" }, "t", "ah").limit, 8);
  assert.equal(limitOf({ ...site, time_to_limit: undefined }, "t", "ah"), undefined);
  assert.deepEqual(atPace({ time: 0, value: 10 }, 100, 5 * HOUR, HOUR).samples[1], { time: HOUR, value: 110 });
});

it("silences an incident's own hosts, whatever their names", () => {
  const { matchers, broad } = silenceFor({ kind: "port_down", scope: "host/a.b", hosts: ["a.b", "c|.*"] });
  assert.equal(broad, false);
  const scopes = new RegExp(`^(?:${matchers[1].value})$`);
  assert.deepEqual(
    ["host/a.b", "host/c|.*", "host/axb", "host/c"].map((scope) => scopes.test(scope)),
    [true, true, false, false],
  );
  const hosts = Array.from({ length: 900 }, (_, i) => `node${i}`);
  assert.deepEqual(silenceFor({ kind: "port_down", scope: "host/node0", hosts, shared_labels: { zone: "z" } }), {
    matchers: [
      { name: "kind", value: "port_down" },
      { name: "label:zone", value: "z" },
    ],
    broad: true,
  });
});

it("leads from a leak to its own type of object, while it was going on", () => {
  const leak = { onset_time: "2026-01-01T10:00:00Z", findings: [{ kind: "leak", subject: "cq of robots/train-9" }] };
  const now = Date.UTC(2026, 0, 1, 12);
  assert.deepEqual(culpritView(leak, now), { type: "cq", range: { length: 3 * HOUR } });
  const { range } = culpritView({ ...leak, end_time: "2026-01-01T11:00:00Z" }, now);
  assert.equal(range.end, Date.UTC(2026, 0, 1, 11));
  assert.equal(culpritView({ findings: [{ kind: "cm_failures", subject: "10.0.0.1" }] }, now).type, undefined);
});

it("reads back the links that it writes", () => {
  for (const range of [{ length: HOUR }, { length: 90_000 }, { length: HOUR, end: Date.UTC(2026, 0, 1) }]) {
    const route = parseRoute(hrefOf("host", "a/b?c#d%", rangeParams(range)));
    assert.deepEqual([route.page, route.name, parseRange(route.params)], ["host", "a/b?c#d%", range]);
  }
  for (const query of ["last=0h", "last=1w", "from=2026-01-01", "from=2026-01-01&to=%2B275760-09-13T00:00:00Z"]) {
    assert.equal(parseRange(new URLSearchParams(query)), undefined, query);
  }
});

it("writes a time in the browser's zone or in UTC", () => {
  process.env.TZ = "Asia/Kolkata";
  const time = Date.UTC(2025, 11, 31, 20, 0);
  const now = time + 5 * HOUR;
  const [local, utc] = [new Zone(false), new Zone(true)];
  assert.deepEqual([local.moment(time, now), local.name(time)], ["01:30", "UTC+5:30"]);
  assert.deepEqual([utc.moment(time, now), utc.name(time)], ["31 Dec 2025 20:00", "UTC"]);
  for (const zone of [local, utc]) assert.equal(zone.parseWall(zone.wall(time)), time);
});

it("runs no more scans at once than it has seats, even when they fail", async () => {
  const gate = new Gate(2);
  let running = 0;
  const seen = [];
  const job = async () => {
    seen.push(++running);
    await new Promise(setImmediate);
    running--;
    throw new Error("failed");
  };
  await Promise.allSettled(Array.from({ length: 5 }, () => gate.run(job)));
  assert.deepEqual([seen.length, Math.max(...seen)], [5, 2]);
});
