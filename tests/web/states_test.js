// Empty, loading, failed and stale; and that what is unknown never looks like 0.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { card, columnsWith, launch, rowsOf, settled, shows, visit } from "./support/browser.js";
import { Aggregator, eventually } from "./support/programs.js";
import { busyPort, report } from "./support/scripted_host.js";

const MINUTE = 60_000;

describe("the states of a page", () => {
  let browser, aggregator;
  const end = Math.floor(Date.now() / MINUTE) * MINUTE - 5 * MINUTE;
  const start = end - 30 * MINUTE;
  const range = `from=${new Date(start).toISOString()}&to=${new Date(end).toISOString()}`;
  before(async () => {
    [browser, aggregator] = await Promise.all([launch(), new Aggregator().start()]);
    const host = (name, script) => report(aggregator, { host: { name }, sets: busyPort(2e9), start, end, ...script });
    const problems = [{ cause: "permission denied" }];
    await Promise.all([
      host("steady"),
      host("idle", { sets: busyPort(0) }),
      host("gappy", { skips: (time) => time > start + 10 * MINUTE && time < start + 20 * MINUTE }),
      host("quiet", { end: end - 3 * MINUTE }),
      host("blind", {
        sets: busyPort(0).slice(0, 1),
        sources: [{ source: "sysfs", state: "SOURCE_STATE_UNAVAILABLE", scopes: ["counters", "port"], problems }],
      }),
    ]);
  });
  after(() => browser.close());

  it("an empty aggregator says how to begin, and shows its first host unasked", async () => {
    const empty = await new Aggregator().start();
    await visit(browser, empty, async (page) => {
      await page.goto("/");
      await shows(page.locator("main"), "No host is reporting", "rdmascope-agent --aggregator");
      await report(empty, {
        host: { name: "first", simulated: false },
        sets: busyPort(1e9),
        start: Date.now() - MINUTE,
      });
      await shows(card(page, "Hosts"), /first\s+1 GB\/s/);
      assert.doesNotMatch(await page.locator("main").innerText(), /simulated/i);
    });
  });

  it("a silent or blind host is no all-clear, and no zero", () =>
    visit(browser, aggregator, async (page) => {
      await page.goto(`/#/?${range}`);
      await shows(page.locator(".verdict"), "but one could be missed", "1 host silent");
      await shows(page.getByRole("list", { name: "Unseen" }), /blind\s+blind source/, /quiet\s+silent/);
      await card(page, "Hosts").getByText("Incomplete").click();
      await shows(card(page, "Hosts"), "blind: sysfs: permission denied");
      await page.getByLabel("Find a host").fill("idle");
      await shows(page.getByRole("list", { name: "Found" }), /idle\s+0 B\/s/);

      await page.goto(`/#/host/blind?${range}`);
      const [port] = await rowsOf(card(page, "Ports"));
      assert.deepEqual([port.Speed, port.Sent], ["400 Gb/s", "unknown"]);
      await shows(card(page, "Sources"), "unavailable", "permission denied");
      await shows(card(page, "Traffic"), "No readings");
      await shows(card(page, "Completion queues"), "Not traced");

      await page.goto(`/#/host/quiet?${range}`);
      await shows(page.locator("main"), "silent", "This host was last heard", "was active");
    }));

  it("a gap in the readings is a gap in the line", () =>
    visit(browser, aggregator, async (page) => {
      const strokes = async (host) => {
        await page.goto(`/#/host/${host}?${range}`);
        await shows(page.locator("h1"), host);
        await shows(card(page, "Traffic"), "Sent 2 GB/s");
        const columns = await columnsWith(card(page, "Traffic").locator("canvas"), "line-0");
        return columns.filter((inked, x) => inked && !columns[x - 1]).length;
      };
      assert.equal(await strokes("steady"), 1);
      assert.equal(await strokes("gappy"), 2);
      await card(page, "Traffic").locator(".u-over").hover();
      await shows(card(page, "Traffic"), "Sent no data");
    }));

  it("a slow or failed answer holds up only its own panel", () =>
    visit(browser, aggregator, async (page) => {
      const held = new Promise((resolve) => page.route("**/FindLeaks", resolve, { times: 1 }));
      await page.goto(`/#/?${range}`);
      await shows(card(page, "Hosts"), "steady");
      await shows(card(page, "Leaks"), "Loading…");
      await (await held).fulfill({ status: 502, body: "<html>Bad Gateway</html>" });
      await shows(card(page, "Leaks"), "No answer: the answer (HTTP 502) is not the aggregator's");
      await page.getByRole("button", { name: "Try again" }).click();
      await shows(card(page, "Leaks"), "No leak");
    }));

  it("a mistake in a link is named", () =>
    visit(browser, aggregator, async (page) => {
      const mistakes = {
        "#/nowhere": "There is no such page",
        "#/host/nobody": /No answer: .*nobody/,
        "#/host/%E0%A4": /No answer: .*%E0%A4/,
        "#/incident/0123": /No answer: .*0123/,
        "#/tenant/nobody": /nobody.* (not|never) seen/,
        "#/?signal=tx_byts": /No answer: .*tx_bytes/,
        "#/?last=soon": "time range makes no sense",
        "#/incidents?from=2020-01-02&to=2020-01-01": "time range makes no sense",
      };
      for (const [address, words] of Object.entries(mistakes)) {
        await page.goto("about:blank");
        await page.goto(`/${address}`);
        await shows(page.locator("main"), words);
      }
    }));

  it("a page that cannot be drawn says so", () =>
    visit(browser, aggregator, async (page) => {
      await page.route("**/MapHosts", (route) => route.fulfill({ json: { groups: 7 } }));
      await page.goto(`/#/?${range}`);
      await shows(page.locator("main"), "This page could not be drawn");
      await page.getByRole("link", { name: "Incidents" }).click();
      await shows(card(page, "Silences"), "Nothing is silenced");
    }));

  it("a paused page asks nothing until it is resumed", () =>
    visit(browser, aggregator, async (page) => {
      await page.clock.install();
      await page.goto("/#/incidents");
      await settled(page);
      await page.evaluate(() => {
        const { fetch } = window;
        window.calls = 0;
        window.fetch = (...parts) => (window.calls++, fetch(...parts));
      });
      await page.getByRole("button", { name: "Live" }).click();
      await page.getByRole("button", { name: "Paused" }).waitFor();
      await page.evaluate(() => (window.calls = 0));
      await page.clock.runFor(2 * MINUTE);
      assert.equal(await page.evaluate(() => window.calls), 0);
      await page.getByRole("button", { name: "Paused" }).click();
      await eventually(async () => assert.ok((await page.evaluate(() => window.calls)) > 0));
    }));

  it("with the aggregator gone it is stale, and it recovers by itself", () =>
    visit(browser, aggregator, async (page) => {
      await page.goto("/");
      await settled(page);
      await aggregator.program.stop();
      await page.getByRole("button", { name: "Refresh" }).click();
      await shows(page.locator("h1"), "The fleet's state is unknown");
      await shows(page.getByRole("status"), "the aggregator cannot be reached");
      await shows(card(page, "Hosts"), "Stale: this is from", "blind");
      await aggregator.start();
      await page.getByRole("button", { name: "Live" }).waitFor();
      assert.doesNotMatch(await page.locator("main").innerText(), /Stale|cannot be reached/);
    }));
});
