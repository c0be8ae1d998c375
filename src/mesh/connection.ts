import { readFileSync } from 'node:fs';
import { unescape } from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, credsAuthenticator, nkeyAuthenticator } from '@nats-io/transport-node';
import { type NatsConnection, PermissionViolationError } from '@nats-io/transport-node';
import type { NodeConnectionOptions } from '@nats-io/transport-node';
import { unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import type { NatsSettings } from '../contracts/settings.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Sources } from '../protocol/rows.js';

const ENVELOPE_BYTES = 64 * 1024;
const HEARTBEATS_PER_TIMEOUT = 5;
const REFUSAL = /authoriz|authentic|certificate|\btls\b/i;

/** The interval of heartbeats, and of attempts to reconnect. */
export function heartbeatMsOf({ timeoutMs }: { timeoutMs: number }): number {
  return Math.ceil(timeoutMs / HEARTBEATS_PER_TIMEOUT);
}

/** Repeats an attempt, which resolves with the reason why its connection has ended. */
export async function keepConnected(
  { settings }: Dialer,
  signal: AbortSignal,
  attempt: () => Promise<string>,
  onEnd: (reason: string) => void,
): Promise<void> {
  while (!signal.aborted) {
    const reason = await attempt().catch(reasonOf);
    if (!signal.aborted) onEnd(reason);
    await sleep(heartbeatMsOf(settings), undefined, { signal }).catch(ignore);
  }
}

export function healthOf(outage: string | undefined): Sources[string] {
  return outage === undefined ? { ok: true } : { ok: false, reason: outage };
}

/** An error that no retry will clear. A server that meets one at its start doesn't start. */
export function permanentError(message: string): BoardcastError {
  return new BoardcastError('invalid', message);
}

export function unavailable(message: string): BoardcastError {
  return new BoardcastError('unavailable', message);
}

export function isPermanent(error: unknown): boolean {
  return error instanceof BoardcastError && error.code === 'invalid';
}

/**
 * Opens connections that never reconnect by themselves. Whatever was under way on one ends with
 * it, so its user always knows what it may have missed.
 */
export class Dialer {
  readonly settings: NatsSettings;
  readonly #role: string;
  readonly #urls: URL[];
  /** Those given, and those that the cluster has named. */
  #addresses: string[];

  constructor(settings: NatsSettings, role: string) {
    this.settings = settings;
    this.#role = role;
    this.#urls = settings.url.split(',').map((url) => new URL(url));
    this.#addresses = this.#urls.map(({ host }) => host);
  }

  async dial(): Promise<NatsConnection> {
    const addresses = this.#addresses;
    // A node may answer and yet be cut off from its cluster, so the next call begins at another.
    this.#addresses = [...addresses.slice(1), ...addresses.slice(0, 1)];
    const causes = new Map<string, string>();
    for (const address of addresses) {
      const connection = await this.#connect(address).catch((error: unknown) => {
        if (isPermanent(error)) throw error;
        causes.set(address, messageOf(error).replace(/.*undefined error$/, 'it hung up'));
      });
      if (connection) return this.#check(connection);
    }
    const failures = this.#urls.map(({ host }) => `${host}: ${causes.get(host)}`);
    const isRefused = [...causes.values()].some((cause) => REFUSAL.test(cause));
    const message = `can't connect to NATS at ${failures.join('; ')}`;
    throw isRefused ? permanentError(message) : unavailable(message);
  }

  async #connect(address: string): Promise<NatsConnection> {
    const { serverName, timeoutMs, caFile, certFile, keyFile } = this.settings;
    const isTls = caFile || certFile || this.#urls.some(({ protocol }) => protocol === 'tls:');
    // Without `host`, the certificate of a server at an IP address is checked against "localhost".
    const host = address.replace(/:\d+$/, '').replace(/[[\]]/g, '');
    const tls = { caFile, certFile, keyFile, host };
    return connect({
      servers: address,
      name: `boardcast ${serverName} ${this.#role}`,
      timeout: timeoutMs,
      reconnect: false,
      noAsyncTraces: true,
      ...(isTls ? { tls } : {}),
      ...this.#credentials(),
    });
  }

  async #check(connection: NatsConnection): Promise<NatsConnection> {
    const { connect_urls: named = [], max_payload: maxPayload = 0 } = connection.info ?? {};
    this.#addresses = unique([...this.#addresses, ...named]);
    if (maxPayload >= LIMITS.transactionBytes + ENVELOPE_BYTES) return connection;
    await connection.close();
    throw permanentError(
      `NATS takes messages of ${maxPayload} bytes: set its max_payload to 1MB or more`,
    );
  }

  /** The file is read for each connection, so credentials can be replaced under a running server. */
  #credentials(): NodeConnectionOptions {
    const { credentialsFile, login = '' } = this.settings;
    if (credentialsFile !== undefined) return credentialsIn(credentialsFile);
    const url = this.#urls.find(({ username }) => username !== '');
    const [user, ...rest] = url
      ? [url.username, url.password].map((part) => unescape(part))
      : login.split(':');
    const pass = rest.join(':');
    if (!user) return {};
    return pass === '' ? { token: user } : { user, pass };
  }
}

function credentialsIn(file: string): NodeConnectionOptions {
  const text = readFileSync(file, 'utf8').replace(/^\uFEFF|\r/g, '');
  const seed = /^\s*(SU[A-Z2-7]{56})\s*$/m.exec(text)?.[1];
  if (seed === undefined)
    throw permanentError(`${file} holds neither NATS credentials nor an NKey seed`);
  return text.includes('NATS USER JWT')
    ? { authenticator: credsAuthenticator(Buffer.from(`${text}\n`)) }
    : { authenticator: nkeyAuthenticator(Buffer.from(seed)) };
}

/** A publish that awaits no answer fails silently: only the connection's status tells of it. */
export async function onDenied(
  connection: NatsConnection,
  prefix: string,
  fail: (error: Error) => void,
): Promise<void> {
  for await (const status of connection.status()) {
    const error = status.type === 'error' && status.error;
    if (error instanceof PermissionViolationError && error.subject.startsWith(prefix)) fail(error);
  }
}

/** The client's own errors say as little as "timeout". */
export function reasonOf(error: unknown): string {
  if (error instanceof BoardcastError) return error.message;
  // This is what the client makes of a request with no responders.
  const isUnanswered = /^jetstream is not enabled|^timeout/.test(messageOf(error));
  return isUnanswered ? 'JetStream does not answer' : `NATS failed: ${messageOf(error)}`;
}
