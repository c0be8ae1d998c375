import type { BoardcastClient, BoardcastError, Claim } from '../../client/index.js';
import { isPassing } from '../../client/refusal.js';
import { asRefusal } from '../../protocol/errors.js';

const RETRY_MS = 1_000;
const SHORTEST_PAUSE_MS = 100;

/** Renews claims for as long as this process lives, each until it is released or lost. */
export class LeaseKeeper {
  readonly #client: BoardcastClient;
  readonly #onLost: ((refusal: BoardcastError) => void) | undefined;
  readonly #timers = new Map<string, NodeJS.Timeout>();

  constructor(client: BoardcastClient, onLost?: (refusal: BoardcastError) => void) {
    this.#client = client;
    this.#onLost = onLost;
  }

  /** At a third of the lease, so that two renewals in a row can fail. */
  keep(claim: Claim, project = this.#client.project): void {
    this.#renewAfter(Math.max((claim.ttlSeconds * 1_000) / 3, SHORTEST_PAUSE_MS), claim, project);
  }

  stop(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
    this.#timers.clear();
  }

  #renewAfter(delayMs: number, claim: Claim, project: string): void {
    clearTimeout(this.#timers.get(claim.id));
    const timer = setTimeout(() => void this.#renew(claim, project), delayMs);
    this.#timers.set(claim.id, timer.unref());
  }

  async #renew(claim: Claim, project: string): Promise<void> {
    const { id, agent } = claim;
    try {
      const { claims } = await this.#client.call('claims/renew', { project, agent, claims: [id] });
      if (this.#timers.has(id)) this.keep(claims[0] ?? claim, project);
    } catch (error) {
      if (!this.#timers.has(id)) return;
      const refusal = asRefusal(error);
      if (isPassing(refusal)) return this.#renewAfter(RETRY_MS, claim, project);
      this.#timers.delete(id);
      this.#onLost?.(refusal);
    }
  }
}
