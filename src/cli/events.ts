import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fstatSync } from 'node:fs';
import type { Command } from 'commander';
import type { BoardcastClient } from '../client/index.js';
import { getOrCreate } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { invalid } from '../protocol/errors.js';
import type { Output } from '../protocol/operations/index.js';
import type { FeedEvent } from '../protocol/rows.js';
import {
  clientFor,
  type ConnectionOptions,
  whileConnected,
  withConnectionOptions,
} from './connection.js';
import { wholeNumber } from './flags.js';
import { note, printJson } from './output.js';

interface Query {
  consumer?: string;
  after?: number;
  epoch?: string;
  kinds?: string;
  graph?: string;
}

interface Options extends ConnectionOptions, Query {
  follow?: true;
  commit?: true;
  exec?: string;
}

const PAGE_EVENTS = 1_000;

/** Makes `boardcast events`, beside its subcommands, print the log. */
export function addEventsAction(events: Command): void {
  events
    .description('Print the event log as JSON Lines; or append, list, commit')
    .option('-f, --follow', 'Keep printing as events happen; from now, if no position is given')
    .option(
      '--consumer <name>',
      "Start after this consumer's commit, and commit what reaches a terminal, a file or --exec",
    )
    .option(
      '--exec <command>',
      'Run this shell command with each transaction as its input; stop, uncommitted, if it fails',
    )
    .option('--commit', 'Commit what is written into a pipe too, whether or not it is read')
    .option('--after <offset>', 'Start after this offset', wholeNumber(0))
    .option('--kinds <kinds>', 'Only these kinds, such as claim.*,ticket.created')
    .option('--graph <name>', "A registered graph's log, in place of the root's")
    .option('--json', 'Print a refusal as JSON too');
  withConnectionOptions(events).action(readEvents);
}

async function readEvents(options: Options): Promise<void> {
  const { consumer, after, kinds, graph, exec, commit } = options;
  if (commit && consumer === undefined) throw invalid('--commit', 'needs --consumer');
  const client = clientFor(options);
  let query: Query = { consumer, after, kinds, graph };
  // Nothing tells a writer whether the lines in a pipe were ever read.
  if (consumer !== undefined && exec === undefined && !commit && isPiped()) {
    note('boardcast: into a pipe nothing is committed; use --exec COMMAND, or --commit');
    query = { kinds, graph, ...(await startOf(client, { consumer, after, graph })) };
  }

  const handle = (events: FeedEvent[]): Promise<void> =>
    exec === undefined ? printJson(...events) : runWith(exec, events);
  if (options.follow) {
    return whileConnected(client, async (connection, signal) => {
      for await (const transaction of connection.feed({ ...query, signal })) {
        await handle(transaction);
      }
    });
  }
  for await (const { epoch, events, lastOffset } of pagesToHead(client, query)) {
    const parts = exec === undefined ? [events] : transactionsOf(events);
    for (const part of parts) {
      await handle(part);
      if (part !== parts.at(-1)) await commitAt(client, query, epoch, part.at(-1)?.offset ?? 0);
    }
    await commitAt(client, query, epoch, lastOffset);
  }
}

function isPiped(): boolean {
  const output = fstatSync(process.stdout.fd);
  return output.isFIFO() || output.isSocket();
}

/** Where a consumer would start, for a reader that must not move it. */
async function startOf(client: BoardcastClient, query: Query): Promise<Query> {
  const { epoch, events, lastOffset } = await pageOf(client, query, 1);
  return { epoch, after: events[0] ? events[0].offset - 1 : lastOffset };
}

async function* pagesToHead(
  client: BoardcastClient,
  query: Query,
): AsyncGenerator<Output<'events/list'>> {
  let page = await pageOf(client, query, PAGE_EVENTS);
  // The head as it was at the start: a busy writer must not keep the command from ending.
  const headOffset = page.lastOffset + page.lag;
  yield page;
  while (page.lastOffset < headOffset) {
    page = await pageOf(
      client,
      { ...query, after: page.lastOffset, epoch: page.epoch },
      PAGE_EVENTS,
    );
    yield page;
  }
}

function pageOf(
  { call }: BoardcastClient,
  { graph, ...query }: Query,
  limit: number,
): Promise<Output<'events/list'>> {
  return graph === undefined
    ? call('events/list', { ...query, limit })
    : call('graph-events/list', { ...query, limit, graph });
}

async function commitAt(
  { call }: BoardcastClient,
  { consumer, graph }: Query,
  epoch: string,
  offset: number,
): Promise<void> {
  if (consumer === undefined) return;
  await (graph === undefined
    ? call('events/commit', { consumer, epoch, offset })
    : call('graph-events/commit', { consumer, epoch, offset, graph }));
}

function transactionsOf(events: FeedEvent[]): FeedEvent[][] {
  const transactions = new Map<FeedEvent['tx'], FeedEvent[]>();
  for (const event of events) getOrCreate(transactions, event.tx, () => []).push(event);
  return [...transactions.values()];
}

async function runWith(command: string, events: FeedEvent[]): Promise<void> {
  const child = spawn(command, { shell: true, stdio: ['pipe', 'inherit', 'inherit'] });
  // A command need not read its input.
  child.stdin.on('error', ignore).end(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
  const [code, signal] = (await once(child, 'exit')) as [number | null, string | null];
  if (code === 0) return;
  const where = `the transaction at offset ${events[0]?.offset}`;
  throw new Error(`the command ended with ${signal ?? code} on ${where}, which is not committed`);
}
