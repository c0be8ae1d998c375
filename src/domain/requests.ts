import { atLimit } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { namesReaching } from '../protocol/names.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { Project } from '../journal/project.js';
import type { Spare } from '../journal/rules.js';
import { Table } from '../journal/table.js';

interface Request {
  id: string;
  ticket?: string | undefined;
  createdAtMs?: number | undefined;
}

interface Filters {
  id?: string;
  ticket?: string;
  after?: string;
}

/** Something that one agent asks of another: open at first, and kept for a while once it ends. */
export abstract class Requests<Kept extends Request> extends Table<Kept> {
  readonly #ended = this.retain({
    rows: LIMITS.requestsPerProject,
    covers: (row) => !this.isPending(row),
  });
  readonly #byTicket = this.index(({ ticket }) => ticket);
  readonly #currentByTicket = this.index((row) => (this.isCurrent(row) ? row.ticket : undefined));
  readonly #pending = this.index<true>((row) => this.isPending(row) || undefined);
  /** One for anyone is under the empty name. */
  readonly #pendingByName = this.index((row) =>
    this.isPending(row) ? (this.addresseeOf(row) ?? '') : undefined,
  );

  /** Whether somebody is still to act on it. */
  abstract isPending(row: Kept): boolean;

  /** Whether a change to its ticket bears on it. */
  protected abstract isCurrent(row: Kept): boolean;

  protected abstract addresseeOf(row: Kept): string | undefined;

  openFor(agent: string): Kept[] {
    return [...this.#pendingByName.rows(namesReaching(agent))];
  }

  /** Oldest first. */
  currentOf(ticket: string): Kept[] {
    return this.#currentByTicket.all(ticket);
  }

  pending(): Kept[] {
    return this.#pending.all(true);
  }

  /** Those that are addressed to nobody in particular. */
  openForAnyone(): Iterable<Kept> {
    return this.#pendingByName.rows(['']);
  }

  matching({ id, ticket, after }: Filters): Iterable<Kept> {
    if (id === undefined) {
      return ticket === undefined ? this.rows(after) : this.#byTicket.rows([ticket], after);
    }
    const row = this.get(id);
    return row && (ticket === undefined || row.ticket === ticket) ? [row] : [];
  }

  requireRoom(): void {
    if (this.size - this.#ended.size >= LIMITS.requestsPerProject) {
      throw atLimit(`open ${this.name}`, LIMITS.requestsPerProject);
    }
  }

  protected fold({ kind, data }: FeedEvent): void {
    if (kind.startsWith(`${this.noun}.`)) this.set((data as Kept).id, data as Kept);
  }
}

/** What is open, or belongs to unfinished work, never goes. */
export function longEnded<Kept extends Request>(
  table: (project: Project) => Requests<Kept>,
): Spare<Kept> {
  return {
    table,
    mayGo: (row, project, { oldMs }) =>
      !table(project).isPending(row) &&
      (row.createdAtMs ?? 0) < oldMs &&
      !project.tickets.isUnfinished(row.ticket),
  };
}
