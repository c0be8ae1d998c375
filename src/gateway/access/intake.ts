import { LIMITS } from '../../protocol/limits.js';
import type { Connection } from '../fan-out/connection.js';
import type { Services } from '../services.js';
import { dismissIfDue } from './dismissal.js';
import { Lane, type Turn, weightOf } from './shares.js';

export interface Valve {
  pause(): void;
  resume(): void;
}

export interface Frame {
  data: Buffer;
  isBinary: boolean;
}

/** Refuses a client that is at its limit. */
export type TakeTurn = (isRead: boolean) => Turn;

export interface Performer {
  /** Queues the answer on the connection, a refusal too. */
  perform(frame: Frame, takeTurn: TakeTurn): Promise<void>;
  /** The socket has closed, and all that it sent has been started. */
  finish(): void;
}

/**
 * Paces the ops of one socket. What there is no room for yet is held, in order, and the socket is
 * not read meanwhile: so a flood piles up at its sender, and nothing need be refused.
 */
export class Intake {
  readonly #connection: Connection;
  readonly #valve: Valve;
  readonly #services: Services;
  readonly #performer: Performer;
  #lane: Lane | undefined;
  /** At most what one read of the socket brought. */
  #held: Frame[] = [];
  #answered: (Turn | undefined)[] = [];
  #unanswered = 0;
  #isClosed = false;

  constructor(connection: Connection, valve: Valve, services: Services, performer: Performer) {
    this.#connection = connection;
    this.#valve = valve;
    this.#services = services;
    this.#performer = performer;
  }

  receive(frame: Frame): void {
    this.#connection.isAnswering = true;
    if (this.#held.length === 0 && this.#hasRoom()) void this.#start(frame);
    else if (this.#held.push(frame) === 1) this.#valve.pause();
  }

  /** Starts as many of the held ops as there is room for now. */
  proceed(): void {
    if (this.#held.length === 0) return;
    let started = 0;
    for (const frame of this.#held) {
      if (!this.#hasRoom()) break;
      started += 1;
      void this.#start(frame);
    }
    this.#held.splice(0, started);
    if (this.#held.length > 0) return;
    if (this.#isClosed) this.#performer.finish();
    else this.#valve.resume();
  }

  closed(): void {
    this.#isClosed = true;
    if (this.#held.length === 0) this.#performer.finish();
    else this.proceed();
  }

  #hasRoom(): boolean {
    const unreadBytes = this.#isClosed ? 0 : this.#connection.transport.socket.writableLength;
    if (unreadBytes > LIMITS.liveBytesPerConnection) return false;
    if (this.#unanswered >= LIMITS.callsPerConnection) return false;
    return !this.#lane || this.#services.shares.hasRoom(this.#lane);
  }

  async #start(frame: Frame): Promise<void> {
    const { shares, clock } = this.#services;
    const { grant, transport } = this.#connection;
    const bytes = frame.data.length;
    let turn: Turn | undefined;
    this.#unanswered += 1;
    await this.#performer.perform(frame, (isRead) => {
      this.#lane ??= new Lane(grant, transport.socket);
      return (turn = shares.begin(this.#lane, weightOf(isRead, bytes)));
    });
    if (this.#answered.push(turn) === 1) void clock.yield().then(() => this.#flush());
  }

  /**
   * Answers that are ready together share a write, and none waits behind a long broadcast. Their
   * room is freed only now, so that ops which are answered on the spot can't keep the thread.
   */
  #flush(): void {
    for (const turn of this.#answered) turn?.end();
    this.#unanswered -= this.#answered.length;
    this.#answered = [];
    this.#connection.flush();
    this.proceed();
    this.#connection.isAnswering = this.#unanswered + this.#held.length > 0;
    dismissIfDue(this.#connection, this.#services.fanOut);
  }
}
