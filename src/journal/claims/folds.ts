import { MultiMap } from '../../common/collections.js';
import type { Area } from '../../paths/area.js';
import { PathIndex } from '../../paths/path-index.js';
import { oldestFirst } from '../../protocol/ids.js';
import type { Claim, FeedEvent } from '../../protocol/rows.js';
import { Fold } from '../fold.js';

/** What is held, or asked for. */
export type Hold = Pick<Claim, 'agent' | 'paths' | 'files' | 'locks' | 'mode'>;

export type Waiter = Omit<Claim, 'fence' | 'ttlSeconds' | 'ticket'>;

abstract class Holds<Kept extends Hold & { id: string }> extends Fold<Kept> {
  readonly #byArea = new PathIndex<string>();
  readonly #byLock = new MultiMap<string, string>();
  readonly #byAgent = new MultiMap<string, string>();

  ofAgent(agent: string): Kept[] {
    return this.#inOrder(this.#byAgent.get(agent));
  }

  meeting(area: Area): Kept[] {
    return this.size === 0 ? [] : this.#inOrder(this.#byArea.meeting(area));
  }

  /** Those that can't be held beside `hold`. An agent's own paths can; its own locks can't. */
  rivalsOf(hold: Hold): Kept[] {
    if (this.size === 0) return [];
    const ids = new Set(hold.locks.flatMap((lock) => [...this.#byLock.get(lock)]));
    for (const id of this.#byArea.meeting(hold)) {
      if (this.require(id).agent !== hold.agent) ids.add(id);
    }
    return this.#inOrder(ids).filter(({ mode }) => [mode, hold.mode].includes('exclusive'));
  }

  protected override reindex(before: Kept | undefined, after: Kept | undefined): void {
    if (before) this.#byAgent.delete(before.agent, before.id);
    if (after) this.#byAgent.add(after.agent, after.id);
    // What a row holds never changes; only who holds it, and until when.
    if (before && !after) {
      this.#byArea.delete(before.id);
      for (const lock of before.locks) this.#byLock.delete(lock, before.id);
    } else if (after && !before) {
      this.#byArea.set(after.id, after);
      for (const lock of after.locks) this.#byLock.add(lock, after.id);
    }
  }

  #inOrder(ids: Iterable<string>): Kept[] {
    return [...ids].sort(oldestFirst).map((id) => this.require(id));
  }
}

export class Claims extends Holds<Claim> {
  readonly name = 'claims';
  protected readonly noun = 'live claim';
  readonly #byTicket = new MultiMap<string, string>();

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
    if (before?.ticket !== undefined) this.#byTicket.delete(before.ticket, before.id);
    if (after?.ticket !== undefined) this.#byTicket.add(after.ticket, after.id);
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
