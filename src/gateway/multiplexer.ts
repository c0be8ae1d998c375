import { check, parseJson } from '../protocol/check.js';
import { asRefusal, atLimit, invalid, notFound } from '../protocol/errors.js';
import { SOCKET_OPS } from '../protocol/follow.js';
import { LIMITS } from '../protocol/limits.js';
import type { Message } from '../protocol/messages.js';
import { ignore } from '../runtime/log.js';
import { dismissIfDue } from './access/dismissal.js';
import type { Origin } from './dispatcher.js';
import type { Connection } from './fan-out/connection.js';
import type { Subscription } from './fan-out/fan-out.js';
import { checkFollow, openingFor } from './openings.js';
import type { Services } from './services.js';

type Op = Record<string, unknown>;

export interface Valve {
  pause(): void;
  resume(): void;
}

/** The ops of one `/feed/ws` socket: its subscriptions and its calls. */
export class Multiplexer {
  readonly #connection: Connection;
  readonly #valve: Valve;
  readonly #services: Services;
  /** Subscriptions whose position is still being looked up. */
  readonly #opening = new Map<string, Op>();
  readonly #waits = new Set<() => void>();
  readonly #origin: Origin;
  #unanswered = 0;
  #hasCalled = false;
  #isFlushing = false;
  #isPaused = false;

  constructor(connection: Connection, valve: Valve, services: Services) {
    this.#connection = connection;
    this.#valve = valve;
    this.#services = services;
    this.#origin = {
      grant: connection.grant,
      connection: connection.id,
      onGone: (abandon) => {
        this.#waits.add(abandon);
        return () => void this.#waits.delete(abandon);
      },
    };
  }

  async receive(data: Buffer, isBinary: boolean): Promise<void> {
    let op: Op = {};
    this.#unanswered += 1;
    this.#connection.isAnswering = true;
    this.regulate();
    try {
      op = parseOp(data, isBinary);
      await this.#perform(op);
    } catch (error) {
      const sub = typeof op.sub === 'string' ? op.sub.toWellFormed() : undefined;
      this.#answer({ event: 'stream.error', data: asRefusal(error).toJSON(), sub });
    }
    this.#unanswered -= 1;
    this.#connection.isAnswering = this.#unanswered > 0;
    dismissIfDue(this.#connection, this.#services.fanOut);
    this.regulate();
  }

  /** Stops reading from a client that has too much unanswered, or doesn't read its answers. */
  regulate(): void {
    const isOverrun =
      this.#unanswered >= LIMITS.callsPerConnection ||
      this.#connection.transport.socket.writableLength > LIMITS.liveBytesPerConnection;
    if (isOverrun === this.#isPaused) return;
    this.#isPaused = isOverrun;
    if (isOverrun) this.#valve.pause();
    else this.#valve.resume();
  }

  closed(): void {
    this.#opening.clear();
    for (const abandon of this.#waits) abandon();
    if (this.#hasCalled)
      this.#services.neighbours.board.disconnect(this.#connection.id).catch(ignore);
  }

  #perform(op: Op): Promise<void> | void {
    if (op.op === 'call') return this.#call(op);
    if (op.op === 'subscribe') return this.#subscribe(op);
    if (op.op === 'unsubscribe') return this.#unsubscribe(op);
    throw invalid('op', 'must be subscribe, unsubscribe or call');
  }

  async #call({ input = {}, ...envelope }: Op): Promise<void> {
    const { call, name } = check(SOCKET_OPS.call, envelope);
    this.#hasCalled = true;
    try {
      const result = await this.#services.dispatcher.call(name, input, this.#origin);
      this.#answer({ event: 'call.result', data: { call, result } });
    } catch (error) {
      this.#answer({ event: 'call.error', data: { call, error: asRefusal(error).toJSON() } });
    }
  }

  async #subscribe(op: Op): Promise<void> {
    const { fanOut, neighbours } = this.#services;
    const { sub } = check(SOCKET_OPS.subscribe, op);
    const { op: _op, sub: _sub, ...parameters } = op;
    const follow = checkFollow(parameters);
    this.#connection.grant.requireFollow(follow);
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
      const opening = await openingFor(follow, neighbours);
      this.#connection.grant.requireLive();
      fanOut.requireRoom();
      if (isStillWanted()) fanOut.subscribe(this.#connection, opening, sub);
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

  /** Answers that are ready together share a write, and none waits behind a long broadcast. */
  #answer(message: Message): void {
    this.#connection.sendAhead(message);
    if (this.#isFlushing) return;
    this.#isFlushing = true;
    void this.#services.clock.yield().then(() => {
      this.#isFlushing = false;
      this.#connection.flush();
      this.regulate();
    });
  }
}

function parseOp(data: Buffer, isBinary: boolean): Op {
  if (isBinary) throw invalid('op', 'must be sent as JSON text, not in a binary frame');
  const op = parseJson(data.toString(), 'op');
  if (typeof op === 'object' && op !== null && !Array.isArray(op)) return op as Op;
  throw invalid('op', 'must be a JSON object');
}
