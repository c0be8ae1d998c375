import { atLimit } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { namesReaching, oldestFirst } from '../protocol/names.js';
import type { FeedEvent, Handover, Review } from '../protocol/rows.js';
import { Fold } from './fold.js';
import { IdIndex } from './id-index.js';
import { trimmedFrom } from './retention.js';
import { SortedList } from '../common/sorted-list.js';

interface Filters {
  id?: string;
  ticket?: string;
  after?: string;
}

/** Something that one agent asks of another: open at first, and kept for a while once it ends. */
abstract class Requests<Kept extends Review | Handover> extends Fold<Kept> {
  readonly #ended = new SortedList(oldestFirst);
  readonly #byTicket = new IdIndex();
  readonly #currentByTicket = new IdIndex();
  readonly #openByName = new IdIndex();

  /** Whether somebody is still to act on it. */
  protected abstract isPending(row: Kept): boolean;

  /** Whether a change to its ticket bears on it. */
  protected abstract isCurrent(row: Kept): boolean;

  openFor(agent: string): Kept[] {
    return Array.from(this.#openByName.ids(namesReaching(agent)), (id) => this.require(id));
  }

  /** Oldest first. */
  currentOf(ticket: string): Kept[] {
    return Array.from(this.#currentByTicket.ids([ticket]), (id) => this.require(id));
  }

  *matching({ id, ticket, after }: Filters): Iterable<Kept> {
    if (id !== undefined) {
      const row = this.get(id);
      if (row && (ticket === undefined || row.ticket === ticket)) yield row;
    } else if (ticket === undefined) yield* this.rows(after);
    else for (const other of this.#byTicket.ids([ticket], after)) yield this.require(other);
  }

  requireRoom(): void {
    if (this.size - this.#ended.size >= LIMITS.requestsPerProject) {
      throw atLimit(`open ${this.name}`, LIMITS.requestsPerProject);
    }
  }

  apply(event: FeedEvent): void {
    const { kind, data } = event;
    for (const id of trimmedFrom(this.name, event)) this.set(id, undefined);
    if (!kind.startsWith(`${this.noun}.`)) return;
    const row = data as Kept;
    this.set(row.id, row);
    const [oldest] = this.#ended;
    if (oldest && this.#ended.size > LIMITS.requestsPerProject) this.set(oldest, undefined);
  }

  protected override reindex(before: Kept | undefined, after: Kept | undefined): void {
    if (before) this.#index('delete', before);
    if (after) this.#index('add', after);
  }

  #index(change: 'add' | 'delete', row: Kept): void {
    const request: Review | Handover = row;
    const name = 'subject' in request ? request.reviewer : request.to;
    if (!this.isPending(row)) this.#ended[change](row.id);
    else if (name !== undefined) this.#openByName[change](name, row.id);
    if (row.ticket === undefined) return;
    this.#byTicket[change](row.ticket, row.id);
    if (this.isCurrent(row)) this.#currentByTicket[change](row.ticket, row.id);
  }
}

export class Reviews extends Requests<Review> {
  readonly name = 'reviews';
  protected readonly noun = 'review';

  protected isPending({ state, stale }: Review): boolean {
    return state === 'open' && !stale;
  }

  protected isCurrent({ stale }: Review): boolean {
    return !stale;
  }
}

export class Handovers extends Requests<Handover> {
  readonly name = 'handovers';
  protected readonly noun = 'handover';

  protected isPending({ state }: Handover): boolean {
    return state === 'open';
  }

  protected isCurrent(handover: Handover): boolean {
    return this.isPending(handover);
  }
}
