import type { Clock } from '../runtime/clock.js';

/** A server's place in line. Without topics, it has left the line. */
export interface Ticket {
  server: string;
  number: number;
  topics: string[];
}

/**
 * Makes the race for a subject fair. Left alone, the server nearest to NATS would win it every
 * time. So one that has lost draws a number, and the others hold back until it has had its go.
 * Nothing but fairness rests on this: a ticket that is lost or ignored costs only a wait.
 */
export class Turns {
  readonly #clock: Clock;
  readonly #patienceMs: number;
  readonly #send: (ticket: Ticket) => void;
  readonly #others = new Map<string, Ticket>();
  #own: Ticket;
  #highest = 0;
  #onHeard: (() => void) | undefined;

  constructor(server: string, clock: Clock, patienceMs: number, send: (ticket: Ticket) => void) {
    this.#own = { server, number: 0, topics: [] };
    this.#clock = clock;
    this.#patienceMs = patienceMs;
    this.#send = send;
  }

  hear(ticket: Ticket): void {
    if (ticket.server === this.#own.server) return;
    this.#highest = Math.max(this.#highest, ticket.number);
    if (ticket.topics.length > 0) this.#others.set(ticket.server, ticket);
    else this.#others.delete(ticket.server);
    this.#onHeard?.();
  }

  /** Resolves when no server is ahead for any of the topics. One that stalls loses its place. */
  async wait(topics: string[]): Promise<void> {
    if (this.#ahead(topics).length === 0) return;
    if (this.#own.topics.length === 0) this.#show(++this.#highest, topics);
    await new Promise<void>((resolve) => {
      const cancel = this.#clock.after(this.#patienceMs, () => {
        for (const { server } of this.#ahead(topics)) this.#others.delete(server);
        this.#onHeard?.();
      });
      this.#onHeard = () => {
        if (this.#ahead(topics).length > 0) return;
        this.#onHeard = undefined;
        cancel();
        resolve();
      };
    });
  }

  /** A go has ended. The number is kept only for those topics that it was drawn for and lost. */
  went(lost: string[]): void {
    const { number, topics } = this.#own;
    const stillOwed = topics.filter((topic) => lost.includes(topic));
    if (stillOwed.length > 0) this.#show(number, stillOwed);
    else if (lost.length + topics.length > 0) this.#show(++this.#highest, lost);
  }

  #ahead(topics: string[]): Ticket[] {
    const own = this.#own;
    const isBefore = ({ number, server }: Ticket): boolean =>
      own.topics.length === 0 ||
      number < own.number ||
      (number === own.number && server < own.server);
    return [...this.#others.values()].filter(
      (other) => isBefore(other) && other.topics.some((topic) => topics.includes(topic)),
    );
  }

  #show(number: number, topics: string[]): void {
    this.#own = { ...this.#own, number, topics };
    this.#send(this.#own);
  }
}
