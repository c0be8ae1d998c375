import type { FeedSocket } from '../../src/load/feed-socket.js';
import { rounded } from '../../src/load/figures.js';
import { readMetrics, workBetween } from '../../src/load/metrics.js';
import type { Target } from '../../src/load/plan.js';
import { LIMITS } from '../../src/protocol/limits.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { probeOf } from '../probes.js';
import { agent, connect, mediansInTurn, repeat, timeMs } from '../support.js';

const TICKETS_PER_IMPORT = 500;
const TARGET = { atMost: 1.5 };

interface Mover {
  /** Resolves, with the time that its call took, once the record has come too. */
  move: () => Promise<number>;
  cpuMsPerMove: (moves: number) => Promise<number>;
}

export default async function* tickets(bench: Bench): AsyncIterable<Figure> {
  const projects = bench.size(500, 20);
  const count = bench.size(10_000, 500);
  const full = await bench.server();
  await fill(bench, full, projects, count);
  const [busy, empty] = [await moverOn(bench, full), await moverOn(bench, await bench.server())];

  const beside = `beside ${rounded(projects)} quiet projects and ${rounded(count)} tickets, against none`;
  const callMs = await mediansInTurn(bench.size(75, 5), [busy.move, empty.move]);
  yield ratio(`A ticket's move is answered, ${beside}`, callMs, ' ms', TARGET);
  // A record waits for its ticket to be quiet, which would hide its cost in a time. CPU shows it.
  const moves = bench.size(20, 3);
  const cpuMs = await mediansInTurn(bench.size(3, 1), [
    () => busy.cpuMsPerMove(moves),
    () => empty.cpuMsPerMove(moves),
  ]);
  yield ratio("The server's CPU for that move and its record", cpuMs, ' ms', TARGET);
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

async function moverOn(bench: Bench, server: Target): Promise<Mover> {
  const socket = await connect(bench, server);
  let { ticket } = await socket.call('tickets/create', { agent, title: 'To and fro' });
  const probe = await probeOf(bench, server, { follow: 'tickets' }, 'tickets.record');
  const update = async (): Promise<void> => {
    const status = ticket.status === 'todo' ? 'review' : 'todo';
    ({ ticket } = await socket.call('tickets/update', { agent, ticket: ticket.id, status }));
  };
  const move = async (): Promise<number> => {
    let callMs = Number.NaN;
    await probe(async () => (callMs = await timeMs(update)));
    return callMs;
  };
  const cpuMsPerMove = async (moves: number): Promise<number> => {
    const before = await readMetrics(server);
    await repeat(moves, 1, move);
    return (workBetween(before, await readMetrics(server)).cpuSeconds * 1000) / moves;
  };
  return { move, cpuMsPerMove };
}
