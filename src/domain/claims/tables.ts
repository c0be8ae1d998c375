import { Table } from '../../journal/table.js';
import { type Hold, HoldIndex } from '../../paths/hold-index.js';
import type { Claim, FeedEvent } from '../../protocol/rows.js';

export type { Hold };

export type Waiter = Omit<Claim, 'fence' | 'ttlSeconds' | 'ticket'> & {
  createdAtMs?: number;
  toldOfTurn?: boolean;
};

declare module '../../journal/project.js' {
  interface Project {
    claims: Claims;
    fence: Fence;
    waiters: Waiters;
  }
}

abstract class Holds<Kept extends Hold & { id: string }> extends Table<Kept> {
  readonly holds = this.view(new HoldIndex<Kept>());

  ofAgent(agent: string): readonly Kept[] {
    return this.holds.ofAgent(agent);
  }

  /** Those that can't be held beside `hold`. An agent's own paths can; its own locks can't. */
  rivalsOf(hold: Hold): Kept[] {
    return this.holds.rivalsOf(hold);
  }
}

export class Claims extends Holds<Claim> {
  readonly name = 'claims';
  protected readonly noun = 'live claim';
  readonly #byTicket = this.index(({ ticket }) => ticket);
  readonly #ofTicketsByAgent = this.index(({ ticket, agent }) =>
    ticket === undefined ? undefined : agent,
  );
  readonly #byFence = this.index<number>(({ fence }) => fence);

  withFence(fence: number): Claim | undefined {
    return this.#byFence.first(fence);
  }

  /** Oldest first. */
  withoutTicket(agent: string): readonly Claim[] {
    const all = this.ofAgent(agent);
    if (this.#ofTicketsByAgent.count(agent) === 0) return all;
    return all.filter(({ ticket }) => ticket === undefined);
  }

  ofTicket(ticket: string): Claim[] {
    return this.#byTicket.all(ticket);
  }

  protected fold({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('claim.')) return;
    const claim = data as Claim;
    this.set(claim.id, kind === 'claim.released' || kind === 'claim.expired' ? undefined : claim);
  }
}

/** The queue. Its order is the order of the ids. */
export class Waiters extends Holds<Waiter> {
  readonly name = 'waiters';
  protected readonly noun = 'waiter';

  protected fold({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('wait.')) return;
    const waiter = data as Waiter;
    this.set(waiter.id, kind === 'wait.left' ? undefined : waiter);
  }
}

/** The highest fence so far, which must outlast the claim that carried it. */
export class Fence extends Table<{ id: string; value: number }> {
  readonly name = 'fence';
  protected readonly noun = 'fence';

  get last(): number {
    return this.get('last')?.value ?? 0;
  }

  protected override weigh(): number {
    return 0;
  }

  protected fold({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('claim.')) return;
    const { fence } = data as Claim;
    if (fence > this.last) this.set('last', { id: 'last', value: fence });
  }
}
