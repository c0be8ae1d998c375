import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Browser, chromium } from 'playwright-core';
import type { FeedSocket } from '../../src/load/feed-socket.js';
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { agent, connect, repeat } from '../support.js';

const FIND_CHROMIUM = 'command -v chromium-headless-shell || command -v chromium';
const STATUSES = ['todo', 'doing', 'review', 'done'] as const;
const TICKETS_PER_IMPORT = 200;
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

export default async function* page(bench: Bench): AsyncIterable<Figure> {
  const executablePath = execFileSync('sh', ['-c', FIND_CHROMIUM]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu'] });
  bench.defer(() => browser.close());
  const size = { agents: bench.size(500, 100), tickets: bench.size(5_000, 400) };
  const full = await costOf(bench, browser, size);
  const small = await costOf(bench, browser, { agents: 50, tickets: 200 });

  const sizes = `${rounded(size.agents)} agents and ${rounded(size.tickets)} tickets, against 50 and 200`;
  yield ratio(`The page's CPU to open ${sizes}`, [full.openingMs, small.openingMs], ' ms');
  const busy = 'Its CPU under 100 announcements and 20 moves a second';
  yield ratio(busy, [full.msPerSecond, small.msPerSecond], ' ms/s');
  yield ratio('The elements that it draws', [full.elements, small.elements], '');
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
