// The commands that save, restore and check a store.
import { createWriteStream, existsSync, renameSync, rmSync, statSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { dirname, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import { headersOf } from '../client/http.js';
import { causeOf, refusalFromHttp, unreachable } from '../client/refusal.js';
import { counted } from '../common/wording.js';
import { CARRIED_TOKENS } from '../domain/tokens/restore.js';
import { readBackup } from '../store/dump.js';
import { clearScratch, explained, hasStore, syncFolder } from '../store/folder.js';
import { inspect } from '../store/inspection.js';
import type { Restored } from '../store/backup.js';
import type { Findings } from '../store/verify.js';
import { BoardcastError } from '../protocol/errors.js';
import { DEFAULT_PORT } from '../protocol/routes.js';
import { type ConnectionOptions, JSON_OPTION, targetFor } from './connection.js';
import { EXIT } from './exit-codes.js';
import { dataOption } from './flags.js';
import { print, printJson } from './output.js';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

interface BackupFlags extends ConnectionOptions {
  data?: string;
  force?: true;
}

export function addBackupCommand(program: Command): void {
  program
    .command('backup')
    .description('Save the whole store in one file, from a running server or from its folder')
    .argument('<file>', 'Where to save it, such as board.jsonl.gz')
    .option('--url <url>', `The server (BOARDCAST_URL, else http://127.0.0.1:${DEFAULT_PORT})`)
    .option('--token <token>', 'An admin token; better given in BOARDCAST_TOKEN')
    .addOption(
      new Option('--data <folder>', 'Read this data folder, and ask no server').conflicts('url'),
    )
    .option('--force', 'Replace the file if it exists')
    .action(backUp);
}

async function backUp(file: string, flags: BackupFlags): Promise<void> {
  checkDestination(file, flags);
  // The name is given only to a backup that has been read back whole.
  const partial = `${resolve(file)}.${process.pid}.partial`;
  let records = 0;
  const save = async (signal: AbortSignal): Promise<void> => {
    await (flags.data === undefined ? download(flags, partial) : dump(flags.data, partial, signal));
    for await (const writes of readBackup(partial)) records += writes.length;
    renameSync(partial, file);
    syncFolder(dirname(partial));
  };
  const tidy = (): void => rmSync(partial, { force: true });
  await tidiedOnSignal(tidy, save)
    .catch((error: unknown) => {
      throw explained(error, dirname(partial));
    })
    .finally(tidy);
  await print([`Saved ${counted(records, 'record')} in ${file} (${statSync(file).size} bytes).`]);
}

/** A signal ends the process without running any `finally`. It still does, once all is tidy. */
async function tidiedOnSignal<Result>(
  tidy: () => void,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const interruption = new AbortController();
  const end = (name: NodeJS.Signals): void => {
    interruption.abort();
    tidy();
    process.kill(process.pid, name);
  };
  for (const name of ENDING_SIGNALS) process.once(name, end);
  try {
    return await work(interruption.signal);
  } finally {
    for (const name of ENDING_SIGNALS) process.off(name, end);
  }
}

function checkDestination(file: string, { force }: BackupFlags): void {
  const found = statSync(file, { throwIfNoEntry: false });
  if (found && !found.isFile()) {
    throw new BoardcastError('invalid', `${file} is not a file; name one, such as board.jsonl.gz`);
  }
  if (found && !force) {
    throw new BoardcastError('version_conflict', `${file} exists; --force replaces it`);
  }
  if (!existsSync(dirname(file))) {
    throw new BoardcastError('not_found', `there is no folder ${dirname(file)}`);
  }
}

async function dump(data: string, backupFile: string, signal: AbortSignal): Promise<void> {
  const folder = existingStore(data);
  const { damage } = await inspect({ folder, extent: 'whole', backupFile }, signal);
  if (damage[0]) throw new Error(`the store in ${data} is damaged: ${damage[0]}`);
}

async function download(flags: BackupFlags, file: string): Promise<void> {
  const { url, token } = targetFor(flags);
  const headers = headersOf({ token });
  const { request } = await (url.startsWith('https:') ? import('node:https') : import('node:http'));
  const response = await new Promise<IncomingMessage>((answered, failed) => {
    request(`${url}/backup`, { method: 'POST', headers, agent: false }, answered)
      .on('error', (error) => {
        const cause = `${causeOf(error)}; to back up a stopped server, give --data`;
        failed(unreachable(url, cause));
      })
      .end();
  });
  const { statusCode = 0 } = response;
  if (statusCode !== 200) throw refusalFromHttp(url, statusCode, await text(response));
  await pipeline(response, createWriteStream(file, { flags: 'wx', mode: 0o600, flush: true }));
}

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
  const { restore } = await import('../store/backup.js');
  const folder = resolve(flags.data);
  const restored = await tidiedOnSignal(
    () => clearScratch(folder),
    () => restore(file, folder, flags.replace === true, CARRIED_TOKENS),
  );
  const { records, aside } = restored;
  await print([
    `Restored ${summaryOf(records)} into ${flags.data}. The feed has a new epoch.`,
    ...(aside ? [`The store that was there is now in ${aside}.`] : []),
    tokensAfter(restored),
  ]);
}

function tokensAfter({ records, aside, isCarriedLost }: Restored): string {
  if (!records.tokens) return 'There is no token, so the server will serve only this machine.';
  if (!aside) return 'Its tokens are those of the backup: revoke again any that was revoked since.';
  return isCarriedLost
    ? "The replaced store can't say which tokens were revoked, so all are: make new ones with `boardcast token create`."
    : 'The tokens of the replaced store are kept, and the revoked ones stay revoked.';
}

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

export function existingStore(folder: string): string {
  if (hasStore(folder)) return resolve(folder);
  throw new BoardcastError('not_found', `there is no store in ${folder}`);
}

function summaryOf(records: Findings['records']): string {
  const all = Object.values(records).reduce((sum, count) => sum + count, 0);
  const events = (records.events ?? 0) + (records.graph_events ?? 0);
  return `${counted(all, 'record')} (${counted(events, 'event')})`;
}
