import { resolve } from 'node:path';
import type { Command } from 'commander';
import { dataOption } from '../data-folder.js';
import { print } from '../output.js';
import { summaryOf } from './summary.js';

export function addRestoreCommand(program: Command): void {
  program
    .command('restore')
    .description('Make a store from a backup, with a new epoch. Its server must be stopped')
    .argument('<file>', 'The backup')
    .addOption(dataOption())
    .option('--replace', 'Move the store that is there into a subfolder, where it is kept')
    .action(restoreFrom);
}

async function restoreFrom(file: string, flags: { data: string; replace?: true }): Promise<void> {
  const { restore } = await import('../../journal/store/restore.js');
  const { records, aside } = await restore(file, resolve(flags.data), flags.replace === true);
  await print([
    `Restored ${summaryOf(records)} into ${flags.data}. The feed has a new epoch.`,
    ...(aside ? [`The store that was there is now in ${aside}.`] : []),
    records.tokens
      ? 'Its tokens are those of the backup: revoke again any that was revoked since.'
      : 'The backup holds no token, so the server will ask for none.',
  ]);
}
