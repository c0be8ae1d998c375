/** How an actor is doing. The totals run on across its restarts. */
export interface ActorStats {
  /** Messages that have been posted to it and not yet received. */
  mailboxDepth: number;
  /** Messages that it has received, and how long they had waited, in all. */
  received: number;
  mailboxMs: number;
  restarts: number;
  /** Four a second while its thread turns. These three stay 0 for an actor without a thread. */
  beats: number;
  /** How late its last beat was. */
  loopDelayMs: number;
  /** How long its present thread's event loop has not been waiting. */
  busyMs: number;
}

const FIGURES = [
  'posted',
  'received',
  'lost',
  'mailboxMicroseconds',
  'restarts',
  'beats',
  'loopDelayMicroseconds',
  'busyMicroseconds',
] as const;
type Figure = (typeof FIGURES)[number];

/** Figures in shared memory: any thread reads them without a call, even of one that is stuck. */
export class Stats {
  readonly memory: SharedArrayBuffer;
  readonly #names: readonly string[];
  readonly #slots: BigInt64Array;

  constructor(
    names: readonly string[],
    memory = new SharedArrayBuffer(names.length * FIGURES.length * BigInt64Array.BYTES_PER_ELEMENT),
  ) {
    this.memory = memory;
    this.#names = names;
    this.#slots = new BigInt64Array(memory);
  }

  add(actor: string, figure: Figure, amount = 1): void {
    Atomics.add(this.#slots, this.#slotOf(actor, figure), BigInt(Math.round(amount)));
  }

  set(actor: string, figure: Figure, value: number): void {
    Atomics.store(this.#slots, this.#slotOf(actor, figure), BigInt(Math.round(value)));
  }

  of(actor: string): ActorStats {
    const get = (figure: Figure): number =>
      Number(Atomics.load(this.#slots, this.#slotOf(actor, figure)));
    return {
      mailboxDepth: Math.max(0, get('posted') - get('received') - get('lost')),
      received: get('received'),
      mailboxMs: get('mailboxMicroseconds') / 1000,
      restarts: get('restarts'),
      beats: get('beats'),
      loopDelayMs: get('loopDelayMicroseconds') / 1000,
      busyMs: get('busyMicroseconds') / 1000,
    };
  }

  #slotOf(actor: string, figure: Figure): number {
    const row = this.#names.indexOf(actor);
    if (row < 0) throw new TypeError(`there is no actor named ${actor}`);
    return row * FIGURES.length + FIGURES.indexOf(figure);
  }
}
