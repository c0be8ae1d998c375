import { readdirSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { requestHttp } from '#transport';
import { causeOf, refusalFromHttp } from '../client/refusal.js';
import { asOwner } from '../common/secrets.js';
import { addressIn, addressStamp, isFolderLocked, lockFileOf } from '../store/folder.js';
import { BoardcastError } from '../protocol/errors.js';
import { dataOption } from './flags.js';
import { print } from './output.js';

const REQUEST_TIMEOUT_MS = 3_000;
const TIMEOUT_MS = 15_000;
const POLL_MS = 25;

export function addStopCommand(program: Command): void {
  program
    .command('stop')
    .description('Stop the server of a data folder cleanly, and wait for it')
    .addOption(dataOption())
    .action(stop);
}

async function stop({ data }: { data: string }): Promise<void> {
  const folder = resolve(data);
  const isFree = (): boolean => !isFolderLocked(folder);
  await until(
    () => isFree() || addressIn(folder) !== undefined,
    `${folder} is held by a server that is still starting, or by a command such as \`restore\``,
  );
  const [url, stamp] = [addressIn(folder), addressStamp(folder)];
  if (isFree() || url === undefined) return print([`No server is running on ${folder}.`]);

  // An agent may start the next server at once, so the lock alone can't tell that this one has gone.
  const isGone = (): boolean => isFree() || addressStamp(folder) !== stamp;
  await ask(url, folder).catch((error: unknown) => isGone() || signal(folder, causeOf(error)));
  await until(isGone, `the server at ${url} was told to stop, and still runs`);
  await print([`Stopped the server at ${url}.`]);
}

function ask(url: string, folder: string): Promise<void> {
  return asOwner(folder, async (proof) => {
    const { status, body } = await requestHttp(`${url}/stop`, {
      method: 'POST',
      headers: {},
      body: JSON.stringify({ proof }),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    if (status !== 200) throw new Error(refusalFromHttp(url, status, body).message);
  });
}

/** For a server that doesn't answer. */
function signal(folder: string, whyNotAsked: string): void {
  const holder = holderOf(lockFileOf(folder));
  if (holder?.words.includes('serve')) return void process.kill(holder.pid, 'SIGTERM');
  const remedy = holder
    ? `It is part of another program, process ${holder.pid}, which was left running`
    : `End it with SIGTERM: it is the process that has ${lockFileOf(folder)} open`;
  const message = `the server could not be asked to stop (${whyNotAsked}). ${remedy}`;
  throw new BoardcastError('unavailable', message);
}

async function until(isMet: () => boolean, otherwise: string): Promise<void> {
  for (const deadlineMs = performance.now() + TIMEOUT_MS; !isMet(); await sleep(POLL_MS)) {
    if (performance.now() > deadlineMs) throw new BoardcastError('unavailable', otherwise);
  }
}

interface LockHolder {
  pid: number;
  /** Its command line. */
  words: string[];
}

/** Who has locked a file, as Linux's /proc tells. Unlike a pid in a file, that can't be stale. */
function holderOf(file: string): LockHolder | undefined {
  const path = realpathSync(file);
  const pid = ifVisible(() => readdirSync('/proc'))
    ?.filter((name) => /^\d+$/.test(name))
    .find((each) => holds(each, path));
  const line = pid && ifVisible(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'));
  return line ? { pid: Number(pid), words: line.split('\0') } : undefined;
}

function holds(pid: string, path: string): boolean {
  const isTheLock = (descriptor: string): boolean =>
    readlinkSync(`/proc/${pid}/fd/${descriptor}`) === path &&
    /^lock:.* WRITE /m.test(readFileSync(`/proc/${pid}/fdinfo/${descriptor}`, 'utf8'));
  const descriptors = ifVisible(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return descriptors.some((descriptor) => ifVisible(() => isTheLock(descriptor)));
}

/** Processes and their files come and go, and those of other users are hidden. */
function ifVisible<Seen>(look: () => Seen): Seen | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
