// `tickets` side by side: on an empty server, and on one with 10,000 tickets and 500 quiet
// projects, each with a follower.
import type { FeedSocket } from '../../src/load/feed-socket.js';
import { rounded } from '../../src/load/figures.js';
import type { Target } from '../../src/load/plan.js';
import { LIMITS } from '../../src/protocol/limits.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { cpuMsPerChange, sideBySide } from '../loads.js';
import { agent, connect, repeat } from '../support.js';

const TICKETS_PER_IMPORT = 500;
const TARGET = { atMost: 1.5 };

export default async function* tickets(bench: Bench): AsyncIterable<Figure> {
  const projects = bench.size(500, 20);
  const count = bench.size(10_000, 500);
  const full = await bench.server();
  await fill(bench, full, projects, count);
  const load = { scenario: 'tickets', rate: 20, seconds: bench.size(1, 0.3) } as const;
  const medians = await sideBySide(bench, [full, await bench.server()], load);

  const beside = `beside ${rounded(projects)} quiet projects and ${rounded(count)} tickets, against none`;
  yield ratio(
    `A ticket is created, taken and done, ${beside}`,
    medians(({ callMs }) => callMs.p50),
    ' ms',
    TARGET,
  );
  // A record waits for its ticket to be quiet, which would hide its cost in a time. CPU shows it.
  yield ratio("The server's CPU for that and its records", medians(cpuMsPerChange), ' ms', TARGET);
}

/** Each quiet project has a ticket and a follower. */
async function fill(bench: Bench, server: Target, projects: number, count: number): Promise<void> {
  const socket = await connect(bench, server);
  let follower: FeedSocket = socket;
  for (let number = 0; number < projects; number += 1) {
    const project = `quiet-${number}`;
    if (number % LIMITS.subscriptionsPerConnection === 0) follower = await connect(bench, server);
    await socket.call('tickets/create', { project, agent, title: 'Nothing to do' });
    await follower.subscribe({ follow: 'tickets', project });
  }
  await repeat(count / TICKETS_PER_IMPORT, 1, (batch) => {
    const tickets = Array.from({ length: TICKETS_PER_IMPORT }, (_, number) => {
      const key = `${batch}-${number}`;
      return { key, title: `Ticket ${key}`, paths: [`src/${key}`] };
    });
    return socket.call('tickets/import', { agent, tickets });
  });
}
