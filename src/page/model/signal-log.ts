import type { Signal } from '../../client/index.js';

export const SIGNALS_KEPT = 2_000;

/** The newest signals of one epoch, oldest first: the past as it was read, then those pushed. */
export class SignalLog {
  #signals: Signal[] = [];
  #past = new Set<string>();

  get signals(): readonly Signal[] {
    return this.#signals;
  }

  add(pushed: readonly Signal[]): void {
    this.#signals = this.#signals.concat(this.#beyondPast(pushed)).slice(-SIGNALS_KEPT);
  }

  /** The past is read after the stream has begun, so the two may overlap but leave no gap. */
  setPast(past: readonly Signal[]): void {
    this.#past = new Set(past.map(({ cursor }) => cursor));
    this.#signals = past.concat(this.#beyondPast(this.#signals)).slice(-SIGNALS_KEPT);
  }

  #beyondPast(signals: readonly Signal[]): Signal[] {
    return signals.filter(({ cursor }) => !this.#past.has(cursor));
  }
}
