// From the fleet page to what the simulator says it injected.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { card, columnsWith, launch, rowsOf, settled, shows, visit } from "./support/browser.js";
import { Aggregator, eventually, simulate } from "./support/programs.js";

// The simulator's storms are of about 200,000 CNPs a second.
const STORM_RATE = /\b[12]\d\dk\/s/;

describe("on a simulated fleet", () => {
  let browser, aggregator, leak, storm;
  before(async () => {
    aggregator = await new Aggregator().start();
    [browser, { leak, storm }] = await Promise.all([launch(), simulate(aggregator)]);
  });
  after(() => browser.close());

  const from = (address, steps, options) =>
    visit(browser, aggregator, (page) => page.goto(address).then(() => steps(page)), options);
  const stormRow = (page) => card(page, "Incidents").getByRole("link", { name: /^CNP storm/ });
  const isDrawn = (chart, colour) =>
    eventually(async () => assert.ok((await columnsWith(chart.locator("canvas"), colour)).includes(true)));

  it("the fleet page leads to the leaking process", () =>
    from("/", async (page) => {
      await shows(page.getByRole("status"), "Simulated data");
      await card(page, "Leaks")
        .getByRole("link", { name: `${leak.tenant} leaks AHs` })
        .click();

      await shows(page.locator("h1"), `Tenant ${leak.tenant}`);
      const rows = await rowsOf(card(page, "Leaking processes"));
      assert.deepEqual(rows.map((row) => row.Host).sort(), leak.sources.sort());
      assert.deepEqual([...new Set(rows.map((row) => row.Job))], [leak.job]);
      await shows(card(page, "To the limit"), /Full in about \d/, rows[0].Host, "Projected");
      await isDrawn(card(page, "To the limit"), "critical");
      await isDrawn(card(page, "AHs over time"), "line-0");
      await shows(card(page, "Where it leaks"), ...leak.sources.map((host) => new RegExp(`${host} .* [\\d,]+$`, "m")));

      const { usage } = await aggregator.ask("ListResourceUsage", {
        filter: { hosts: [rows[0].Host], tenants: [leak.tenant] },
        group_by: ["process"],
      });
      const { command, pid } = usage[0].process;
      assert.equal(rows[0].Process, `${command} (pid ${pid})`, "the one that holds most there");
      await card(page, "Leaking processes").getByRole("link", { name: rows[0].Host }).click();
      assert.equal((await rowsOf(card(page, "Processes")))[0].Process, rows[0].Process);
    }));

  it("the fleet page leads to a storm's source, and to its counter", () =>
    from("/", async (page) => {
      await shows(page.locator("h1"), /^\d+ open incident/);
      await shows(stormRow(page), "simulated");
      await stormRow(page).click();

      const hostsOf = async (title) => {
        const rows = await rowsOf(card(page, title));
        return [...new Set(rows.map((row) => row.Where.split("\n")[0]))].sort();
      };
      assert.deepEqual(await hostsOf("Sources"), storm.sources);
      assert.deepEqual(await hostsOf("Victims"), storm.victims.sort());
      await shows(page.locator(".sentence"), storm.sources[0]);
      await shows(page.getByRole("status"), "Simulated data");
      const evidence = card(page, "cnp_sent at the source");
      await isDrawn(evidence, "line-0");
      await shows(evidence, STORM_RATE, /\bat .*\d\d:\d\d/);
      await page.getByRole("button", { name: "Up to now" }).click();
      await eventually(async () => assert.doesNotMatch(await shows(evidence, STORM_RATE), /\bat .*\d\d:\d\d/));

      await card(page, "Sources").getByRole("link", { name: storm.sources[0] }).click();
      await shows(page.locator("h1"), `Host ${storm.sources[0]}`);
      await page.getByLabel("Find a counter").fill("cnp_sent");
      const counters = card(page, "Counters");
      await eventually(async () => {
        for (const row of await rowsOf(counters)) assert.match(row.Meaning, /CNPs|congestion notification/i);
      });
      await counters.getByRole("link").first().click();
      await shows(page.locator(".charts").last().locator("figcaption"), STORM_RATE);
    }));

  it("the heat map points at a storm's source too, in a link that can be shared", () =>
    from("/", async (page) => {
      await page.getByLabel("Signal").selectOption("cnp_sent");
      await page.waitForURL(/signal=cnp_sent/);
      await page.getByLabel("Group by").selectOption("zone");
      await page.waitForURL(/by=zone/);
      await page.getByRole("button", { name: "Time range" }).click();
      await page.getByRole("button", { name: "15 min" }).click();
      await shows(page.getByRole("button", { name: "Time range" }), "Last 15 min");
      await page.getByRole("button", { name: "Share" }).click();
      const link = await page.getByLabel("Link to this view").inputValue();
      const params = new URLSearchParams(link.split("?")[1]);
      assert.equal(Date.parse(params.get("to")) - Date.parse(params.get("from")), 15 * 60_000);

      await from(link, async (other) => {
        await shows(other.getByRole("list", { name: "Highest" }).getByRole("link").first(), storm.sources[0]);
        await shows(other.getByRole("list", { name: "Legend" }), /no such reading \(\d+\)/);
        assert.equal(await other.getByLabel("Group by").inputValue(), "zone");
        await other.getByRole("button", { name: "Back to now" }).click();
        await shows(other.getByRole("button", { name: "Time range" }), "Last 15 min");
      });
    }));

  it("a storm can be silenced from its id, and the silence ended", async () => {
    const { id } = (await aggregator.ask("ListIncidents", { kinds: ["cnp_storm"] })).incidents[0];
    const silencedBy = async () => (await aggregator.ask("GetIncident", { id })).incident.silenced_by;
    await from(`/#/incident/${id}`, async (page) => {
      await page.getByRole("button", { name: "Silence…" }).click();
      await page.getByRole("button", { name: "30 min" }).click();
      await page.getByLabel("Reason").fill("draining the job");
      await page.getByLabel("Your name").fill("on-call");
      await page.getByRole("button", { name: "Silence for 30 min" }).click();
      await shows(card(page, "Silences"), "draining the job", "on-call");

      const [silence, ...others] = (await aggregator.ask("ListSilences")).silences;
      assert.deepEqual(others, []);
      assert.equal(Date.parse(silence.end_time) - Date.parse(silence.start_time), 30 * 60_000);
      assert.deepEqual(await silencedBy(), [silence.id]);

      await page.getByRole("button", { name: "End now" }).click();
      await card(page, "Silences").waitFor({ state: "detached" });
      assert.equal(await silencedBy(), undefined);
    });
  });

  it("a traced host has its ports, histograms and sources", async () => {
    const { entries } = await aggregator.ask("Rank", { signal: "cm_successes", group_by: ["host"], window: "3600s" });
    await from(`/#/host/${entries[0].group.host}`, async (page) => {
      await shows(card(page, "Ports"), "active", /\d Gb\/s/, /\d [MG]B\/s/);
      await shows(page.getByRole("table", { name: "Wait for a poll" }), /≤ \d+ µs/);
      await shows(page.getByRole("table", { name: "Time to connect" }), /≤ [\d.]+ [µm]s/);
      await shows(card(page, "Sources"), "working");
    });
  });

  it("dragging across a chart sets the range, even through a refresh", () =>
    from("/", async (page) => {
      await settled(page);
      const plot = card(page, "Traffic").locator(".u-over");
      await plot.scrollIntoViewIfNeeded();
      const { x, y, width } = await plot.boundingBox();
      await page.mouse.move(x + width / 4, y + 20);
      await page.mouse.down();
      const refreshed = (name) => page.waitForResponse((reply) => reply.request().postData()?.includes(name));
      await Promise.all([
        refreshed('"timeouts"'),
        page.getByRole("button", { name: "Refresh" }).dispatchEvent("click"),
      ]);
      await page.mouse.move(x + (3 * width) / 4, y + 20, { steps: 3 });
      await page.mouse.up();
      await page.waitForURL(/from=/);
      const params = new URLSearchParams(page.url().split("?")[1]);
      assert.equal(Math.round((Date.parse(params.get("to")) - Date.parse(params.get("from"))) / 60_000), 30);
    }));

  it("every page fits a phone, in the system's dark theme", () =>
    from(
      "/",
      async (page) => {
        const incident = await stormRow(page).getAttribute("href");
        const pages = [
          "#/",
          incident,
          "#/incidents",
          "#/tenants",
          `#/tenant/${leak.tenant}`,
          `#/host/${storm.sources[0]}`,
        ];
        for (const address of pages) {
          await page.goto("about:blank");
          await page.goto(`/${address}`);
          await settled(page);
          await shows(page.getByRole("status"), "Simulated data");
          assert.doesNotMatch(await page.locator("main").innerText(), /NaN|undefined|Infinity/, address);
          const sticksOut = (all) => all.filter((each) => each.getBoundingClientRect().right > innerWidth).length;
          assert.equal(
            await page.locator("section, button:not(td *), .tile, canvas").evaluateAll(sticksOut),
            0,
            address,
          );
        }
        const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
        assert.equal(await paper(), "rgb(14, 17, 22)");
        await page.getByRole("button", { name: "Settings" }).click();
        await page.getByRole("button", { name: "Light" }).click();
        await page.reload();
        await settled(page);
        assert.equal(await paper(), "rgb(244, 245, 247)");
      },
      { viewport: { width: 380, height: 800 }, colorScheme: "dark" },
    ));
});
