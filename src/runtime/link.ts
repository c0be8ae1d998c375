import { createRequire } from 'node:module';
import type { MessagePort } from 'node:worker_threads';
import { type Endpoint, expose, wrap } from 'comlink';
import {
  asRefusal,
  atLimit,
  BoardcastError,
  type ErrorBody,
  refusalFrom,
} from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Port } from './actor.js';
import { logFault } from './log.js';
import { stopwatchMs } from './stages.js';

type Dispatch = (method: string, ...values: unknown[]) => Promise<unknown>;

const endpointOf = createRequire(import.meta.url)('comlink/dist/umd/node-adapter.js') as (
  port: MessagePort,
) => Endpoint;

/**
 * A refusal travels as its plain body, since comlink would drop the code of an Error. A transfer
 * handler could keep it, but those are global, and would reach the embedding program's own calls.
 */
export function serve(target: object, port: MessagePort): void {
  const dispatch: Dispatch = async (method, ...values) => {
    try {
      return await Reflect.apply(Reflect.get(target, method), target, values);
    } catch (error) {
      if (!(error instanceof BoardcastError)) logFault('a call failed', error);
      throw asRefusal(error).toJSON();
    }
  };
  expose(dispatch, endpointOf(port));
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
  #channel: { port: MessagePort; dispatch: Dispatch } | undefined;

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
    this.#channel = { port, dispatch: wrap<Dispatch>(stampingEndpointOf(port)) };
    port.once('close', () => {
      if (this.#channel?.port === port) this.close();
    });
  }

  close(): void {
    this.#channel?.port.close();
    this.#channel = undefined;
    for (const reject of this.#unanswered) reject(this.#notRunning());
    this.#unanswered.clear();
  }

  #call(name: string, values: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const dispatch = this.#channel?.dispatch;
      if (!dispatch) throw this.#notRunning();
      if (this.#unanswered.size >= LIMITS.callsPerMailbox) {
        throw atLimit(`unanswered calls to the ${this.#name}`, LIMITS.callsPerMailbox);
      }
      this.#unanswered.add(reject);
      this.#onSend?.();
      dispatch(name, ...values).then(
        (answer) => {
          this.#unanswered.delete(reject);
          resolve(answer);
        },
        (failure: ErrorBody | Error) => {
          this.#unanswered.delete(reject);
          reject(failure instanceof Error ? asRefusal(failure) : refusalFrom(failure));
        },
      );
    });
  }

  #notRunning(): BoardcastError {
    return new BoardcastError('unavailable', `the ${this.#name} is not running`, {
      actor: this.#name,
    });
  }
}
