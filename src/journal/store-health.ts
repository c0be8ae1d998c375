import { log } from '../common/log.js';
import { messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Sources } from '../protocol/rows.js';
import type { Cancel, Clock } from '../runtime/index.js';
import type { Ledger } from './ledger.js';
import { SHARED_TABLES } from '../store/layout.js';

const PROBE_MS = 2_000;

/**
 * Whether the store takes writes. On a full disk a small write may still find a free page, so it
 * counts as well again only when a probe as large as the largest transaction has gone through.
 */
export class StoreHealth {
  readonly #ledger: Ledger;
  readonly #clock: Clock;
  readonly #onChange: () => void;
  #health: Sources[string] | undefined;
  #cancelProbe: Cancel | undefined;
  #isStopped = false;

  constructor(ledger: Ledger, clock: Clock, onChange: () => void) {
    this.#ledger = ledger;
    this.#clock = clock;
    this.#onChange = onChange;
  }

  /** Empty until a write has failed. */
  get sources(): Sources {
    return this.#health ? { store: this.#health } : {};
  }

  failed(error: unknown): void {
    if (this.#health?.ok === false) return;
    log(messageOf(error));
    this.#tell({ ok: false, reason: messageOf(error) });
    this.#probeLater();
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancelProbe?.();
  }

  #probeLater(): void {
    if (!this.#isStopped) this.#cancelProbe = this.#clock.after(PROBE_MS, () => void this.#probe());
  }

  async #probe(): Promise<void> {
    const { tables } = this.#ledger.store;
    const place = { table: SHARED_TABLES.meta, key: ['probe'] };
    try {
      await this.#ledger.exclusively(async () => {
        await tables.write([{ ...place, value: ' '.repeat(LIMITS.transactionBytes) }]);
        await tables.write([place]);
      });
      log('the store can be written again');
      this.#tell({ ok: true });
    } catch {
      this.#probeLater();
    }
  }

  #tell(health: Sources[string]): void {
    this.#health = health;
    this.#onChange();
  }
}
