import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { LOG_FORMATS, LOG_LEVELS, USUAL_LOG } from '../common/log.js';
import type { Settings } from '../contracts/settings.js';
import { hasStore, lockFolder } from '../journal/store/folder.js';
import { invalid } from '../protocol/errors.js';
import { TIMES } from '../protocol/limits.js';
import { DEFAULT_PORT } from '../protocol/routes.js';
import { hostnameOf, originOf } from './allowances.js';
import { type NatsOptions, natsSettings } from './nats-options.js';
import { wholeOption } from './whole-option.js';

/** Without `data`, the store is in a temporary folder that is deleted on close. */
export type ServerOptions = Partial<Omit<Settings, 'nats'>> & { nats?: NatsOptions | undefined };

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

function oneOf<Choice>(name: string, given: Choice, choices: readonly Choice[]): Choice {
  if (choices.includes(given)) return given;
  throw invalid(name, `must be one of ${choices.join(', ')}`);
}

export function urlOf(host: string, port: number): string {
  return `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
}
