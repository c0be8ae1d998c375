import type { Clock } from '../runtime/index.js';

/** A server's place in the queue. Without topics, it has left the queue. */
export interface Place {
  server: string;
  number: number;
  topics: string[];
}

/**
 * Makes the race for a subject fair. Otherwise the server nearest to NATS would always win. One
 * that has lost takes a number, and the others wait until it has tried again.
 * Only fairness depends on this: a place that is lost or ignored costs only a wait.
 */
export class Turns {
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #send: (place: Place) => void;
  readonly #others = new Map<string, Place>();
  #own: Place;
  #highest = 0;
  #onChange: (() => void) | undefined;

  constructor(server: string, clock: Clock, timeoutMs: number, send: (place: Place) => void) {
    this.#own = { server, number: 0, topics: [] };
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
    this.#send = send;
  }

  receive(place: Place): void {
    if (place.server === this.#own.server) return;
    this.#highest = Math.max(this.#highest, place.number);
    if (place.topics.length > 0) this.#others.set(place.server, place);
    else this.#others.delete(place.server);
    this.#onChange?.();
  }

  /** Resolves when no server is ahead for any of the topics. One that stalls is dropped. */
  async wait(topics: string[]): Promise<void> {
    if (this.#ahead(topics).length === 0) return;
    if (this.#own.topics.length === 0) this.#publish(++this.#highest, topics);
    await new Promise<void>((resolve) => {
      const cancel = this.#clock.after(this.#timeoutMs, () => {
        for (const { server } of this.#ahead(topics)) this.#others.delete(server);
        this.#onChange?.();
      });
      this.#onChange = () => {
        if (this.#ahead(topics).length > 0) return;
        this.#onChange = undefined;
        cancel();
        resolve();
      };
    });
  }

  /** An attempt has ended. The number is kept only for those topics that it was taken for and lost. */
  finish(lost: string[]): void {
    const { number, topics } = this.#own;
    const lostAgain = topics.filter((topic) => lost.includes(topic));
    if (lostAgain.length > 0) this.#publish(number, lostAgain);
    else if (lost.length + topics.length > 0) this.#publish(++this.#highest, lost);
  }

  #ahead(topics: string[]): Place[] {
    const own = this.#own;
    const isBefore = ({ number, server }: Place): boolean =>
      own.topics.length === 0 ||
      number < own.number ||
      (number === own.number && server < own.server);
    return [...this.#others.values()].filter(
      (other) => isBefore(other) && other.topics.some((topic) => topics.includes(topic)),
    );
  }

  #publish(number: number, topics: string[]): void {
    this.#own = { ...this.#own, number, topics };
    this.#send(this.#own);
  }
}
