import type { Command } from 'commander';
import type { BoardcastClient, Landing, Ticket } from '../client/index.js';
import { clockTime, counted } from '../common/wording.js';
import { shortCommit } from '../domain/landings/landing.js';
import { nameOf } from '../domain/tickets/ticket.js';
import { worktreeAt } from '../git/worktree.js';
import { callsIn } from '../hook/git-calls.js';
import { shellWord } from '../protocol/text.js';
import { type Concern, type WorkReport, workReportOf } from '../protocol/work-report.js';
import {
  allTickets,
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from './connection.js';
import { durationMs } from './flags.js';
import { print, printJson } from './output.js';
import { indented, table } from './table.js';

export interface Report extends WorkReport {
  sinceMs: number;
  /** All that is not done, the stuck among them. */
  left: Ticket[];
}

const DAY_MS = 86_400_000;

export function addReportCommand(program: Command): void {
  const command = program
    .command('report')
    .description('Show what landed and by whom, what is stuck and why, and what needs a person')
    .option('--since <time>', 'How far back to look for what landed (default: 24h)', durationMs)
    .option(...JSON_OPTION);
  withConnectionOptions(command).action(
    async (options: ConnectionOptions & { since?: number; json?: true }) => {
      const report = await reportOf(clientFor(options), Date.now() - (options.since ?? DAY_MS));
      await (options.json ? printJson(report) : print(reportLines(report)));
    },
  );
}

export async function reportOf(client: BoardcastClient, sinceMs: number): Promise<Report> {
  // First, since it finishes the tickets whose work was merged by hand.
  const call = callsIn(client, worktreeAt(process.cwd()));
  const { blackboard: board } = await call('blackboard/get', { brief: true });
  const tickets = new Map<string, Ticket>();
  for await (const ticket of allTickets(client)) tickets.set(ticket.id, ticket);
  const landings: Landing[] = [];
  let after: string | undefined;
  do {
    const page = await client.call('landings/list', { open: false, limit: 1_000, after });
    landings.push(...page.landings);
    after = page.next;
  } while (after !== undefined);
  const left = [...tickets.values()].filter(({ status }) => status !== 'done');
  const report = workReportOf({ board, tickets, landings, sinceMs, nowMs: Date.now() });
  return { sinceMs, ...report, left };
}

export function reportLines({ landed, markedDone, stuck, concerns, left }: Report): string[] {
  const section = (title: string, count: number, lines: string[]): string[] =>
    count > 0 ? [`${title} (${count})`, ...indented(lines), ''] : [];
  const landedRows = table(landed.toReversed(), {
    at: ({ tsMs }) => clockTime(tsMs),
    commit: ({ commit }) => shortCommit(commit),
    ticket: ({ ticket }) => ticket && nameOf(ticket),
    by: ({ agent }) => agent,
    title: ({ title }) => title,
  });
  const named = (ticket: Ticket): string => `${nameOf(ticket)}: ${ticket.title}`;
  const stuckLines = stuck.flatMap(({ ticket, reason, holdsUp }) => [
    named(ticket) + (holdsUp > 0 ? ` (holds up ${counted(holdsUp, 'ticket')})` : ''),
    ...indented([reason, ...(ticket.work?.folder ? [`Its work: ${ticket.work.folder}`] : [])]),
  ]);
  const lifting = 'To have one tried again: boardcast tickets update --ticket KEY --no-hold';
  const concernLines = concerns.flatMap((concern) => [
    `${concern.kind}: ${concern.title}`,
    ...indented([concern.detail, ...stepsFor(concern)]),
  ]);
  const counts = Object.entries({ todo: 'to do', doing: 'begun', review: 'in review' }).flatMap(
    ([status, words]) => {
      const count = left.filter((it) => it.status === status && it.hold === undefined).length;
      return count > 0 ? `${count} ${words}` : [];
    },
  );
  if (stuck.length > 0) counts.push(`${stuck.length} on hold`);
  return [
    ...(landed.length > 0 ? section('Landed', landed.length, landedRows) : ['Nothing landed.', '']),
    ...section('Marked done, with nothing seen on main', markedDone.length, markedDone.map(named)),
    ...section('Stuck', stuck.length, [...stuckLines, lifting]),
    ...section('Needs a person', concerns.length, concernLines),
    counts.length > 0 ? `Left: ${counts.join(', ')}.` : 'No ticket is left.',
  ];
}

function stepsFor({ kind, row }: Concern): string[] {
  const id = shellWord(row.id);
  if (kind === 'question') return [`boardcast messages send --reply-to ${id} --text ANSWER`];
  if (kind === 'review') return [`boardcast reviews answer --review ${id} --verdict approve`];
  if (kind !== 'paused') return [];
  return [...(row.files ?? []), ...(row.output?.trimEnd().split('\n').slice(-5) ?? [])];
}
