import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { getOrCreate } from '../../common/collections.js';
import { BoardcastError } from '../../protocol/errors.js';
import { ConnectionLoad, type FairLimiter, type Permit, weightOf } from './fair-limiter.js';
import type { Grant } from './grant.js';

/** Gives HTTP requests their turns. Node reads pipelined ones eagerly, so too many are refused. */
export class RequestLimiter {
  readonly #limiter: FairLimiter;
  readonly #loads = new WeakMap<Socket, ConnectionLoad>();

  constructor(limiter: FairLimiter) {
    this.#limiter = limiter;
  }

  begin({ socket, method, headers }: IncomingMessage, grant: Grant): Permit {
    const load = getOrCreate(this.#loads, socket, () => new ConnectionLoad(grant, socket));
    if (!this.#limiter.hasRoom(load)) {
      throw new BoardcastError(
        'busy',
        'the limit of unanswered requests on a connection is reached',
      );
    }
    const bytes = Number(headers['content-length'] ?? 0);
    const permit = this.#limiter.begin(load, weightOf(method === 'GET', bytes));
    return {
      startWaiting: permit.startWaiting,
      end: () => {
        permit.end();
        // A proxy's next request on this connection may be another client's.
        if (load.weight === 0) this.#loads.delete(socket);
      },
    };
  }
}
