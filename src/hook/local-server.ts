import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/log.js';
import { textOf } from '../git/worktree.js';
import type { CodingClient } from '../install/clients/client.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { bareHost, isLoopback } from '../protocol/routes.js';
import type { HookContext } from './context.js';
import { defaultDataFolder } from './identity.js';
import { MAIN_FILE } from './launcher.js';

/** Somebody who restarts their own server gets this long, before one of ours takes its port. */
const RESTART_GRACE_MS = 10_000;
const BETWEEN_STARTS_MS = 3_000;
const SERVER_START_MS = 10_000;
/** In the middle of a session the server may only be restarting. */
const HOOKS_GRACE_MS = 1_500;
const RETRY_MS = 100;

/** Starts the server when none runs. Sessions may race: the data folder's lock lets one win. */
export class LocalServer {
  readonly #url: URL;
  readonly #data: string | undefined;
  readonly #log: (line: string) => void;
  #isAnothers = false;
  #hasChild = false;
  #startedAtMs: number | undefined;

  constructor(url: string, data: string | undefined, log: (line: string) => void) {
    this.#log = log;
    this.#url = new URL(url);
    const { protocol, hostname, pathname } = this.#url;
    const isLocal = protocol === 'http:' && isLoopback(hostname) && pathname === '/';
    this.#data = isLocal && data !== undefined ? resolve(data) : undefined;
  }

  answered(): void {
    this.#isAnothers = this.#startedAtMs === undefined;
  }

  get canStart(): boolean {
    return this.#data !== undefined;
  }

  missed(forMs: number): void {
    if (!this.#isAnothers || forMs >= RESTART_GRACE_MS) this.start();
  }

  /** Does nothing while the last one that it started may still be coming up. */
  start(): void {
    if (this.#data === undefined || this.#hasChild) return;
    if (performance.now() - (this.#startedAtMs ?? -Infinity) < BETWEEN_STARTS_MS) return;
    this.#startedAtMs = performance.now();
    try {
      this.#spawn(this.#data);
    } catch (error) {
      this.#log(`boardcast: cannot start a server: ${messageOf(error)}`);
    }
  }

  #spawn(data: string): void {
    mkdirSync(data, { recursive: true, mode: 0o700 });
    const logFile = join(data, 'server.log');
    const log = openSync(logFile, 'a');
    const host = bareHost(this.#url.hostname);
    const words = ['serve', '--host', host, '--port', this.#url.port || '80', '--data', data];
    // In a session and a folder of its own, so that it outlives this agent and its worktree.
    const child = spawn(process.execPath, [MAIN_FILE, ...words], {
      cwd: data,
      detached: true,
      stdio: ['ignore', log, log],
      windowsHide: true,
    });
    closeSync(log);
    this.#hasChild = true;
    for (const end of ['error', 'exit']) child.once(end, () => (this.#hasChild = false));
    child.unref();
    this.#log(`boardcast: starting a server, process ${child.pid}; its log is ${logFile}`);
  }
}

/** Starts the local server if a session has found none, and says whether one answers now. */
export async function startServerFor(context: HookContext, error: unknown): Promise<boolean> {
  const { phase, session } = context.event;
  const isWanted = phase === 'start' || (session !== undefined && phase !== 'end');
  if (!isWanted || !isAbsent(error)) return false;
  const board = context.board();
  const server = new LocalServer(board.url, await dataFolderOf(context), ignore);
  const startMs = performance.now();
  while (server.canStart && performance.now() - startMs < SERVER_START_MS) {
    if (phase === 'start' || performance.now() - startMs > HOOKS_GRACE_MS) server.start();
    await sleep(RETRY_MS);
    const fault = await board.call('claims/list', { limit: 1 }).catch((each: unknown) => each);
    if (!isAbsent(fault)) return true;
  }
  return false;
}

function isAbsent(error: unknown): boolean {
  const details = error instanceof BoardcastError ? error.details : undefined;
  return Boolean(details?.unreachable && !details.obstacle);
}

/** The hook starts the server that the client's bridge would, so `--data` and `--no-start` hold. */
async function dataFolderOf(context: HookContext): Promise<string | undefined> {
  const [client, home] = [context.client as CodingClient, context.home];
  const { serverFlagsIn } = await import('../install/init/wiring.js');
  const flags = serverFlagsIn(client, (home && textOf(join(home.root, client.server.file))) ?? '');
  if (!flags || flags.includes('--no-start')) return undefined;
  const words = flags.flatMap((flag) => flag.split(/(?<=^--data)=/));
  return words.includes('--data') ? words[words.indexOf('--data') + 1] : defaultDataFolder();
}
