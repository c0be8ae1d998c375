// Starts the server when none runs, but never on another store than the one that a clone has used:
// an empty board on the real one's port would let every edit through, and keep the real one out.
import { spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { requestHttp } from '#transport';
import type { BoardcastClient } from '../client/index.js';
import { jsonOrNothing } from '../client/refusal.js';
import { ignore } from '../common/log.js';
import { MANIFEST } from '../common/package.js';
import type { Worktree } from '../git/worktree.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { isFields } from '../protocol/json.js';
import { bareHost } from '../protocol/routes.js';
import { dataFileOf } from '../store/folder.js';
import type { HookContext } from './context.js';
import { defaultDataFolder } from './identity.js';
import { mainFile } from './programs.js';
import { isRunning } from './processes.js';
import { isLocal, isServedFrom, type Stores, storesFileOf, storesIn } from './stores.js';

const BETWEEN_STARTS_MS = 3_000;
const SERVER_START_MS = 10_000;
/** In the middle of a session the server may only be restarting. */
const HOOKS_GRACE_MS = 1_500;
const HEALTH_WITHIN_MS = 5_000;
const POLL_MS = 100;

/** Sessions may race to start it: the data folder's lock lets one win. */
export class LocalServer {
  readonly #url: URL;
  readonly #isLocal: boolean;
  readonly #file: string | undefined;
  readonly #data: string | undefined;
  readonly #log: (line: string) => void;
  /** For where there is no `.git`, or none that can be written. */
  readonly #seen: Stores = {};
  #pid: number | undefined;
  #startedAtMs: number | undefined;

  /** `data` is for a clone that has used no store yet. Without it, nothing is ever started. */
  constructor(
    url: string,
    worktree: Worktree | undefined,
    data?: string,
    log: (line: string) => void = ignore,
  ) {
    this.#url = new URL(url);
    this.#isLocal = isLocal(this.#url);
    this.#file = worktree && storesFileOf(worktree);
    this.#data = data && resolve(data);
    this.#log = log;
  }

  get isNew(): boolean {
    return this.#isLocal && this.#stores()[this.#port] === undefined;
  }

  /** The data folder of the server that runs now, if that is one of this user's. */
  get folder(): string | undefined {
    const known = [this.#stores()[this.#port], this.#data, resolve(defaultDataFolder())];
    return known.find((each): each is string => !!each && isServedFrom(each, this.#url));
  }

  get canStart(): boolean {
    return this.#isLocal && this.#data !== undefined && this.obstacle === undefined;
  }

  /** Why the store that this clone has used can't be started. */
  get obstacle(): string | undefined {
    const used = this.#stores()[this.#port];
    if (!this.#isLocal || used === undefined || (used && existsSync(dataFileOf(used)))) return;
    const why = used ? `its store in ${used} is gone` : 'it has a data folder of its own';
    return `The server that this clone used is not started for it, since ${why}. The user must run \`boardcast serve\`, with its --data.`;
  }

  /** Notes which store the server has, if it answers. Returns its version. */
  async noteStore(): Promise<string | undefined> {
    const version = await serverVersion(this.#url.href.replace(/\/$/, ''));
    if (!this.#isLocal || version === undefined) return version;
    const stores = this.#stores();
    const folder = this.folder ?? null;
    this.#seen[this.#port] = folder;
    if (!this.#file || stores[this.#port] === folder) return version;
    try {
      const next = `${this.#file}.${process.pid}`;
      writeFileSync(next, JSON.stringify({ ...stores, ...this.#seen }));
      renameSync(next, this.#file);
    } catch {
      // A sandbox may keep `.git` read-only. The first command outside it makes the note.
    }
    return version;
  }

  /** Resolves once the board answers. If nothing is there, it starts a server when `graceMs` are up. */
  async reach(board: BoardcastClient, graceMs: number, signal?: AbortSignal): Promise<void> {
    const startMs = performance.now();
    const isMissing = (error: unknown): boolean => {
      const isLate = performance.now() - startMs > graceMs + SERVER_START_MS;
      if (!isAbsent(error) || !this.canStart || isLate) throw error;
      return true;
    };
    while (await board.call('claims/list', { limit: 1 }, { signal }).then(() => false, isMissing)) {
      if (performance.now() - startMs >= graceMs) this.#start();
      await sleep(POLL_MS, undefined, { signal });
    }
    if (this.#isLocal) await this.noteStore();
  }

  /** Whether this process has ever started it. */
  get isOurs(): boolean {
    return this.#startedAtMs !== undefined;
  }

  /** Does nothing while the last one that it started may still be coming up. */
  #start(): void {
    const data = this.#stores()[this.#port] ?? this.#data;
    if (data === undefined || (this.#pid && isRunning(this.#pid))) return;
    if (performance.now() - (this.#startedAtMs ?? -Infinity) < BETWEEN_STARTS_MS) return;
    this.#startedAtMs = performance.now();
    try {
      this.#spawn(data);
    } catch (error) {
      this.#log(`boardcast: cannot start a server: ${messageOf(error)}`);
    }
  }

  get #port(): string {
    return this.#url.port || '80';
  }

  #stores(): Stores {
    return { ...this.#seen, ...storesIn(this.#file) };
  }

  #spawn(data: string): void {
    mkdirSync(data, { recursive: true, mode: 0o700 });
    const logFile = join(data, 'server.log');
    const log = openSync(logFile, 'a');
    const host = bareHost(this.#url.hostname);
    const words = ['serve', '--host', host, '--port', this.#port, '--data', data];
    // It must outlive this agent and its worktree. So it has a session and a folder of its own, and
    // the shell that starts it ends at once: a client may kill all that descends from its MCP server.
    const script = '"$@" >&2 & echo $!';
    const shell = spawn('/bin/sh', ['-c', script, 'sh', process.execPath, mainFile(), ...words], {
      cwd: data,
      // A crew and a check end all that has their marks.
      env: { ...process.env, BOARDCAST_RUN: undefined, BOARDCAST_CREW: undefined },
      detached: true,
      stdio: ['ignore', 'pipe', log],
    });
    closeSync(log);
    shell.on('error', ignore).stdout?.once('data', (said) => {
      this.#pid = Number(String(said));
      this.#log(`boardcast: starting a server, process ${this.#pid}; its log is ${logFile}`);
    });
  }
}

/** At a session's start, once the server has answered. Returns what the model must be told. */
export async function meetServer(context: HookContext): Promise<string[]> {
  const version = await (await serverOf(context)).noteStore();
  const mismatch = version && versionMismatch(version);
  if (!mismatch) return [];
  return [`Tell the user: ${describeServer(context.board().url, version)}. ${mismatch}`];
}

/** Starts the local server if a session has found none, and says whether one answers now. */
export async function startServerFor(context: HookContext, error: unknown): Promise<boolean> {
  const { phase, session } = context.event;
  const isWanted = phase === 'start' || (session !== undefined && phase !== 'end');
  if (!isWanted || !isAbsent(error)) return false;
  const server = await serverOf(context);
  if (server.obstacle) error.message += `. ${server.obstacle}`;
  // A session under way has had a board, so a first store can't be the right one.
  if (!server.canStart || (server.isNew && phase !== 'start')) return false;
  const reaching = server.reach(context.board(), phase === 'start' ? 0 : HOOKS_GRACE_MS);
  return reaching.then(
    () => true,
    () => false,
  );
}

function isAbsent(error: unknown): error is BoardcastError {
  const details = error instanceof BoardcastError ? error.details : undefined;
  return Boolean(details?.unreachable && !details.obstacle);
}

/** The hook starts the server that the client's bridge would, so `--data` and `--no-start` hold. */
async function serverOf(context: HookContext): Promise<LocalServer> {
  const { client, home } = context;
  const flags = await client.bridgeFlags?.(home);
  const words = flags?.flatMap((flag) => flag.split(/(?<=^--data)=/)) ?? ['--no-start'];
  const data = words.includes('--data') ? words[words.indexOf('--data') + 1] : defaultDataFolder();
  return new LocalServer(
    context.board().url,
    home,
    words.includes('--no-start') ? undefined : data,
  );
}

/** Nothing if /healthz doesn't tell, as when a proxy keeps it to itself. */
export async function serverVersion(url: string): Promise<string | undefined> {
  const answer = await requestHttp(`${url}/healthz`, {
    method: 'GET',
    headers: {},
    body: undefined,
    signal: AbortSignal.timeout(HEALTH_WITHIN_MS),
  }).catch(() => undefined);
  const health = answer && jsonOrNothing(answer.body);
  return isFields(health) && typeof health.version === 'string' ? health.version : undefined;
}

export function describeServer(url: string, version: string | undefined): string {
  return `The server answers at ${url}, ${version ? `version ${version}` : 'and tells no version'}`;
}

/** A command works only with a server of its own version. */
export function versionMismatch(version: string | undefined): string | undefined {
  if (version === MANIFEST.version) return undefined;
  return `This command is version ${MANIFEST.version}, and the server must be the same. Upgrade the older; for a server, run \`boardcast stop\` on its machine and start it again.`;
}
