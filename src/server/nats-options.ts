import { createHash, randomUUID } from 'node:crypto';
import { accessSync, constants } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { invalid, messageOf } from '../protocol/errors.js';
import type { NatsSettings } from '../runtime/settings.js';
import { wholeOption } from './whole-option.js';

/** A URL stands for `{ url }`. */
export type NatsOptions = string | (Pick<NatsSettings, 'url'> & Partial<NatsSettings>);

const DAY_MS = 24 * 3_600_000;

export function natsSettings(given: NatsOptions, data: string | undefined): NatsSettings {
  const options: Exclude<NatsOptions, string> = typeof given === 'string' ? { url: given } : given;
  const number = (name: keyof NatsSettings, usual: number, least: number, most: number): number =>
    wholeOption(`nats.${name}`, options[name] ?? usual, least, most);
  const { board = 'boardcast', serverName = nameAfter(data) } = options;
  if (!/^[A-Za-z0-9-]{1,64}$/.test(board)) {
    throw invalid('nats.board', 'must be at most 64 letters, digits and hyphens');
  }
  if (!/^\P{Cc}{1,200}$/u.test(serverName)) {
    throw invalid('nats.serverName', 'must be at most 200 characters, with no control characters');
  }
  if ((options.certFile === undefined) !== (options.keyFile === undefined)) {
    throw invalid('nats.certFile', 'a client certificate and its key must be given together');
  }
  return {
    url: options.url.split(',').map(checkedUrl).join(),
    board,
    serverName,
    login: options.login,
    credentialsFile: readable('credentialsFile', options.credentialsFile),
    caFile: readable('caFile', options.caFile),
    certFile: readable('certFile', options.certFile),
    keyFile: readable('keyFile', options.keyFile),
    replicas: number('replicas', 1, 1, 5),
    clockSkewMs: number('clockSkewMs', 1_000, 0, DAY_MS),
    timeoutMs: number('timeoutMs', 5_000, 100, DAY_MS),
    checkpointBytes: number('checkpointBytes', 64 * 2 ** 20, 1, Number.MAX_SAFE_INTEGER),
  };
}

/** The same after a restart, and different for two servers on one machine. */
function nameAfter(data: string | undefined): string {
  const folder = data === undefined ? randomUUID() : resolve(data);
  return `${hostname()}-${createHash('sha256').update(folder).digest('hex').slice(0, 4)}`;
}

function checkedUrl(text: string): string {
  const spelled = text.includes('://') ? text.trim() : `nats://${text.trim()}`;
  const url = URL.canParse(spelled) ? new URL(spelled) : undefined;
  // The text is not repeated, since it may hold a password.
  if (!url?.hostname || !['nats:', 'tls:'].includes(url.protocol) || url.pathname.length > 1) {
    throw invalid('nats', 'must be nats://HOST:PORT or tls://HOST:PORT, or several with commas');
  }
  return url.href;
}

function readable(name: keyof NatsSettings, file: string | undefined): string | undefined {
  if (file === undefined) return undefined;
  try {
    accessSync(file, constants.R_OK);
    return resolve(file);
  } catch (error) {
    throw invalid(`nats.${name}`, messageOf(error));
  }
}
