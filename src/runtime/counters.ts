import { ACTOR_NAMES, type ActorName } from './actor.js';
import { type Stage, STAGE_NAMES, stopwatchMs } from './stages.js';

const TOTALS = ['snapshotReads', 'feedReads'] as const;
const PER_ACTOR = [
  'callsSent',
  'callsReceived',
  'beats',
  'loopDelayMicroseconds',
  'busyMicroseconds',
] as const;
const PER_STAGE = ['runs', 'microseconds'] as const;

export type CounterName =
  | (typeof TOTALS)[number]
  | `${ActorName}.${(typeof PER_ACTOR)[number]}`
  | `${Stage}.${(typeof PER_STAGE)[number]}`;

const NAMES: CounterName[] = [
  ...TOTALS,
  ...ACTOR_NAMES.flatMap((actor) => PER_ACTOR.map((name) => `${actor}.${name}` as const)),
  ...STAGE_NAMES.flatMap((stage) => PER_STAGE.map((name) => `${stage}.${name}` as const)),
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

  /** Records one run of a stage. Both times are of `stopwatchMs`. */
  time(stage: Stage, fromMs: number, toMs = stopwatchMs()): void {
    this.add(`${stage}.runs`);
    this.add(`${stage}.microseconds`, Math.max(0, toMs - fromMs) * 1000);
  }

  mailboxDepth(actor: ActorName): number {
    return Math.max(0, this.get(`${actor}.callsSent`) - this.get(`${actor}.callsReceived`));
  }
}
