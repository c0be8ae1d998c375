import { ACTOR_NAMES, type ActorName } from './actor.js';

const TOTALS = ['snapshotReads', 'feedReads'] as const;
const PER_ACTOR = ['callsSent', 'callsReceived', 'beats', 'loopDelayMicroseconds'] as const;

export type CounterName = (typeof TOTALS)[number] | `${ActorName}.${(typeof PER_ACTOR)[number]}`;

const NAMES: CounterName[] = [
  ...TOTALS,
  ...ACTOR_NAMES.flatMap((actor) => PER_ACTOR.map((name) => `${actor}.${name}` as const)),
];
const SLOTS = Object.fromEntries(NAMES.map((name, slot) => [name, slot])) as Record<
  CounterName,
  number
>;

/** Figures in shared memory: any thread reads them without a call, and they outlive a restart. */
export class Counters {
  readonly memory: SharedArrayBuffer;
  readonly #slots: BigInt64Array;

  constructor(memory = new SharedArrayBuffer(NAMES.length * BigInt64Array.BYTES_PER_ELEMENT)) {
    this.memory = memory;
    this.#slots = new BigInt64Array(memory);
  }

  get(name: CounterName): number {
    return Number(Atomics.load(this.#slots, SLOTS[name]));
  }

  set(name: CounterName, value: number): void {
    Atomics.store(this.#slots, SLOTS[name], BigInt(Math.round(value)));
  }

  add(name: CounterName, amount = 1): void {
    Atomics.add(this.#slots, SLOTS[name], BigInt(Math.round(amount)));
  }

  mailboxDepth(actor: ActorName): number {
    return Math.max(0, this.get(`${actor}.callsSent`) - this.get(`${actor}.callsReceived`));
  }
}
