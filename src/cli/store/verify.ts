import type { Command } from 'commander';
import { readBackup } from '../../journal/store/backup-file.js';
import { inspect } from '../../journal/store/inspection.js';
import type { Findings } from '../../journal/store/verify.js';
import { BoardcastError } from '../../protocol/errors.js';
import { JSON_OPTION } from '../connection.js';
import { dataOption } from '../data-folder.js';
import { EXIT } from '../exit-codes.js';
import { print, printJson } from '../output.js';
import { existingStore } from './existing-store.js';
import { summaryOf } from './summary.js';

export function addVerifyCommand(program: Command): void {
  program
    .command('verify')
    .description('Read all of a store, served or not, or of a backup, and name any damage')
    .argument('[backup]', 'A backup to check, in place of the store')
    .addOption(dataOption())
    .option(...JSON_OPTION)
    .action(verify);
}

async function verify(
  backup: string | undefined,
  flags: { data: string; json?: true },
): Promise<void> {
  const { damage, records } = await (backup === undefined
    ? inspect({ folder: existingStore(flags.data), extent: 'whole' })
    : inspectBackup(backup));
  const ok = damage.length === 0;
  if (!ok) process.exitCode = EXIT.failed;
  if (flags.json) return printJson({ ok, damage, records });
  const subject = backup === undefined ? `The store in ${flags.data}` : `The backup ${backup}`;
  await print(
    ok
      ? [`${subject} is sound: ${summaryOf(records)}.`]
      : [`${subject} is damaged:`, ...damage.map((what) => `  ${what}`)],
  );
}

async function inspectBackup(file: string): Promise<Findings> {
  const records = new Map<string, number>();
  try {
    for await (const writes of readBackup(file)) {
      for (const { table } of writes) records.set(table, (records.get(table) ?? 0) + 1);
    }
  } catch (error) {
    if (!(error instanceof BoardcastError) || error.code !== 'invalid') throw error;
    return { damage: [error.message], records: {} };
  }
  return { damage: [], records: Object.fromEntries(records) };
}
