import { TIMES } from '../protocol/limits.js';
import type { Surroundings } from '../runtime/actor.js';
import { type Cancel, type Clock, every } from '../runtime/clock.js';
import { messageOf } from '../protocol/errors.js';
import { log } from '../runtime/log.js';
import type { Ledger } from './ledger.js';

const PERIOD_MS = 2_000;

/** The store's housekeeping. It keeps the tail that a restart replays to a few seconds of events. */
export class Upkeep {
  readonly #ledger: Ledger;
  readonly #clock: Clock;
  readonly #cancelTimer: Cancel;
  #round: Promise<void> | undefined;
  #lastFailure: string | undefined;

  constructor(ledger: Ledger, { clock }: Surroundings) {
    this.#ledger = ledger;
    this.#clock = clock;
    this.#cancelTimer = every(clock, PERIOD_MS, () => {
      this.#round ??= this.#attempt(() => this.#tidy()).then(() => (this.#round = undefined));
    });
  }

  async idle(): Promise<void> {
    await this.#round;
  }

  async stop(): Promise<void> {
    this.#cancelTimer();
    await this.idle();
    await this.#attempt(() => this.#ledger.checkpoint());
  }

  async #tidy(): Promise<void> {
    const ledger = this.#ledger;
    await ledger.checkpoint();
    await ledger.exclusively(() =>
      ledger.store.forgetReceipts(this.#clock.now() - TIMES.receiptMs),
    );
  }

  /** Nothing is lost by a failed round, so it is only reported, and once for a run of them. */
  async #attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.#lastFailure = undefined;
    } catch (error) {
      if (messageOf(error) !== this.#lastFailure)
        log(`the store's upkeep failed: ${messageOf(error)}`);
      this.#lastFailure = messageOf(error);
    }
  }
}
