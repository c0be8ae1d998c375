// CPU time of the main thread of Chromium, which must be on the PATH: to open the page, and over 10
// s of changes. Each agent holds a claim.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Browser, chromium, type Page } from 'playwright-core';
import type { FeedSocket } from '../../src/load/feed-socket.js';
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { agent, connect, repeat } from '../support.js';

const FIND_CHROMIUM = 'command -v chromium-headless-shell || command -v chromium';
const STATUSES = ['todo', 'doing', 'review', 'done'] as const;
const TICKETS_PER_IMPORT = 200;
/** What browsers call a long task. */
const LONG_TASK = { atMost: 50 };
const DIFF_LINES = 5_000;
const ANNOUNCEMENT_MS = 10;
const ANNOUNCEMENTS_PER_MOVE = 5;

interface Size {
  agents: number;
  tickets: number;
}

/** All of it is CPU time of the page's main thread, which other work on the machine skews least. */
interface Cost {
  openingMs: number;
  msPerSecond: number;
  elements: number;
}

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  /** The thread's own time, in microseconds. */
  tdur?: number;
  args?: { name?: string };
}

export default async function* page(bench: Bench): AsyncIterable<Figure> {
  const executablePath = execFileSync('sh', ['-c', FIND_CHROMIUM]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu'] });
  bench.defer(() => browser.close());
  const size = { agents: bench.size(500, 100), tickets: bench.size(10_000, 400) };
  const full = await costOf(bench, browser, size);
  const small = await costOf(bench, browser, { agents: 50, tickets: 200 });

  const sizes = `${rounded(size.agents)} agents and ${rounded(size.tickets)} tickets, against 50 and 200`;
  yield ratio(`The page's CPU to open ${sizes}`, [full.openingMs, small.openingMs], ' ms');
  const busy = 'Its CPU under 100 announcements and 20 moves a second';
  yield ratio(busy, [full.msPerSecond, small.msPerSecond], ' ms/s');
  yield ratio('The elements that it draws', [full.elements, small.elements], '');
  yield* stutterOf(bench, browser, size);
}

async function* stutterOf(bench: Bench, browser: Browser, size: Size): AsyncIterable<Figure> {
  const server = await bench.server();
  const socket = await connect(bench, server);
  await fill(socket, size);
  const lines = Array.from({ length: DIFF_LINES }, (_, at) => `+  const total${at} = sum(items);`);
  const diff = `diff --git a/a.ts b/a.ts\n@@ -0,0 +1,${DIFF_LINES} @@\n${lines.join('\n')}\n`;
  const change = { diff, files: [{ path: 'a.ts', added: DIFF_LINES, removed: 0 }] };
  await socket.call('reviews/request', { agent, subject: 'Big', commit: 'a'.repeat(40), change });
  const tab = await browser.newPage({ viewport: { width: 1440, height: 900 } });

  // Plain selectors, since a search by role would itself be a long task.
  const scenes: Record<string, () => Promise<unknown>> = {
    'the board opens': async () => {
      await tab.goto(server.url);
      await tab.waitForSelector('.card', { state: 'attached' });
    },
    'the agents work': () => work(socket, size, bench.size(5, 1)),
    'a filter is typed': async () => {
      await tab.focus('[aria-label="Filter tickets"]');
      await tab.keyboard.type('ticket 3-1', { delay: 120 });
    },
    [`a diff of ${rounded(DIFF_LINES)} lines is opened and scrolled through`]: () => readDiff(tab),
  };
  for (const [scene, play] of Object.entries(scenes)) {
    const tasks = await tasksDuring(browser, tab, play);
    const detail = `${tasks.filter((ms) => ms > LONG_TASK.atMost).length} long ones`;
    const value = tasks.reduce((most, ms) => Math.max(most, ms), 0) || Number.NaN;
    // Until the board is there, nothing can stutter.
    const target = scene === 'the board opens' ? undefined : LONG_TASK;
    yield { what: `Its longest task as ${scene}`, value, unit: ' ms', detail, target };
  }
}

async function readDiff(tab: Page): Promise<void> {
  await tab.click('.need.review .button');
  await tab.waitForSelector('.diff .added');
  await tab.evaluate(async () => {
    const body = document.querySelector('.dialog-body');
    for (let top = 0; body && top < body.scrollHeight; top += 600) {
      body.scrollTo(0, top);
      await new Promise(requestAnimationFrame);
    }
  });
}

/** The CPU time of each task of the page's main thread, in ms. */
async function tasksDuring(
  browser: Browser,
  tab: Page,
  play: () => Promise<unknown>,
): Promise<number[]> {
  await browser.startTracing(tab, { categories: ['disabled-by-default-devtools.timeline'] });
  await play();
  const trace = (await browser.stopTracing()).toString();
  const { traceEvents } = JSON.parse(trace) as { traceEvents: TraceEvent[] };
  const threadOf = ({ pid, tid }: TraceEvent): string => `${pid} ${tid}`;
  const main = new Set(
    traceEvents.filter(({ args }) => args?.name === 'CrRendererMain').map(threadOf),
  );
  return traceEvents
    .filter((event) => event.name === 'RunTask' && main.has(threadOf(event)))
    .map(({ tdur = 0 }) => tdur / 1_000);
}

async function costOf(bench: Bench, browser: Browser, size: Size): Promise<Cost> {
  const server = await bench.server();
  const socket = await connect(bench, server);
  await fill(socket, size);

  const tab = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const devtools = await tab.context().newCDPSession(tab);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const cpuMs = async (): Promise<number> => {
    const { metrics } = await devtools.send('Performance.getMetrics');
    return 1_000 * (metrics.find(({ name }) => name === 'TaskDuration')?.value ?? Number.NaN);
  };

  await tab.goto(server.url);
  const isDrawn = (): boolean => ['.card', '.signal'].every((part) => document.querySelector(part));
  await tab.waitForFunction(isDrawn, undefined, { polling: 200 });
  const openingMs = await cpuMs();
  const seconds = bench.size(10, 1);
  await work(socket, size, seconds);
  const msPerSecond = ((await cpuMs()) - openingMs) / seconds;
  const elements = await tab.evaluate(() => document.querySelectorAll('*').length);
  await tab.close();
  return { openingMs, msPerSecond, elements };
}

async function fill(socket: FeedSocket, { agents, tickets }: Size): Promise<void> {
  await repeat(agents, 50, async (number) => {
    const own = { agent: `agent-${number}`, paths: [`src/${number % 40}/${number}`] };
    await socket.call('peers/announce', { ...own, intent: 'Begin' });
    await socket.call('claims/acquire', own);
  });
  await repeat(tickets / TICKETS_PER_IMPORT, 1, (batch) => {
    const rows = Array.from({ length: TICKETS_PER_IMPORT }, (_, number) => {
      const key = `${batch}-${number}`;
      return { key, title: `Ticket ${key}`, status: STATUSES[number % 4] };
    });
    return socket.call('tickets/import', { agent, tickets: rows });
  });
}

async function work(socket: FeedSocket, { agents }: Size, seconds: number): Promise<void> {
  const { tickets } = await socket.call('tickets/list', { limit: TICKETS_PER_IMPORT });
  const startMs = performance.now();
  await repeat((seconds * 1_000) / ANNOUNCEMENT_MS, 50, async (step) => {
    await sleep(Math.max(0, startMs + step * ANNOUNCEMENT_MS - performance.now()));
    await socket.call('peers/announce', {
      agent: `agent-${step % agents}`,
      intent: `Step ${step}`,
    });
    const moved = tickets[step / ANNOUNCEMENTS_PER_MOVE];
    if (!moved) return;
    const status = moved.status === 'todo' ? 'doing' : 'todo';
    await socket.call('tickets/update', { agent, ticket: moved.id, status });
  });
}
