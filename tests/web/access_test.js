// Over TLS, with a token of each role.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { after, before, describe, it } from "node:test";
import { card, launch, settled, shows, visit } from "./support/browser.js";
import { Aggregator, simulate, temporaryFolder } from "./support/programs.js";

describe("a secured aggregator", () => {
  const pki = temporaryFolder();
  const ca = (...words) => execFileSync(`${process.env.SOURCE_DIR}/deploy/ca`, [pki, ...words], { stdio: "pipe" });
  const entries = {};
  const configure = () => {
    const tokens = Object.values(entries).map((entry) => `    ${entry}`);
    writeFileSync(`${pki}/config.yaml`, ["access:\n  tokens:\n", ...tokens].join(""));
  };
  const grant = (role, name) => (entries[role] = ca("token", role, name).toString().trimStart());
  const tokenOf = (role, name) => readFileSync(`${pki}/${role}-${name}.token`, "utf8").trim();
  const reload = () => {
    configure();
    aggregator.program.child.kill("SIGHUP");
  };

  let browser, aggregator, leak, storm;
  before(async () => {
    ca("init");
    ca("server", "127.0.0.1");
    grant("admin", "ops");
    grant("reader", "ops");
    grant("tenant", "vision");
    configure();
    const server = `${pki}/server-127.0.0.1`;
    const trust = `--tls_ca=${pki}/ca.crt`;
    aggregator = new Aggregator(
      trust,
      `--tls_cert=${server}.crt`,
      `--tls_key=${server}.key`,
      `--config=${pki}/config.yaml`,
    );
    await aggregator.start();
    [browser, { leak, storm }] = await Promise.all([
      launch(),
      simulate(aggregator, trust, `--tls_ca_key=${pki}/ca.key`),
    ]);
    assert.equal(leak.tenant, "vision");
    assert.notEqual(storm.tenant, "vision");
  });
  after(() => browser.close());

  const from = (address, steps) =>
    visit(browser, aggregator, (page) => page.goto(address).then(() => steps(page)), { ignoreHTTPSErrors: true });
  async function signIn(page, token) {
    await page.getByLabel("Bearer token").fill(token);
    await page.getByRole("button", { name: "Sign in" }).click();
  }

  it("shows nothing without a token, and keeps the link through signing in", () =>
    from("/#/incidents", async (page) => {
      await signIn(page, "mistyped");
      await shows(page.locator("main"), "The token was refused");
      const token = tokenOf("admin", "ops");
      await signIn(page, token);
      await page.getByRole("link", { name: /^CNP storm/ }).click();
      await page.reload();
      await page.getByRole("button", { name: "Silence…" }).waitFor();
      const kept = await page.evaluate(() => JSON.stringify([location.href, localStorage, document.cookie]));
      assert.ok(!kept.includes(token));

      await page.getByRole("button", { name: "Settings" }).click();
      await page.getByRole("button", { name: "Sign out" }).click();
      await page.reload();
      assert.doesNotMatch(await shows(page.locator("main"), "Sign in"), /sim-|refused/);
    }));

  it("shows a tenant its own leak, and not another's storm", () =>
    from("/", async (page) => {
      await signIn(page, tokenOf("tenant", "vision"));
      await shows(card(page, "Leaks"), "vision leaks AHs");
      const pages = { Fleet: "incident", Incidents: "Incidents", "My resources": "Tenant vision" };
      for (const [name, heading] of Object.entries(pages)) {
        await page.getByRole("link", { name, exact: true }).click();
        await shows(page.locator("h1"), heading);
        await settled(page);
        assert.doesNotMatch(await page.locator("main").innerText(), new RegExp(`${storm.tenant}|${storm.sources[0]}`));
      }
      await card(page, "Leaking processes").getByRole("link", { name: leak.sources[0] }).click();
      await shows(card(page, "Processes"), leak.job);
      await settled(page);
      assert.doesNotMatch(await card(page, "Processes").innerText(), /storage/);

      await page.goto(`/#/host/${storm.sources[0]}`);
      await shows(page.locator("main"), "No answer");
    }));

  it("offers a reader no silence, and takes the page away with its token", () =>
    from("/", async (page) => {
      await signIn(page, tokenOf("reader", "ops"));
      await page.getByRole("link", { name: /^CNP storm/ }).click();
      await shows(card(page, "Sources"), storm.sources[0]);
      assert.equal(await page.getByRole("button", { name: "Silence…" }).count(), 0);
      delete entries.reader;
      reload();
      assert.doesNotMatch(await shows(page.locator("main"), "The token was refused"), /sim-/);
    }));
});
