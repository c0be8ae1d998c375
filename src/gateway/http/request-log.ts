import type { IncomingMessage } from 'node:http';
import type { LogFields, Logger } from '../../common/log.js';
import type { BoardcastError } from '../../protocol/errors.js';
import { clip } from '../../protocol/text.js';
import type { Cancel, Clock } from '../../runtime/index.js';
import type { Grant } from '../access/grant.js';
import type { Route } from './route.js';

const REFUSALS = { lines: 10, withinMs: 60_000 };
const REASON_CHARACTERS = 200;

/** What has been learned of a request so far. */
export interface Visit {
  request: IncomingMessage;
  startMs: number;
  route?: Route;
  grant?: Grant;
  refusal?: BoardcastError;
}

/** It names the route and never the URL, where a caller may have put a secret by mistake. */
export class RequestLog {
  readonly #logger: Logger;
  readonly #clock: Clock;
  #refusals = 0;
  #cancelWindow: Cancel | undefined;

  constructor(logger: Logger, clock: Clock) {
    this.#logger = logger;
    this.#clock = clock;
  }

  answered(visit: Visit, status: number): void {
    if (!this.#logger.shows('info')) return;
    const { refusal, startMs } = visit;
    if ((status === 401 || status === 403) && this.#countRefusal()) {
      const reason = refusal && clip(refusal.message, REASON_CHARACTERS);
      this.#logger.write('info', 'refused', { ...fieldsOf(visit, status), reason });
    }
    if (!this.#logger.shows('debug')) return;
    const ms = Math.round((performance.now() - startMs) * 10) / 10;
    this.#logger.write('debug', 'request', { ...fieldsOf(visit, status), ms });
  }

  /** Says how many refusals got no line of their own, and starts counting anew. */
  flush(): void {
    const count = this.#refusals - REFUSALS.lines;
    if (count > 0) this.#logger.write('info', 'refused more', { count });
    this.#refusals = 0;
    this.#cancelWindow?.();
  }

  /** Returns whether it gets a line. */
  #countRefusal(): boolean {
    if (this.#refusals === 0) {
      this.#cancelWindow = this.#clock.after(REFUSALS.withinMs, () => this.flush());
    }
    return ++this.#refusals <= REFUSALS.lines;
  }
}

function fieldsOf({ request, route, grant }: Visit, status: number): LogFields {
  const { method, socket } = request;
  return { method, route: route?.path, status, address: socket.remoteAddress, token: grant?.id };
}
