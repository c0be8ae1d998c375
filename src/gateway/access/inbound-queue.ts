import { LIMITS } from '../../protocol/limits.js';
import type { Connection } from '../fan-out/connection.js';
import { dismissIfDue } from '../fan-out/fan-out.js';
import type { Services } from '../services.js';
import { ConnectionLoad, type Permit, weightOf } from './fair-limiter.js';

export interface Pausable {
  pause(): void;
  resume(): void;
}

export interface Frame {
  data: Buffer;
  isBinary: boolean;
}

/** Refuses a client that is at its limit. */
export type TakePermit = (isRead: boolean) => Permit;

export interface OpHandler {
  /** As its last op named it, unchecked. */
  readonly project: unknown;
  /** Queues the answer on the connection, a refusal too. */
  perform(frame: Frame, takePermit: TakePermit): Promise<void>;
  /** The socket has closed, and all that it sent has been started. */
  finish(): void;
}

/**
 * Paces the ops of one socket. What there is no room for yet is held, in order, and the socket is
 * not read meanwhile: so a flood piles up at its sender, and nothing need be refused.
 */
export class InboundQueue {
  readonly #connection: Connection;
  readonly #reader: Pausable;
  readonly #services: Services;
  readonly #handler: OpHandler;
  #load: ConnectionLoad | undefined;
  /** At most what one read of the socket brought. */
  #held: Frame[] = [];
  #answered: (Permit | undefined)[] = [];
  #unanswered = 0;
  #lastTurn = -1;
  #isClosed = false;

  constructor(connection: Connection, reader: Pausable, services: Services, handler: OpHandler) {
    this.#connection = connection;
    this.#reader = reader;
    this.#services = services;
    this.#handler = handler;
  }

  receive(frame: Frame): void {
    this.#connection.isAnswering = true;
    if (this.#held.length === 0 && this.#hasRoom()) this.#start(frame);
    else if (this.#held.push(frame) === 1) this.#reader.pause();
  }

  /** Starts as many of the held ops as there is room for now. */
  proceed(): void {
    if (this.#held.length === 0) return;
    let started = 0;
    for (const frame of this.#held) {
      if (!this.#hasRoom()) break;
      started += 1;
      this.#start(frame);
    }
    this.#held.splice(0, started);
    if (this.#held.length > 0) return;
    if (this.#isClosed) this.#handler.finish();
    else this.#reader.resume();
  }

  closed(): void {
    this.#isClosed = true;
    if (this.#held.length === 0) this.#handler.finish();
    else this.proceed();
  }

  #hasRoom(): boolean {
    const unreadBytes = this.#isClosed ? 0 : this.#connection.transport.socket.writableLength;
    if (unreadBytes > LIMITS.liveBytesPerConnection) return false;
    if (this.#unanswered >= LIMITS.callsPerConnection) return false;
    const { limiter, budget } = this.#services;
    if (this.#load && !limiter.hasRoom(this.#load)) return false;
    return (
      (this.#held.length === 0 && this.#lastTurn !== budget.turn) ||
      budget.hasRoomFor(this, this.#handler.project)
    );
  }

  #start(frame: Frame): void {
    const { limiter, budget } = this.#services;
    const { grant, transport } = this.#connection;
    const bytes = frame.data.length;
    let permit: Permit | undefined;
    this.#unanswered += 1;
    this.#lastTurn = budget.turn;
    budget.spend(weightOf(false, bytes));
    const answered = this.#handler.perform(frame, (isRead) => {
      this.#load ??= new ConnectionLoad(grant, transport.socket);
      return (permit = limiter.begin(this.#load, weightOf(isRead, bytes)));
    });
    void answered.then(() => {
      if (this.#answered.push(permit) === 1) budget.atTurnEnd(() => this.#flush());
    });
  }

  /**
   * Answers that are ready together share a write, and none waits behind a long broadcast. Their
   * room is freed only now, so that ops which are answered on the spot can't keep the thread.
   */
  #flush(): void {
    for (const permit of this.#answered) permit?.end();
    this.#unanswered -= this.#answered.length;
    this.#answered = [];
    this.#connection.flush();
    this.proceed();
    this.#connection.isAnswering = this.#unanswered + this.#held.length > 0;
    dismissIfDue(this.#connection, this.#services.fanOut);
  }
}
