import type { Command } from 'commander';
import type { BoardcastClient } from '../client/index.js';
import {
  clientFor,
  type ConnectionOptions,
  whileConnected,
  withConnectionOptions,
} from './connection.js';
import { wholeNumber } from './flags.js';
import { printJson } from './output.js';

interface Query {
  consumer?: string;
  after?: number;
  kinds?: string;
  graph?: string;
}

const PAGE_EVENTS = 1_000;

/** Makes `boardcast events`, beside its subcommands, print the log. */
export function addEventsAction(events: Command): void {
  events
    .description('Print the event log as JSON Lines; or append, list, commit')
    .option('-f, --follow', 'Keep printing as events happen; from now, if no position is given')
    .option('--consumer <name>', "Start after this consumer's commit, and commit what is printed")
    .option('--after <offset>', 'Start after this offset', wholeNumber(0))
    .option('--kinds <kinds>', 'Only these kinds, such as claim.*,ticket.created')
    .option('--graph <name>', "A registered graph's log, in place of the root's")
    .option('--json', 'Print a refusal as JSON too');
  withConnectionOptions(events).action(
    async (options: ConnectionOptions & Query & { follow?: true }) => {
      const { consumer, after, kinds, graph } = options;
      const query = { consumer, after, kinds, graph };
      const client = clientFor(options);
      if (!options.follow) return printToHead(client, query);
      await whileConnected(client, async (connection, signal) => {
        for await (const transaction of connection.feed({ ...query, signal })) {
          await printJson(...transaction);
        }
      });
    },
  );
}

async function printToHead({ call }: BoardcastClient, { graph, ...query }: Query): Promise<void> {
  let position: { after?: number; epoch?: string } = {};
  let headOffset: number | undefined;
  do {
    const input = { ...query, ...position, limit: PAGE_EVENTS };
    const { epoch, events, lastOffset, lag } = await (graph === undefined
      ? call('events/list', input)
      : call('graph-events/list', { ...input, graph }));
    await printJson(...events);
    if (query.consumer !== undefined) {
      const commit = { consumer: query.consumer, epoch, offset: lastOffset };
      await (graph === undefined
        ? call('events/commit', commit)
        : call('graph-events/commit', { ...commit, graph }));
    }
    position = { after: lastOffset, epoch };
    // The head as it was at the start: a busy writer must not keep the command from ending.
    headOffset ??= lastOffset + lag;
  } while ((position.after ?? 0) < headOffset);
}
