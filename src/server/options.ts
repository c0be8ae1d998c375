import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { LOG_FORMATS, LOG_LEVELS, USUAL_LOG } from '../common/log.js';
import { MB } from '../contracts/memory.js';
import type { Settings } from '../contracts/settings.js';
import { usableCores } from '../contracts/threads.js';
import { dataFileOf, hasStore, lockFolder } from '../store/folder.js';
import { wholeOption } from '../protocol/check.js';
import { invalid } from '../protocol/errors.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import { DEFAULT_PORT } from '../protocol/routes.js';
import { type NatsOptions, natsSettings } from './nats-options.js';

/** Without `data`, the store is in a temporary folder that is deleted on close. */
export type ServerOptions = Partial<Omit<Settings, 'nats'>> & { nats?: NatsOptions | undefined };

/** Each costs about 10 MB, once there is a crowd. */
const USUAL_WRITERS = 7;

/** The rest of a heap is for work in progress, and for the garbage collector to move in. */
const STATE_SHARE = 0.4;
const HEAP_PER_STORED_BYTE = 3;

const FLAGS = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
const flagMb = Number([...FLAGS.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1]);
const usualHeapMb = flagMb || getHeapStatistics().heap_size_limit / MB;
let raisedFlagMb = flagMb;

const USUAL_MEMORY_MB = Math.floor(usualHeapMb * STATE_SHARE);

/** Checks the options, fills in the defaults, and takes the data folder until `release`. */
export function prepare(options: ServerOptions): { settings: Settings; release: () => void } {
  const { host = '127.0.0.1' } = options;
  const number = (name: keyof Settings, usual: number, least: number, most: number): number =>
    wholeOption(name, options[name] ?? usual, least, most);
  const checked = {
    host,
    allowHosts: (options.allowHosts ?? []).map(hostnameOf),
    allowOrigins: (options.allowOrigins ?? []).map(originOf),
    port: number('port', DEFAULT_PORT, 0, 65_535),
    refreshMs: number('refreshMs', TIMES.refreshMs, 1, TIMES.longestTimerMs),
    idleMs: number('idleMs', TIMES.idleMs, 0, Number.MAX_SAFE_INTEGER),
    retainMs: number('retainMs', TIMES.retainMs, 0, Number.MAX_SAFE_INTEGER),
    heartbeatMs: number('heartbeatMs', TIMES.heartbeatMs, 15, TIMES.longestTimerMs),
    writers: number('writers', Math.min(usableCores() - 1, USUAL_WRITERS), 0, LIMITS.writers),
    memoryMb: number('memoryMb', USUAL_MEMORY_MB, 1, 2 ** 20),
    logLevel: oneOf('logLevel', options.logLevel ?? USUAL_LOG.logLevel, LOG_LEVELS),
    logFormat: oneOf('logFormat', options.logFormat ?? USUAL_LOG.logFormat, LOG_FORMATS),
  };

  const nats = options.nats === undefined ? undefined : natsSettings(options.nats, options.data);
  const data = resolve(options.data ?? mkdtempSync(join(tmpdir(), 'boardcast-')));
  // Refuses a store of another format before even a lock is left in its folder.
  hasStore(data);
  const unlock = lockFolder(data);
  const release = (): void => {
    unlock();
    if (options.data === undefined) rmSync(data, { recursive: true, force: true });
  };
  return { settings: { ...checked, data, nats }, release };
}

/**
 * Returns the heap that the actors' threads need, if the usual one is too small: for a raised
 * limit, or for a store that was filled under a higher one, or none.
 */
export function makeRoomFor({ memoryMb, data }: Settings): number | undefined {
  const storedBytes = statSync(dataFileOf(data), { throwIfNoEntry: false })?.size ?? 0;
  const forStoreMb = Math.min(storedBytes * HEAP_PER_STORED_BYTE, totalmem()) / MB;
  const heapMb = Math.floor(Math.max(memoryMb / STATE_SHARE, forStoreMb));
  if (heapMb <= usualHeapMb) return undefined;
  // Where V8 has this flag, it ignores a thread's own limit. It reads it as each thread starts.
  if (heapMb > raisedFlagMb) setFlagsFromString(`--max-old-space-size=${(raisedFlagMb = heapMb)}`);
  return heapMb;
}

function oneOf<Choice>(name: string, given: Choice, choices: readonly Choice[]): Choice {
  if (choices.includes(given)) return given;
  throw invalid(name, `must be one of ${choices.join(', ')}`);
}

export function urlOf(host: string, port: number): string {
  return `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/** A name as a Host header spells it, without its port. */
function hostnameOf(text: string): string {
  const url = bareUrl(`http://${text}`);
  if (url) return url.hostname;
  throw invalid('allowHosts', `${JSON.stringify(text)} is not a name such as board.example.com`);
}

/** An origin as a browser spells it. */
function originOf(text: string): string {
  const url = bareUrl(text);
  if (url && /^https?:$/.test(url.protocol)) return url.origin;
  const example = 'https://board.example.com';
  throw invalid('allowOrigins', `${JSON.stringify(text)} is not an origin such as ${example}`);
}

function bareUrl(text: string): URL | undefined {
  const url = URL.canParse(text) && !text.includes('*') ? new URL(text) : undefined;
  return url?.href === `${url?.origin}/` ? url : undefined;
}
