// Real Chromium. Every visit also checks that the page keeps to its server and its policy.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { PATIENCE_MS, eventually, need } from "./programs.js";

const executablePath = need("chromium");

export function launch() {
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"] });
}

/** Runs `steps` on a blank page of a new profile, whose relative addresses are the aggregator's. */
export async function visit(browser, aggregator, steps, options = {}) {
  const context = await browser.newContext({
    baseURL: aggregator.url,
    viewport: { width: 1400, height: 900 },
    timezoneId: "UTC",
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  context.on("request", (request) => {
    if (!request.url().startsWith(`${aggregator.url}/`)) faults.push(`a request for ${request.url()}`);
  });
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => {
    // Chromium logs each failed call too, which the page is meant to survive.
    const call = message.location().url.includes("/api/v1/");
    if (message.type() === "error" && !call) faults.push(message.text());
  });
  const page = await context.newPage();
  try {
    await steps(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.log(`${page.url()} showed:\n${await page.locator("body").innerText()}\n${faults.join("\n")}`);
    throw error;
  } finally {
    await context.close();
  }
}

export function card(page, name) {
  return page.getByRole("region", { name, exact: true });
}

/** Waits until the element's text has each string, and matches each pattern. */
export function shows(locator, ...wanted) {
  return eventually(async () => {
    const text = await locator.innerText();
    for (const each of wanted) {
      assert.ok(typeof each === "string" ? text.includes(each) : each.test(text), `no ${each} in: ${text}`);
    }
    return text;
  });
}

/** Waits until every panel has its answer, and checks that none has failed. */
export async function settled(page) {
  await page.locator("main section").first().waitFor();
  await eventually(async () => assert.equal(await page.locator("[aria-busy]").count(), 0));
  assert.deepEqual(await page.locator(".failure").allInnerTexts(), []);
}

/** A table's rows, each as its cells' texts by their column's title. */
export async function rowsOf(locator) {
  await locator.locator("tbody tr").first().waitFor();
  return locator.locator("table").evaluate((table) => {
    const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    return [...table.tBodies[0].rows].map((row) =>
      Object.fromEntries([...row.cells].map((cell, i) => [titles[i], cell.innerText.trim()])),
    );
  });
}

/** For each column of a canvas's pixels, whether it has the style sheet's colour `name`. */
export function columnsWith(canvas, name) {
  return canvas.evaluate((element, property) => {
    const wanted = getComputedStyle(element).getPropertyValue(property).match(/\w\w/g);
    const { data, width } = element.getContext("2d").getImageData(0, 0, element.width, element.height);
    const columns = Array(width).fill(false);
    for (let i = 0; i < data.length; i += 4) {
      const near = wanted.every((hex, part) => Math.abs(data[i + part] - parseInt(hex, 16)) < 6);
      if (near && data[i + 3] > 128) columns[(i / 4) % width] = true;
    }
    return columns;
  }, `--${name}`);
}
