import { relative, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import type { CheckedEntry, ColumnMapping } from '../backlog/entry.js';
import type { BoardTicket } from '../backlog/plan.js';
import type { StatusMapping } from '../backlog/read.js';
import { type BoardcastClient, BoardcastError, type Output } from '../client/index.js';
import { counted } from '../common/wording.js';
import { labelsOf, STATUSES } from '../domain/tickets/ticket.js';
import { worktreeAt } from '../git/worktree.js';
import { someOf } from '../protocol/text.js';
import {
  allTickets,
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from './connection.js';
import { note, print, printJson } from './output.js';
import { table } from './table.js';
import { nameOfFile, readTextFile } from './text-file.js';

interface Flags extends ConnectionOptions {
  dryRun?: true;
  force?: true;
  status?: StatusMapping[];
  column?: ColumnMapping[];
  encoding?: string;
  prefix?: string;
  retitle?: true;
  json?: true;
}

const COLUMN_FIELDS = [
  'title',
  'key',
  'body',
  'status',
  'completed',
  'hold',
  'priority',
  'labels',
  'paths',
  'dependsOn',
  'blocks',
  'parent',
  'fields',
] as const;
const PREVIEW_ROWS = 20;
/** Enough to outlast a restart of the server, once an import is under way. */
const RETRIES = 4;

export function addImportCommand(tickets: Command): void {
  const command = tickets
    .command('import')
    .description('Create or update tickets from a file, after checking all of it.')
    .argument(
      '<file>',
      'A Markdown checklist, CSV, or JSON of tickets, `gh` issues, Beads or task-master; - for standard input',
    )
    .option('--dry-run', 'Check the file and show what it would make, but change nothing')
    .option(
      '--status <name=column>',
      "What a tracker's own status means, as in 'UAT=review' or 'Ideas=hold'",
      mappingTo([...STATUSES, 'hold']),
    )
    .option(
      '--column <heading=field>',
      `What a column holds, as in 'What=title': ${COLUMN_FIELDS.join(', ')}`,
      mappingTo(COLUMN_FIELDS),
    )
    .option('--encoding <name>', "The file's, such as windows-1250, where the guess is wrong")
    .option('--prefix <text>', "Put it before every key, to keep two backlogs' ids apart")
    .option('--retitle', 'Update tickets even though most of their titles differ')
    .option('--force', "End others' claims, with a token held to names")
    .option(...JSON_OPTION);
  withConnectionOptions(command, { agent: true }).action(importFile);
}

/** Collects the pairs of a flag that may be repeated. */
function mappingTo<Value extends string>(
  values: readonly Value[],
): (text: string, earlier?: [string, Value][]) => [string, Value][] {
  return (text, earlier = []) => {
    const [, name, given] = /^(.+)=(.+)$/.exec(text) ?? [];
    const value = values.find((each) => each.toLowerCase() === given?.trim().toLowerCase());
    if (name && value) return [...earlier, [name, value]];
    throw new InvalidArgumentError(`Give a name, =, and one of ${values.join(', ')}.`);
  };
}

/** As an agent in another worktree finds the file, if it can. */
function nameInRepository(file: string): string | undefined {
  const root = file === '-' ? undefined : worktreeAt(process.cwd())?.root;
  const name = root && relative(root, resolve(file));
  return name?.startsWith('..') ? undefined : name;
}

async function importFile(file: string, flags: Flags): Promise<void> {
  const client = clientFor(flags);
  const { text, encoding, isGuess } = await readTextFile(file, flags.encoding);
  if (isGuess) note(`The file seems to be in ${encoding}. If not, give --encoding NAME.`);
  // Loaded late, so that the other operations don't load the parsers.
  const { readBacklog } = await import('../backlog/read.js');
  const { planImport } = await import('../backlog/plan.js');
  const progress = { imported: 0, created: 0, updated: 0 };
  try {
    const backlog = readBacklog(text, { ...flags, file: nameInRepository(file) });
    const { format, entries } = backlog;
    note(`Read ${counted(entries.length, 'ticket')} as ${format}.`, ...backlog.warnings);

    const plan = planImport(backlog, await boardTickets(client), flags);
    note(...plan.warnings);
    const about = { format, warnings: [...backlog.warnings, ...plan.warnings] };

    if (flags.dryRun) {
      const counts = { created: plan.created, updated: entries.length - plan.created };
      const tickets = inFileOrder(plan.batches.flat()).map(({ ticket }) => ticket);
      if (flags.json) return await printJson({ ...counts, ...about, dryRun: true, tickets });
      const outcome = `Would create ${counted(counts.created, 'ticket')}, and update ${counts.updated}`;
      return await print([
        ...previewOf(tickets),
        `${outcome}, from ${format}. Nothing was changed.`,
      ]);
    }
    if (plan.batches.length > 1) note('This takes several transactions. If it stops, repeat it.');
    for (const batch of plan.batches) await send(client, batch, progress, flags.force);
    const { created, updated } = progress;
    if (flags.json) return await printJson({ created, updated, ...about });
    await print([`Created ${counted(created, 'ticket')}, updated ${updated}.`]);
  } catch (error) {
    if (!(error instanceof BoardcastError)) throw error;
    if (error.code === 'unavailable' && progress.imported === 0) throw error;
    const outcome =
      progress.imported === 0
        ? 'Nothing was imported.'
        : `It stopped after ${counted(progress.imported, 'ticket')}; repeat the import to finish it.`;
    const message = `${nameOfFile(file)}: ${error.message}. ${outcome}`;
    throw new BoardcastError(error.code, message, error.details);
  }
}

async function boardTickets(client: BoardcastClient): Promise<BoardTicket[]> {
  const tickets: BoardTicket[] = [];
  for await (const { id, key, title, dependsOn } of allTickets(client))
    tickets.push({ id, key, title, dependsOn });
  return tickets;
}

/** Only the server knows a transaction's size, since an update's event holds the whole ticket. */
async function send(
  client: BoardcastClient,
  batch: CheckedEntry[],
  progress: Output<'tickets/import'> & { imported: number },
  force: true | undefined,
): Promise<void> {
  const entries = inFileOrder(batch);
  try {
    const input = { tickets: entries.map(({ ticket }) => ticket), force };
    const retries = progress.imported > 0 ? RETRIES : 0;
    const { created, updated } = await client.call('tickets/import', input, { retries });
    progress.imported += batch.length;
    progress.created += created;
    progress.updated += updated;
  } catch (error) {
    const refusal = (await import('../backlog/plan.js')).located(error, entries);
    if (refusal.code !== 'too_large') throw refusal;
    if (batch.length < 2) {
      throw new BoardcastError(refusal.code, `${batch[0]?.location}: ${refusal.message}`);
    }
    const half = Math.ceil(batch.length / 2);
    await send(client, batch.slice(0, half), progress, force);
    await send(client, batch.slice(half), progress, force);
  }
}

/** Among equal priorities, tickets are taken in the order that they were made. */
function inFileOrder(entries: CheckedEntry[]): CheckedEntry[] {
  return entries.toSorted((left, right) => left.index - right.index);
}

function previewOf(tickets: CheckedEntry['ticket'][]): string[] {
  const lines = table(tickets.slice(0, PREVIEW_ROWS), {
    key: ({ key }) => key,
    status: ({ status }) => status ?? 'todo',
    priority: ({ priority }) => priority,
    labels: (ticket) => someOf(labelsOf(ticket)),
    paths: ({ paths = [] }) => someOf(paths),
    after: ({ dependsOn = [] }) => someOf(dependsOn, 5),
    'on hold': ({ hold }) => hold ?? undefined,
    title: ({ title }) => title,
  });
  const more = tickets.length - PREVIEW_ROWS;
  return more > 0 ? [...lines, `… and ${more} more; --json shows all`] : lines;
}
