import type { Command } from 'commander';
import { describeServer, serverVersion, versionMismatch } from '../hook/server-version.js';
import type { BoardcastClient, Ticket } from '../client/index.js';
import { inFull } from '../paths/places.js';
import { briefly } from '../protocol/blackboard.js';
import type { Output } from '../protocol/operations/index.js';
import { someOf } from '../protocol/text.js';
import {
  allTickets,
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  projectNames,
  withConnectionOptions,
} from './connection.js';
import { print, printJson } from './output.js';
import { blackboardLines } from './views.js';

export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .description('Show who is here, who holds what, and what waits for whom')
    .option(...JSON_OPTION);
  withConnectionOptions(command).action(async (options: ConnectionOptions & { json?: true }) => {
    const client = clientFor(options);
    const [answer, tickets, version] = await Promise.all([
      readBoard(client),
      // The board says for itself when the journal can't be read, and is still worth showing.
      countTickets(client).catch(() => undefined),
      serverVersion(client.url),
    ]);
    if (options.json) return printJson({ ...answer, tickets, version });

    const lines = blackboardLines(answer.blackboard);
    if (tickets && Object.values(tickets).some(Boolean)) {
      const counts = Object.entries(tickets).map(([status, count]) => `${count} ${status}`);
      lines.push('', `Tickets: ${counts.join(', ')}`);
    }
    const others = (await projectNames(client)).filter((name) => name !== client.project);
    if (others.length > 0) lines.push('', `Other projects (--project NAME): ${someOf(others, 8)}`);
    lines.push('', `${describeServer(client.url, version)}.`);
    const mismatch = versionMismatch(version);
    if (mismatch) lines.push(mismatch);
    await print(lines);
  });
}

/** The places in the queue are worked out here, to spare the server. */
async function readBoard(client: BoardcastClient): Promise<Output<'blackboard/get'>> {
  const answer = await briefly((form) => client.call('blackboard/get', form));
  return { ...answer, blackboard: inFull(answer.blackboard) };
}

async function countTickets(client: BoardcastClient): Promise<Record<Ticket['status'], number>> {
  const counts = { todo: 0, doing: 0, review: 0, done: 0 };
  for await (const { status } of allTickets(client)) counts[status] += 1;
  return counts;
}
