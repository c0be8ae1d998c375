import type { LogId } from '../contracts/feed.js';
import type { FeedEvent } from '../protocol/rows.js';
import { type Head, NO_HEAD } from '../store/layout.js';
import { headAfter } from '../store/store.js';
import type { Fold } from './fold.js';
import { Entities } from '../domain/graphs/fold.js';
import type { Trial } from './trial.js';

export type { Head };

const BYTES = { log: 1_500, consumer: 500 };

/** One log of events, as far as it is kept in memory. */
export class LogState {
  readonly id: LogId;
  readonly entities: Entities;
  readonly folds: readonly Fold[];
  /** Offsets outlive their events: the head never goes back, even when the project is removed. */
  head = NO_HEAD;
  /** Every event after this offset is stored. */
  floor = 0;
  /** The offset that each consumer has committed. */
  readonly consumers = new Map<string, number>();
  readonly #trial: Trial;

  constructor(id: LogId, folds: readonly Fold[], trial: Trial) {
    this.id = id;
    this.entities = new Entities(trial);
    this.folds = [...folds, this.entities];
    this.#trial = trial;
  }

  get exists(): boolean {
    return !this.head.removed || this.consumers.size > 0;
  }

  /** An estimate of the heap that it takes. */
  get bytes(): number {
    let bytes = this.exists ? BYTES.log + BYTES.consumer * this.consumers.size : 0;
    for (const fold of this.folds) bytes += fold.bytes;
    return bytes;
  }

  apply(event: FeedEvent): void {
    this.register(headAfter(event));
    for (const fold of this.folds) fold.apply(event);
  }

  register(head: Head): void {
    const before = this.head;
    this.#trial.onEnd(() => (this.head = before));
    this.head = head;
  }

  setConsumer(consumer: string, offset: number | undefined): void {
    const before = this.consumers.get(consumer);
    this.#trial.onEnd(() => this.setConsumer(consumer, before));
    if (offset === undefined) this.consumers.delete(consumer);
    else this.consumers.set(consumer, offset);
  }
}
