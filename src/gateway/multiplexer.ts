import { z } from 'zod';
import { check, parseJson } from '../protocol/check.js';
import { asRefusal, atLimit, invalid, notFound } from '../protocol/errors.js';
import { isFields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { isOperationName } from '../protocol/operations/index.js';
import { isRead } from '../protocol/routes.js';
import { openStream, SOCKET_OPS } from '../protocol/streams.js';
import type { Permit } from './access/fair-limiter.js';
import type { Frame, OpHandler, TakePermit } from './access/inbound-queue.js';
import type { Origin } from './dispatcher.js';
import type { Connection, Subscription } from './fan-out/connection.js';
import { openingFor, type Services } from './services.js';

type Op = Record<string, unknown>;

type CallId = z.infer<typeof SOCKET_OPS.call>['call'];

const ENVELOPE = z.compile(SOCKET_OPS.call.extend({ input: z.undefined().optional() }));

/** The ops of one `/feed/ws` socket: its subscriptions and its calls. */
export class Multiplexer implements OpHandler {
  project: unknown;
  readonly #connection: Connection;
  readonly #services: Services;
  /** Subscriptions whose position is still being looked up. */
  readonly #opening = new Map<string, Op>();
  readonly #waits = new Set<() => void>();
  #hasCalled = false;

  constructor(connection: Connection, services: Services) {
    this.#connection = connection;
    this.#services = services;
  }

  perform({ data, isBinary }: Frame, takePermit: TakePermit): Promise<void> {
    let op: Op = {};
    try {
      op = parseOp(data, isBinary);
      this.project = (isFields(op.input) ? op.input : op).project;
      if (op.op === 'call') return this.#call(op, takePermit);
      if (op.op === 'subscribe')
        return this.#subscribe(op, takePermit).catch((error: unknown) => this.#refuse(op, error));
      if (op.op === 'unsubscribe') this.#unsubscribe(op);
      else throw invalid('op', 'must be subscribe, unsubscribe or call');
    } catch (error) {
      this.#refuse(op, error);
    }
    return Promise.resolve();
  }

  finish(): void {
    this.#opening.clear();
    for (const abandon of this.#waits) abandon();
    if (this.#hasCalled) this.#services.neighbours.board.disconnect(this.#connection.id);
  }

  #refuse(op: Op, error: unknown): void {
    const sub = typeof op.sub === 'string' ? op.sub.toWellFormed() : undefined;
    this.#connection.sendAhead({ event: 'stream.error', data: asRefusal(error).toJSON(), sub });
  }

  #call(op: Op, takePermit: TakePermit): Promise<void> {
    const { input = {} } = op;
    // A fault in the input is the call's, and not the socket's.
    op.input = undefined;
    const { call, name } = check(ENVELOPE, op);
    this.#hasCalled = true;
    return this.#answer(call, name, input, takePermit);
  }

  async #answer(call: CallId, name: string, input: unknown, takePermit: TakePermit): Promise<void> {
    try {
      const permit = takePermit(isOperationName(name) && isRead(name));
      const result = await this.#services.dispatcher.call(name, input, this.#originOf(permit));
      this.#connection.sendAhead({ event: 'call.result', data: { call, result } });
    } catch (error) {
      this.#connection.sendAhead({
        event: 'call.error',
        data: { call, error: asRefusal(error).toJSON() },
      });
    }
  }

  #originOf({ startWaiting }: Permit): Origin {
    return {
      grant: this.#connection.grant,
      connection: this.#connection.id,
      onWait: startWaiting,
      onGone: (abandon) => {
        this.#waits.add(abandon);
        return () => void this.#waits.delete(abandon);
      },
    };
  }

  async #subscribe(op: Op, takePermit: TakePermit): Promise<void> {
    takePermit(false);
    const { fanOut, neighbours } = this.#services;
    const { sub } = check(SOCKET_OPS.subscribe, op);
    const { op: _op, sub: _sub, ...parameters } = op;
    const stream = openStream(parameters);
    this.#connection.grant.requireTopic(stream.topic);
    if (this.#opening.has(sub) || this.#find(sub)) throw invalid('sub', 'is already in use');
    if (
      this.#opening.size + this.#connection.subscriptions.length >=
      LIMITS.subscriptionsPerConnection
    ) {
      throw atLimit('subscriptions on one connection', LIMITS.subscriptionsPerConnection);
    }

    const isStillWanted = (): boolean => this.#opening.get(sub) === op;
    this.#opening.set(sub, op);
    try {
      const opening = await openingFor(stream, neighbours);
      this.#connection.grant.requireLive();
      fanOut.requireRoom(this.#connection.grant);
      // Ops that were held back are still done after a close, and nothing would end this one.
      const { isOpen } = this.#connection.transport;
      if (isOpen && isStillWanted()) fanOut.subscribe(this.#connection, opening, sub);
    } finally {
      if (isStillWanted()) this.#opening.delete(sub);
    }
  }

  #unsubscribe(op: Op): void {
    const { sub } = check(SOCKET_OPS.unsubscribe, op);
    const subscription = this.#find(sub);
    if (subscription) this.#services.fanOut.unsubscribe(subscription);
    else if (!this.#opening.delete(sub)) throw notFound('subscription', sub);
  }

  #find(sub: string): Subscription | undefined {
    return this.#connection.subscriptions.find((subscription) => subscription.sub === sub);
  }
}

function parseOp(data: Buffer, isBinary: boolean): Op {
  if (isBinary) throw invalid('op', 'must be sent as JSON text, not in a binary frame');
  const op = parseJson(data.toString(), 'op');
  if (isFields(op)) return op;
  throw invalid('op', 'must be a JSON object');
}
