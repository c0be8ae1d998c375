import { createWriteStream, existsSync, renameSync, rmSync, statSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { dirname, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import { headersOf } from '../../client/http.js';
import { causeOf, refusalFromHttp, unreachable } from '../../client/refusal.js';
import { counted } from '../../common/wording.js';
import { readBackup } from '../../journal/store/backup-file.js';
import { inspect } from '../../journal/store/inspection.js';
import { BoardcastError } from '../../protocol/errors.js';
import { DEFAULT_PORT } from '../../protocol/routes.js';
import { type ConnectionOptions, targetFor } from '../connection.js';
import { print } from '../output.js';
import { existingStore } from './existing-store.js';

interface Flags extends ConnectionOptions {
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

async function backUp(file: string, flags: Flags): Promise<void> {
  requireRoomFor(file, flags);
  // The name is given only to a backup that has been read back whole.
  const partial = `${resolve(file)}.${process.pid}.partial`;
  let records = 0;
  try {
    await (flags.data === undefined ? download(flags, partial) : dump(flags.data, partial));
    for await (const writes of readBackup(partial)) records += writes.length;
    renameSync(partial, file);
  } finally {
    rmSync(partial, { force: true });
  }
  await print([`Saved ${counted(records, 'record')} in ${file} (${statSync(file).size} bytes).`]);
}

function requireRoomFor(file: string, { force }: Flags): void {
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

async function dump(data: string, backupFile: string): Promise<void> {
  const { damage } = await inspect({ folder: existingStore(data), extent: 'whole', backupFile });
  if (damage[0]) throw new Error(`the store in ${data} is damaged: ${damage[0]}`);
}

async function download(flags: Flags, file: string): Promise<void> {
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
