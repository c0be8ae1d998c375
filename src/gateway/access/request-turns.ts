import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { BoardcastError } from '../../protocol/errors.js';
import { getOrCreate } from '../../runtime/collections.js';
import type { Grant } from './grant.js';
import { Lane, type Shares, type Turn, weightOf } from './shares.js';

/** Gives HTTP requests their turns. Node reads pipelined ones eagerly, so too many are refused. */
export class RequestTurns {
  readonly #shares: Shares;
  readonly #lanes = new WeakMap<Socket, Lane>();

  constructor(shares: Shares) {
    this.#shares = shares;
  }

  begin({ socket, method, headers }: IncomingMessage, grant: Grant): Turn {
    const lane = getOrCreate(this.#lanes, socket, () => new Lane(grant, socket));
    if (!this.#shares.hasRoom(lane)) {
      throw new BoardcastError(
        'busy',
        'the limit of unanswered requests on a connection is reached',
      );
    }
    const bytes = Number(headers['content-length'] ?? 0);
    const turn = this.#shares.begin(lane, weightOf(method === 'GET', bytes));
    return {
      startWaiting: turn.startWaiting,
      end: () => {
        turn.end();
        // A proxy's next request on this connection may be another client's.
        if (lane.load === 0) this.#lanes.delete(socket);
      },
    };
  }
}
