import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, firefox } from 'playwright-core';
import { afterAll, afterEach, beforeAll, beforeEach, expect } from 'vitest';

const MISSING = 'neither Chromium nor Chrome is installed, so the page is not tested';

// Starting processes is most of what these tests cost.
const THRIFTY = ['--disable-gpu', '--process-per-site'];

// The first is the same engine without the browser's own windows, and takes a third less time.
const NAMES = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'];
const ON_MACOS = ['Chromium', 'Google Chrome'].map(
  (name) => `/Applications/${name}.app/Contents/MacOS/${name}`,
);
const onPath = (names) =>
  names.flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((it) => join(it, name)));

/** `FIREFOX=/usr/bin/firefox` runs these tests in that stock Firefox, over WebDriver BiDi. */
export const { FIREFOX } = process.env;
const executablePath = FIREFOX ?? onPath(NAMES).concat(ON_MACOS).find(existsSync);

export const LAPTOP = { width: 1366, height: 650 };
export const PHONE = { width: 390, height: 720 };

/** One browser for a file. Whatever a page throws, or its policy has to block, fails the test. */
export function sharedBrowser(server) {
  let browser;
  let context;
  /** Stays open, so that the window and the process that draws the tabs are started only once. */
  let keeper;
  const faults = [];

  beforeAll(async () => {
    if (!executablePath && process.env.CI) throw new Error(MISSING);
    if (!executablePath) return console.warn(MISSING);
    browser = await (FIREFOX
      ? firefox.launch({ executablePath, channel: 'moz-firefox' })
      : chromium.launch({ executablePath, args: THRIFTY }));
    context = await browser.newContext({ viewport: { width: 1400, height: 1000 } });
    context.setDefaultTimeout(20_000);
    keeper = await context.newPage();
    await keeper.goto(`${server.url}/healthz`);
    context.on('weberror', (fault) => {
      // Firefox counts a socket that fails among a page's errors.
      const { message } = fault.error();
      if (!/connection to .*ws:\/\//.test(message)) faults.push(message);
    });
    context.on('console', (message) => {
      if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
    });
  });
  afterAll(() => browser?.close());
  beforeEach(({ skip }) => skip(!browser, MISSING));
  afterEach(async ({ task }) => {
    const tabs = context?.pages().filter((page) => page !== keeper) ?? [];
    if (task.result?.state === 'fail')
      for (const page of tabs) console.log((await page.locator('body').innerText()).slice(-600));
    await Promise.all(tabs.map((page) => page.close()));
    await keeper?.evaluate(() => localStorage.clear());
    expect(faults.splice(0)).toEqual([]);
  });

  /** Opens a tab and waits for its `health`. `prepare` gets the page before anything is loaded. */
  return async (url, project, { name = 'ada', health = 'Live', prepare, size, query } = {}) => {
    const page = await context.newPage();
    if (size) await page.setViewportSize(size);
    // A blank page has no storage.
    const sayName = (it) => location.host && localStorage.setItem('boardcast.agent', it);
    if (name) await page.addInitScript(sayName, name);
    await prepare?.(page);
    await page.goto(project ? `${url}/?${new URLSearchParams({ project, ...query })}` : url);
    const tab = tabOf(page);
    if (health) await tab.becomes(health);
    return tab;
  };
}

function tabOf(page) {
  const region = (name) => page.getByRole('region', { name, exact: true });
  const column = (name) => region('Tickets').getByRole('list', { name });
  return {
    page,
    region,
    column,
    dialog: page.getByRole('dialog').last(),
    card: (title) => page.locator('.card', { has: page.getByText(title, { exact: true }) }),
    titles: (name) => column(name).locator('.card-title').allTextContents(),
    focused: () => page.locator(':focus .card-title').allTextContents(),
    press: (name) => page.getByRole('button', { name }).last().click(),
    becomes: (health) => page.getByRole('status').getByText(health, { exact: true }).waitFor(),
  };
}

/** All of it is inside the viewport, and nothing covers or clips it. */
export async function expectInView(locator) {
  const isSeen = (element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const points = [top + 2, bottom - 2].map((y) =>
      document.elementFromPoint((left + right) / 2, y),
    );
    return left >= 0 && right <= innerWidth && points.every((hit) => element.contains(hit));
  };
  await expect
    .poll(() => locator.evaluate(isSeen), { message: `${locator} is in view` })
    .toBe(true);
}

/** Makes a tab stale: from `isStale` on it hears the answers to its calls, and no more tickets. */
export function staleness() {
  const control = {
    isStale: false,
    prepare: (page) =>
      page.routeWebSocket(/feed/, (near) => {
        near.connectToServer().onMessage((text) => {
          if (!control.isStale || JSON.parse(text).event !== 'tickets.record') near.send(text);
        });
      }),
  };
  return control;
}
