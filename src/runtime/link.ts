import { createRequire } from 'node:module';
import type { MessagePort } from 'node:worker_threads';
import { type Endpoint, expose, transferHandlers, wrap } from 'comlink';
import {
  asRefusal,
  atLimit,
  BoardcastError,
  type ErrorBody,
  refusalFrom,
} from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Port } from './actor.js';
import { getOrCreate } from './collections.js';
import { logFault } from './log.js';
import { stopwatchMs } from './stages.js';

type Method = (...values: unknown[]) => Promise<unknown>;

const endpointOf = createRequire(import.meta.url)('comlink/dist/umd/node-adapter.js') as (
  port: MessagePort,
) => Endpoint;

// Comlink's own handler would drop the code of a refusal.
const thrown = transferHandlers.get('throw');
transferHandlers.set('throw', {
  canHandle: (value): value is { value: unknown } => thrown?.canHandle(value) ?? false,
  serialize({ value }: { value: unknown }): [ErrorBody, []] {
    if (!(value instanceof BoardcastError)) logFault('a call failed', value);
    return [asRefusal(value).toJSON(), []];
  },
  deserialize(body: ErrorBody): never {
    throw refusalFrom(body);
  },
});

export function serve(target: object, port: MessagePort): void {
  expose(target, endpointOf(port));
}

/** What a link adds to each of comlink's messages. */
export interface Stamp {
  sentAtMs?: number;
}

function stampingEndpointOf(port: MessagePort): Endpoint {
  const endpoint = endpointOf(port);
  return {
    ...endpoint,
    postMessage(message: Stamp, transfers) {
      message.sentAtMs = stopwatchMs();
      endpoint.postMessage(message, transfers);
    },
  };
}

/** The calling end of a channel. It outlives its callee: no call hangs when that one dies. */
export class Link<Target> {
  readonly port: Port<Target>;
  readonly #name: string;
  readonly #onSend: (() => void) | undefined;
  readonly #unanswered = new Set<(error: unknown) => void>();
  readonly #methods = new Map<string, Method>();
  #channel: { port: MessagePort; remote: Record<string, Method> } | undefined;

  constructor(name: string, onSend?: () => void) {
    this.#name = name;
    this.#onSend = onSend;
    this.port = new Proxy({} as Port<Target>, {
      get: (_target, method: string) =>
        method === 'then' ? undefined : (...values: unknown[]) => this.#call(method, values),
    });
  }

  connect(port: MessagePort): void {
    this.close();
    this.#channel = {
      port,
      remote: wrap(stampingEndpointOf(port)) as unknown as Record<string, Method>,
    };
    port.once('close', () => {
      if (this.#channel?.port === port) this.close();
    });
  }

  close(): void {
    this.#channel?.port.close();
    this.#channel = undefined;
    this.#methods.clear();
    for (const reject of this.#unanswered) reject(this.#notRunning());
    this.#unanswered.clear();
  }

  #call(name: string, values: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const remote = this.#channel?.remote;
      if (!remote) throw this.#notRunning();
      if (this.#unanswered.size >= LIMITS.callsPerMailbox) {
        throw atLimit(`unanswered calls to the ${this.#name}`, LIMITS.callsPerMailbox);
      }
      // Comlink makes a proxy, with a finalizer, for every property that is read.
      const method = getOrCreate(this.#methods, name, () => remote[name] as Method);
      const settle = (finish: (outcome: unknown) => void) => (outcome: unknown) => {
        this.#unanswered.delete(reject);
        finish(outcome);
      };
      this.#unanswered.add(reject);
      this.#onSend?.();
      method(...values).then(settle(resolve), settle(reject));
    });
  }

  #notRunning(): BoardcastError {
    return new BoardcastError('unavailable', `the ${this.#name} is not running`, {
      actor: this.#name,
    });
  }
}
