import type { Command } from 'commander';
import { describeServer, serverVersion, versionMismatch } from '../hook/local-server.js';
import type { BoardcastClient, Ticket } from '../client/index.js';
import { ignore } from '../common/log.js';
import { worktreeAt } from '../git/worktree.js';
import { isBoardOf, recordWork } from '../hook/work.js';
import { clip, someOf } from '../protocol/text.js';
import { nameOf } from '../domain/tickets/ticket.js';
import {
  allTickets,
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  projectNames,
  withConnectionOptions,
} from './connection.js';
import { print, printJson } from './output.js';
import { indented, table } from './table.js';
import { blackboardLines } from './views.js';

const HOLDS_SHOWN = 10;

interface TicketSummary {
  tickets?: Record<Ticket['status'], number>;
  onHold?: Pick<Ticket, 'id' | 'key' | 'title' | 'hold'>[];
}

export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .description('Show who is here, who holds what, and what waits for whom')
    .option(...JSON_OPTION);
  withConnectionOptions(command).action(async (options: ConnectionOptions & { json?: true }) => {
    const client = clientFor(options);
    const worktree = worktreeAt(process.cwd());
    if (worktree && isBoardOf(client, worktree)) await recordWork(client, worktree).catch(ignore);
    const [answer, { tickets, onHold }, version] = await Promise.all([
      client.call('blackboard/get', {}),
      // The board says for itself when the journal can't be read, and is still worth showing.
      summaryOfTickets(client).catch((): TicketSummary => ({})),
      serverVersion(client.url),
    ]);
    if (options.json) return printJson({ ...answer, tickets, onHold, version });

    const lines = blackboardLines(answer.blackboard);
    if (tickets && Object.values(tickets).some(Boolean)) {
      const counts = Object.entries(tickets).map(([status, count]) => `${count} ${status}`);
      lines.push('', `Tickets: ${counts.join(', ')}`);
    }
    if (onHold?.length) lines.push('', ...holdLines(onHold));
    const others = (await projectNames(client)).filter((name) => name !== client.project);
    if (others.length > 0) lines.push('', `Other projects (--project NAME): ${someOf(others, 8)}`);
    lines.push('', `${describeServer(client.url, version)}.`);
    const mismatch = versionMismatch(version);
    if (mismatch) lines.push(mismatch);
    await print(lines);
  });
}

async function summaryOfTickets(client: BoardcastClient): Promise<TicketSummary> {
  const tickets = { todo: 0, doing: 0, review: 0, done: 0 };
  const onHold: TicketSummary['onHold'] = [];
  for await (const { id, key, title, status, hold } of allTickets(client)) {
    tickets[status] += 1;
    if (hold !== undefined) onHold.push({ id, key, title, hold });
  }
  return { tickets, onHold };
}

function holdLines(onHold: NonNullable<TicketSummary['onHold']>): string[] {
  const rows = table(onHold.slice(0, HOLDS_SHOWN), {
    ticket: nameOf,
    title: ({ title }) => clip(title, 40),
    reason: ({ hold }) => hold,
  });
  const more = onHold.length > HOLDS_SHOWN ? ['`boardcast tickets list` has the others.'] : [];
  return [`On hold (${onHold.length})`, ...indented([...rows, ...more])];
}
