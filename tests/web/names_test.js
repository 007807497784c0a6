// Hosts and tenants choose their names, which must stay text on every page and whole in every link.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { card, launch, rowsOf, settled, shows, visit } from "./support/browser.js";
import { Aggregator, eventually } from "./support/programs.js";
import { busyPort, report } from "./support/scripted_host.js";

const odd = (what) => `${what}"'><img src=planted><script>planted()</script>&amp;%41/../?a=b#c\\(*+ü`;
const [host, tenant, job, command, device, label, counter] = ["h", "t", "j", "c", "d", "l", "n"].map(odd);

describe("names that look like markup", () => {
  let browser, aggregator;
  before(async () => {
    [browser, aggregator] = await Promise.all([launch(), new Aggregator().start()]);
    const ahs = (seconds) => 100 + seconds;
    const script = {
      host: { id: odd("i"), name: host, labels: { rack: label, [label]: "__proto__" }, kernel_release: odd("k") },
      device: { name: device, firmware_version: odd("f"), limits: { ah: 100_000 } },
      sources: [{ source: odd("s"), state: "SOURCE_STATE_DEGRADED", problems: [{ cause: odd("p"), recovered: true }] }],
      sets: [
        ...busyPort(1e9),
        {
          scope: "port",
          port: 1,
          counters: { np_cnp_sent: (seconds) => 200_000 * Math.max(0, seconds - 2100), [counter]: () => 7 },
        },
        { scope: "resources", tenant, job, counters: { ah_exact: ahs, qp: () => 4 } },
        { scope: "device_resources", counters: { ah_exact: ahs, qp: () => 4 } },
      ],
      processes: (seconds) => [
        {
          process: { pid: 7, command, tenant, job },
          counts: { ah: ahs(seconds), qp: 4, ah_method: "AH_METHOD_EXACT" },
        },
      ],
      start: Date.now() - 2400_000,
    };
    await report(aggregator, script);
    await aggregator.program.said(/incident .* opened.*CNP storm/);
  });
  after(() => browser.close());

  async function hasAsText(page, ...names) {
    await shows(page.locator("main"), ...names);
    await settled(page);
    assert.equal(await page.locator("main img, main script").count(), 0);
  }

  it("stay text from the fleet to a tenant, a host and a counter", () =>
    visit(browser, aggregator, async (page) => {
      await page.goto("/");
      await hasAsText(page, host, tenant);
      await page.getByRole("application").press("ArrowRight");
      await shows(page.getByRole("tooltip"), host, label);
      await page.getByLabel("Group by").selectOption(label);
      await eventually(async () => {
        await page.getByRole("application").press("ArrowRight");
        assert.match(await page.getByRole("tooltip").innerText(), /__proto__/);
      });

      await card(page, "Leaks").getByRole("link").click();
      const [row] = await rowsOf(card(page, "Leaking processes"));
      assert.deepEqual([row.Process, row.Host, row.Device, row.Job], [`${command} (pid 7)`, host, device, job]);
      await hasAsText(page, `Tenant ${tenant}`);
      await eventually(async () => assert.equal(await page.title(), `${tenant} · rdmascope`));

      await card(page, "Leaking processes").getByRole("link").click();
      await page.getByRole("link", { name: counter }).click();
      await page.reload();
      await shows(card(page, `port/${counter}`).locator("figcaption"), `${device} port 1`, / 7\b/);
      await hasAsText(page, `Host ${host}`, label, command, ...["i", "k", "f", "s", "p"].map(odd));
    }));

  it("stay text in an incident and its silence", () =>
    visit(browser, aggregator, async (page) => {
      await page.goto("/");
      await page.getByRole("link", { name: /^CNP storm/ }).click();
      await page.getByRole("button", { name: "Silence…" }).click();
      await page.getByLabel("Reason").fill(odd("r"));
      await page.getByLabel("Your name").fill(odd("a"));
      await page.getByRole("button", { name: "Silence for" }).click();
      await hasAsText(page, "silenced", host, device, tenant, job, odd("r"), odd("a"));
    }));

  it("could not become markup even through a bug, by the page's policy", async () => {
    const page = await browser.newPage();
    await page.goto(aggregator.url);
    await assert.rejects(
      page.evaluate(() => (document.body.innerHTML = "<b>")),
      /TrustedHTML/,
    );
    const other = await new Aggregator().start();
    const refused = page.evaluate(
      (url) =>
        new Promise((resolve) => {
          document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
          fetch(url).catch(() => {});
        }),
      `${other.url}/healthz`,
    );
    assert.equal(await refused, "connect-src");
  });
});
