import { createHash, randomUUID } from 'node:crypto';
import { accessSync, constants, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import type { NatsSettings } from '../contracts/settings.js';
import { wholeOption } from '../protocol/check.js';
import { invalid, messageOf } from '../protocol/errors.js';

/** A URL stands for `{ url }`. */
export type NatsOptions = string | (Pick<NatsSettings, 'url'> & Partial<NatsSettings>);

const DAY_MS = 24 * 3_600_000;
const LEAST_STREAM_BYTES = 8 * 2 ** 20;

export function natsSettings(given: NatsOptions, data: string | undefined): NatsSettings {
  const options: Exclude<NatsOptions, string> = typeof given === 'string' ? { url: given } : given;
  const number = (name: keyof NatsSettings, usual: number, least: number, most: number): number =>
    wholeOption(`nats.${name}`, options[name] ?? usual, least, most);
  const { board = 'boardcast', serverName, replicas, maxBytes } = options;
  if (!/^[A-Za-z0-9-]{1,64}$/.test(board)) {
    throw invalid('nats.board', 'must be at most 64 letters, digits and hyphens');
  }
  if (serverName !== undefined && !/^\P{Cc}{1,200}$/u.test(serverName)) {
    throw invalid('nats.serverName', 'must be at most 200 characters, with no control characters');
  }
  if ((options.certFile === undefined) !== (options.keyFile === undefined)) {
    throw invalid('nats.certFile', 'a client certificate and its key must be given together');
  }
  return {
    url: options.url.split(',').map(checkedUrl).join(),
    board,
    login: options.login,
    credentialsFile: readable('credentialsFile', options.credentialsFile),
    caFile: readable('caFile', options.caFile),
    certFile: readable('certFile', options.certFile),
    keyFile: readable('keyFile', options.keyFile),
    replicas: replicas === undefined ? undefined : number('replicas', 0, 1, 5),
    clockSkewMs: number('clockSkewMs', 1_000, 0, DAY_MS),
    timeoutMs: number('timeoutMs', 5_000, 100, DAY_MS),
    checkpointBytes: number('checkpointBytes', 64 * 2 ** 20, 1, Number.MAX_SAFE_INTEGER),
    maxBytes:
      maxBytes === undefined
        ? undefined
        : number('maxBytes', 0, LEAST_STREAM_BYTES, Number.MAX_SAFE_INTEGER),
    serverName: serverName ?? defaultName(data),
  };
}

/** Different for two servers on one machine, and the same after a crash: else the others miss it. */
function defaultName(data: string | undefined): string {
  const [host, folder] =
    data === undefined ? [hostname(), randomUUID()] : [firstHostname(data), resolve(data)];
  return `${host}-${createHash('sha256').update(folder).digest('hex').slice(0, 4)}`;
}

/** A laptop's name changes with its network, and a container's with each start. */
function firstHostname(data: string): string {
  const file = join(data, 'server.host');
  const kept = existsSync(file) ? readFileSync(file, 'utf8').trim() : '';
  if (kept) return kept;
  mkdirSync(data, { recursive: true, mode: 0o700 });
  writeFileSync(file, `${hostname()}\n`, { mode: 0o600 });
  return hostname();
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
