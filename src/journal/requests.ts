import { MultiMap } from '../common/collections.js';
import { namesReaching } from '../protocol/agents.js';
import { atLimit } from '../protocol/errors.js';
import { oldestFirst } from '../protocol/ids.js';
import { LIMITS } from '../protocol/limits.js';
import type { FeedEvent, Handover, Review } from '../protocol/rows.js';
import { Fold } from './fold.js';
import { IdIndex } from './id-index.js';
import { SortedList } from './sorted-list.js';

/** Something that one agent asks of another: open at first, and kept for a while once it ends. */
abstract class Requests<Kept extends Review | Handover> extends Fold<Kept> {
  readonly #ended = new SortedList(oldestFirst);
  readonly #byTicket = new MultiMap<string, string>();
  readonly #openByName = new IdIndex();

  openFor(agent: string): Kept[] {
    return Array.from(this.#openByName.ids(namesReaching(agent)), (id) => this.require(id));
  }

  ofTicket(ticket: string): Kept[] {
    return [...this.#byTicket.get(ticket)].sort(oldestFirst).map((id) => this.require(id));
  }

  requireRoom(): void {
    if (this.size - this.#ended.size >= LIMITS.requestsPerProject) {
      throw atLimit(`open ${this.name}`, LIMITS.requestsPerProject);
    }
  }

  apply({ kind, data }: FeedEvent): void {
    if (!kind.startsWith(`${this.noun}.`)) return;
    const row = data as Kept;
    this.set(row.id, row);
    const [oldest] = this.#ended;
    if (oldest && this.#ended.size > LIMITS.requestsPerProject) this.set(oldest, undefined);
  }

  protected override reindex(before: Kept | undefined, after: Kept | undefined): void {
    if (before && before.state !== 'open') this.#ended.delete(before.id);
    if (after && after.state !== 'open') this.#ended.add(after.id);
    if (before?.ticket !== undefined) this.#byTicket.delete(before.ticket, before.id);
    if (after?.ticket !== undefined) this.#byTicket.add(after.ticket, after.id);
    const [was, is] = [before, after].map((row) => row && awaited(row));
    if (before && was !== undefined) this.#openByName.delete(was, before.id);
    if (after && is !== undefined) this.#openByName.add(is, after.id);
  }
}

export class Reviews extends Requests<Review> {
  readonly name = 'reviews';
  protected readonly noun = 'review';
}

export class Handovers extends Requests<Handover> {
  readonly name = 'handovers';
  protected readonly noun = 'handover';
}

/** Who it waits for, if it names anybody. */
function awaited(request: Review | Handover): string | undefined {
  if (request.state !== 'open') return undefined;
  if (!('subject' in request)) return request.to;
  return request.stale ? undefined : request.reviewer;
}
