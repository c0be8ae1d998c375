import type { Command } from 'commander';
import type { NatsSettings } from '../contracts/settings.js';
import { lockFolder } from '../store/folder.js';
import { invalid } from '../protocol/errors.js';
import { natsSettings } from '../server/nats-options.js';
import { dataOption } from './flags.js';
import { addNatsFlags, type NatsFlags, natsOptionsOf } from './nats-flags.js';
import { print } from './output.js';
import { existingStore } from './store.js';

export function addMoveCommand(program: Command): void {
  const command = program
    .command('move')
    .description("Put a stopped server's store on NATS, as a board that others can join")
    .addOption(dataOption());
  addNatsFlags(command).action(move);
}

async function move({ data, ...flags }: NatsFlags & { data: string }): Promise<void> {
  const options = natsOptionsOf(flags);
  if (options === undefined) throw invalid('--nats', 'is required');
  const settings = natsSettings(options, undefined);
  const unlock = lockFolder(existingStore(data));
  const hasMoved = await moveStore(data, settings).finally(unlock);
  await print([
    `The store in ${data} is ${hasMoved ? 'now' : 'already'} the board "${settings.board}" on NATS.`,
    'Start its server with the same --nats flags, and any others with empty data folders.',
  ]);
}

/** Loaded late, so that `--help` loads neither the store's library nor NATS's. */
async function moveStore(folder: string, settings: NatsSettings): Promise<boolean> {
  const { openStore } = await import('../store/open.js');
  const { Replica } = await import('../store/replica.js');
  const { moveOntoNats } = await import('../mesh/join.js');
  const store = await openStore(folder, Math.random);
  return moveOntoNats(new Replica(store.tables), settings).finally(() => store.close());
}
