// The heat map at 10,000 hosts. MapHosts's answer is made up here: host_map_test.cc tests the real one.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { columnsWith, launch, shows, visit } from "./support/browser.js";
import { Aggregator } from "./support/programs.js";
import { busyPort, report } from "./support/scripted_host.js";

const HOT = 7321;
const SILENT = 412;
const GROUP_SIZES = { rack: 40, zone: 2500, slot: 1 };

function mapBy(label) {
  const size = GROUP_SIZES[label] ?? 10_000;
  const host = (i) => ({
    name: `sim-${String(i).padStart(4, "0")}`,
    state: i === SILENT ? "HOST_STATE_SILENT" : "HOST_STATE_ACTIVE",
    value: i === HOT ? 200_000 : i % 900,
  });
  const groups = Array.from({ length: 10_000 / size }, (_, group) => ({
    label_value: label && `${label}-${group}`,
    hosts: Array.from({ length: size }, (_, i) => host(group * size + i)),
  }));
  return { groups, unit: "packets/s", label_names: Object.keys(GROUP_SIZES) };
}

describe("a heat map of 10,000 hosts", () => {
  let browser, aggregator;
  before(async () => {
    [browser, aggregator] = await Promise.all([launch(), new Aggregator().start()]);
    await report(aggregator, { host: { name: `sim-${HOT}` }, sets: busyPort(1e9), start: Date.now() - 60_000 });
  });
  after(() => browser.close());

  const withMap = (address, steps) =>
    visit(browser, aggregator, async (page) => {
      await page.route("**/MapHosts", (route) => route.fulfill({ json: mapBy(route.request().postDataJSON().label) }));
      await page.goto(address);
      await shows(page.getByRole("list", { name: "Highest" }).getByRole("listitem").first(), `sim-${HOT}`, "200k/s");
      await steps(page, page.getByRole("application", { name: "10,000 hosts" }));
    });

  for (const label of ["rack", "zone", "slot", "(none)"]) {
    it(`by ${label} fits a screen, and its one hot cell leads to the host`, () =>
      withMap(`/#/?by=${label}`, async (page, map) => {
        await map.scrollIntoViewIfNeeded();
        const { height } = await map.boundingBox();
        assert.ok(height <= page.viewportSize().height, `${height} pixels high`);
        assert.ok((await page.locator("*").count()) < 1000, "no element for each host");

        const position = await map.evaluate((canvas) => {
          const hot = getComputedStyle(canvas)
            .getPropertyValue("--heat-5")
            .match(/\w\w/g)
            .map((hex) => parseInt(hex, 16));
          const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          let i = 0;
          while (i < data.length && ![...hot, 255].every((part, at) => data[i + at] === part)) i += 4;
          return { x: ((i / 4) % width) + 1, y: Math.floor(i / 4 / width) + 2 };
        });
        await map.hover({ position });
        await shows(page.getByRole("tooltip"), `sim-${HOT}`, "200k/s");
        await map.click({ position });
        await shows(page.locator("h1"), `Host sim-${HOT}`);
      }));
  }

  it("shows the one silent host, and can be searched and walked by keyboard", () =>
    withMap("/", async (page, map) => {
      await shows(page.getByRole("list", { name: "Unseen" }), /sim-0412\s+silent/);
      assert.ok((await columnsWith(map, "critical")).includes(true));
      await page.getByLabel("Find a host").fill("rack-183");
      await shows(page.getByRole("list", { name: "Found: 40" }).getByRole("link").first(), `sim-${HOT}`);
      await page.getByRole("button", { name: "Show 28 more" }).click();
      await page.getByRole("link", { name: "sim-7320" }).waitFor();
      await map.press("ArrowRight");
      await shows(page.getByRole("tooltip"), "sim-0000", "rack-0");
      await map.press("ArrowRight");
      await shows(page.getByRole("tooltip"), "sim-0001");
      await map.press("Enter");
      await page.waitForURL(/#\/host\/sim-0001/);
    }));
});
