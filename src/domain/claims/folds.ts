import { MultiMap } from '../../common/collections.js';
import type { Area } from '../../paths/area.js';
import { type Hold, HoldIndex } from '../../paths/hold-index.js';
import type { Claim, FeedEvent } from '../../protocol/rows.js';
import { Fold } from '../../journal/fold.js';

export type { Hold };

export type Waiter = Omit<Claim, 'fence' | 'ttlSeconds' | 'ticket'> & {
  createdAtMs?: number;
  toldOfTurn?: boolean;
};

abstract class Holds<Kept extends Hold & { id: string }> extends Fold<Kept> {
  readonly index = new HoldIndex<Kept>();

  ofAgent(agent: string): readonly Kept[] {
    return this.index.ofAgent(agent);
  }

  meeting(area: Area): Kept[] {
    return this.index.meeting(area);
  }

  /** Those that can't be held beside `hold`. An agent's own paths can; its own locks can't. */
  rivalsOf(hold: Hold): Kept[] {
    return this.index.rivalsOf(hold);
  }

  protected override reindex(before: Kept | undefined, after: Kept | undefined): void {
    this.index.replace(before, after);
  }
}

export class Claims extends Holds<Claim> {
  readonly name = 'claims';
  protected readonly noun = 'live claim';
  readonly #byTicket = new MultiMap<string, string>();
  readonly #ofTicketsByAgent = new MultiMap<string, Claim>();
  readonly #byFence = new Map<number, Claim>();

  withFence(fence: number): Claim | undefined {
    return this.#byFence.get(fence);
  }

  /** Oldest first. */
  withoutTicket(agent: string): readonly Claim[] {
    const all = this.ofAgent(agent);
    const ofTickets = this.#ofTicketsByAgent.get(agent);
    return ofTickets.size === 0 ? all : all.filter((claim) => !ofTickets.has(claim));
  }

  ofTicket(ticket: string): Claim[] {
    return Array.from(this.#byTicket.get(ticket), (id) => this.require(id));
  }

  apply({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('claim.')) return;
    const claim = data as Claim;
    this.set(claim.id, kind === 'claim.released' || kind === 'claim.expired' ? undefined : claim);
  }

  protected override reindex(before: Claim | undefined, after: Claim | undefined): void {
    super.reindex(before, after);
    if (before && before.fence !== after?.fence) this.#byFence.delete(before.fence);
    if (after) this.#byFence.set(after.fence, after);
    if (before?.ticket !== undefined) {
      this.#byTicket.delete(before.ticket, before.id);
      this.#ofTicketsByAgent.delete(before.agent, before);
    }
    if (after?.ticket !== undefined) {
      this.#byTicket.add(after.ticket, after.id);
      this.#ofTicketsByAgent.add(after.agent, after);
    }
  }
}

/** The queue. Its order is the order of the ids. */
export class Waiters extends Holds<Waiter> {
  readonly name = 'waiters';
  protected readonly noun = 'waiter';

  apply({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('wait.')) return;
    const waiter = data as Waiter;
    this.set(waiter.id, kind === 'wait.left' ? undefined : waiter);
  }
}

/** The highest fence so far, which must outlast the claim that carried it. */
export class Fence extends Fold<{ id: string; value: number }> {
  readonly name = 'fence';
  protected readonly noun = 'fence';

  get last(): number {
    return this.get('last')?.value ?? 0;
  }

  apply({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('claim.')) return;
    const { fence } = data as Claim;
    if (fence > this.last) this.set('last', { id: 'last', value: fence });
  }
}
