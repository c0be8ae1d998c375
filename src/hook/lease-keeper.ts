import type { BoardcastClient, BoardcastError, Claim } from '../client/index.js';
import { isTransient } from '../client/refusal.js';
import { AwakeClock } from '../common/awake-clock.js';
import { Deadlines } from '../common/deadlines.js';
import { asRefusal } from '../protocol/errors.js';
import { systemClock } from '../runtime/index.js';

const RETRY_MS = 1_000;
const SHORTEST_PAUSE_MS = 100;
/** A request that went out on a network which has since gone is never answered. */
const ANSWER_WITHIN_MS = 10_000;

export interface LeaseWatcher {
  /** The lease began anew no sooner than it was asked for, which was this long ago. */
  onRenewed(askedAgoMs: number): void;
  onLost(refusal: BoardcastError): void;
}

/** Renews claims until it is stopped, each until it is released or lost. */
export class LeaseKeeper {
  readonly #client: BoardcastClient;
  readonly #watcher: LeaseWatcher | undefined;
  readonly #kept = new Map<string, { claim: Claim; project: string }>();
  readonly #timers = new Deadlines<string>(new AwakeClock(systemClock, () => this.#renewAll()));
  #isStopped = false;

  constructor(client: BoardcastClient, watcher?: LeaseWatcher) {
    this.#client = client;
    this.#watcher = watcher;
  }

  /** At a third of the lease, so that two renewals in a row can fail. */
  keep(claim: Claim, project = this.#client.project): void {
    if (this.#isStopped) return;
    this.#kept.set(claim.id, { claim, project });
    this.#renewAfter(Math.max((claim.ttlSeconds * 1_000) / 3, SHORTEST_PAUSE_MS), claim, project);
  }

  /** Keeps a claim that an earlier process took, and that may be about to end. */
  adopt(claim: Claim): void {
    if (this.#isStopped || this.#kept.has(claim.id)) return;
    this.keep(claim);
    this.#renewAfter(0, claim, this.#client.project);
  }

  stop(): void {
    this.#isStopped = true;
    this.#kept.clear();
    this.#timers.clear();
  }

  /** After a sleep, a server on another machine has gone on counting. */
  #renewAll(): void {
    for (const { claim, project } of this.#kept.values()) this.#renewAfter(0, claim, project);
  }

  #renewAfter(delayMs: number, claim: Claim, project: string): void {
    this.#timers.after(claim.id, delayMs, () => void this.#renew(claim, project));
  }

  async #renew(claim: Claim, project: string): Promise<void> {
    const { id, agent } = claim;
    const askedAtMs = performance.now();
    try {
      const input = { project, agent, claims: [id] };
      const { claims } = await this.#client.call('claims/renew', input, {
        timeoutMs: ANSWER_WITHIN_MS,
      });
      if (!this.#kept.has(id)) return;
      this.keep(claims[0] ?? claim, project);
      this.#watcher?.onRenewed(performance.now() - askedAtMs);
    } catch (error) {
      if (!this.#kept.has(id)) return;
      const refusal = asRefusal(error);
      if (isTransient(refusal)) return this.#renewAfter(RETRY_MS, claim, project);
      this.#kept.delete(id);
      this.#watcher?.onLost(refusal);
    }
  }
}
