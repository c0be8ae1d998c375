import { type Command, InvalidArgumentError } from 'commander';
import { type BoardTicket, isSelfContained, planImport } from '../backlog/plan.js';
import type { CheckedEntry, StatusMapping } from '../backlog/read.js';
import { type BoardcastClient, BoardcastError, type Output } from '../client/index.js';
import { counted } from '../common/wording.js';
import { asRefusal } from '../protocol/errors.js';
import { Status } from '../domain/tickets/schema.js';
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
  json?: true;
}

const PREVIEW_ROWS = 20;
/** Enough to outlast a restart of the server, once an import is under way. */
const RETRIES = 4;

export function addImportCommand(tickets: Command): void {
  const command = tickets
    .command('import')
    .description('Create or update tickets from a file, after checking all of it.')
    .argument(
      '<file>',
      'CSV, or JSON of tickets, `gh` issues, Beads or task-master; - for standard input',
    )
    .option('--dry-run', 'Check the file and show what it would make, but change nothing')
    .option(
      '--status <name=column>',
      "What a tracker's own status means, as in 'UAT=review'",
      addMapping,
    )
    .option('--force', "End others' claims, with a token held to names")
    .option(...JSON_OPTION);
  withConnectionOptions(command, { agent: true }).action(importFile);
}

function addMapping(text: string, earlier: StatusMapping[] = []): StatusMapping[] {
  const [, name, column] = /^(.+)=(.+)$/.exec(text) ?? [];
  const { data: status } = Status.safeParse(column);
  if (name && status) return [...earlier, [name, status]];
  throw new InvalidArgumentError(`Give NAME=COLUMN, with one of ${Status.options.join(', ')}.`);
}

async function importFile(file: string, flags: Flags): Promise<void> {
  const client = clientFor(flags);
  const { text, encoding, isGuess } = await readTextFile(file);
  // Loaded late, so that the other operations don't load the parsers.
  const { readBacklog } = await import('../backlog/read.js');
  const progress = { imported: 0, created: 0, updated: 0 };
  try {
    const backlog = readBacklog(text, flags.status);
    const { format, entries } = backlog;
    const guess = isGuess ? `, in what seems to be ${encoding}` : '';
    note(`Read ${counted(entries.length, 'ticket')} as ${format}${guess}.`, ...backlog.warnings);

    const needsBoard = flags.dryRun || !isSelfContained(backlog);
    const plan = planImport(backlog, needsBoard ? await boardTickets(client) : []);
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
  for await (const { id, key, dependsOn } of allTickets(client))
    tickets.push({ id, key, dependsOn });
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
    const { code, message, details } = asRefusal(error);
    if (code !== 'too_large' || batch.length < 2) {
      const located = message.replace(
        /^tickets\[(\d+)\](?:\.|: )?/,
        (field, index: string) => `${entries[Number(index)]?.location ?? field}: `,
      );
      const prefix = code === 'too_large' ? `${entries[0]?.location}: ` : '';
      throw new BoardcastError(code, prefix + located, details);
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
    labels: ({ fields }) => (Array.isArray(fields?.labels) ? fields.labels.join(', ') : undefined),
    after: ({ dependsOn }) => dependsOn?.join(', '),
    title: ({ title }) => title,
  });
  const more = tickets.length - PREVIEW_ROWS;
  return more > 0 ? [...lines, `… and ${more} more; --json shows all`] : lines;
}
