import { stringify } from '../common/json-text.js';
import type { RowChange } from '../contracts/changes.js';
import type { Outbox } from '../contracts/outbox.js';
import { ROOT } from '../protocol/position.js';
import type { BoardMessage, FeedEvent, Ticket } from '../protocol/rows.js';
import { newsOfEvent } from '../protocol/signals.js';
import { isMove } from '../domain/tickets/ticket.js';
import type { Clock } from '../runtime/index.js';
import { queuedRow } from '../domain/claims/queue.js';
import { bytesOfEvents, type Entry, jsonOf, removesProject } from './entry.js';
import { whyDead } from '../domain/handovers/rules.js';
import type { Ledger } from './ledger.js';
import { isOpen, questionRow } from '../domain/messages/fold.js';
import type { Project } from './project.js';
import { isStale } from '../domain/reviews/rules.js';

type JournalList = 'claims' | 'queue' | 'reviews' | 'handovers' | 'questions';

type RowIds = Generator<[JournalList, string], undefined>;

const ROWS_PER_SLICE = 500;

const LIST_OF_NOUN: Record<string, JournalList | undefined> = {
  claim: 'claims',
  wait: 'queue',
  review: 'reviews',
  handover: 'handovers',
};

/** Turns committed entries into what the builder and the monitor are told. */
export class Reporter {
  readonly #ledger: Ledger;
  readonly #outbox: Outbox;
  readonly #clock: Clock;
  /** By project: the rows that a new watcher has not been sent yet. */
  readonly #unsent = new Map<string, RowIds>();
  #isSending = false;

  constructor(ledger: Ledger, outbox: Outbox, clock: Clock) {
    this.#clock = clock;
    this.#ledger = ledger;
    this.#outbox = outbox;
  }

  /** Applies an entry, and returns its events of the root log. */
  record(entry: Entry, apply: () => void): FeedEvent[] {
    const appended = entry.records.filter((record) => record.type === 'events');
    const events = appended.flatMap((record) => (record.log === ROOT ? record.events : []));
    const removal = events.find(removesProject);
    if (removal) this.#recordRemoval(this.#ledger.project(entry.project), removal);
    apply();
    if (appended.length === 0) return [];

    const project = this.#ledger.project(entry.project);
    for (const event of events) this.#recordEvent(project, event);
    for (const { log, events } of appended) {
      if (!this.#outbox.isWatched(project.name, `log ${log}`)) continue;
      const [after, bytes] = [(events[0]?.offset ?? 1) - 1, bytesOfEvents(events)];
      this.#outbox.addTransaction(project.name, { log, after, events: jsonOf(events), bytes });
    }
    this.#outbox.publish(
      project.name,
      events.map(newsOfEvent).filter((it) => it !== undefined),
    );
    return events;
  }

  /** The first rows, for a new watcher. The rest follow in slices, among those that change. */
  firstRowsOf(name: string): RowChange[] {
    this.#unsent.set(name, rowsOf(this.#ledger.project(name)));
    const rows = this.#nextRowsOf(name);
    if (this.#unsent.size > 0 && !this.#isSending) void this.#sendRest();
    return rows;
  }

  async rowsSent(projects: string[]): Promise<void> {
    while (projects.some((name) => this.#unsent.has(name))) await this.#clock.yield();
  }

  async #sendRest(): Promise<void> {
    this.#isSending = true;
    while (this.#unsent.size > 0) {
      await this.#clock.yield();
      for (const name of this.#unsent.keys()) {
        if (this.#ledger.isHalfway(name)) continue;
        if (this.#outbox.isWatched(name, 'rows'))
          this.#outbox.addRows(name, this.#nextRowsOf(name));
        else this.#unsent.delete(name);
      }
    }
    this.#isSending = false;
  }

  #nextRowsOf(name: string): RowChange[] {
    const [project, unsent] = [this.#ledger.project(name), this.#unsent.get(name)];
    const rows: RowChange[] = [];
    for (let next; (next = unsent?.next().value);) {
      if (rows.push(rowChange(project, ...next)) === ROWS_PER_SLICE) return rows;
    }
    this.#unsent.delete(name);
    return rows;
  }

  #recordEvent(project: Project, { kind, subject = '', data, changed }: FeedEvent): void {
    const noun = kind.slice(0, kind.indexOf('.'));
    const list = LIST_OF_NOUN[noun];
    if (list && this.#outbox.isWatched(project.name, 'rows')) this.#setRow(project, list, subject);
    if (noun === 'message' && this.#outbox.isWatched(project.name, 'rows')) {
      const { ask, replyTo } = data as BoardMessage;
      if (ask) this.#setRow(project, 'questions', subject);
      if (replyTo !== undefined) this.#setRow(project, 'questions', replyTo);
    }
    if (noun === 'ticket') {
      const moved = changed?.some(isMove) ?? true;
      if (moved && this.#outbox.isWatched(project.name, 'rows')) {
        for (const { id } of project.handovers.currentOf(subject))
          this.#setRow(project, 'handovers', id);
      }
      if (!this.#outbox.isWatched(project.name, 'tickets')) return;
      const ticket = project.tickets.get(subject);
      this.#outbox.setTicket(project.name, {
        id: subject,
        tsMs: (data as Ticket).updatedAtMs,
        json: ticket && stringify(ticket),
        moved,
      });
    }
  }

  #recordRemoval(project: Project, { tsMs }: FeedEvent): void {
    for (const [list, id] of this.#outbox.isWatched(project.name, 'rows') ? rowsOf(project) : []) {
      this.#outbox.setRow(project.name, { list, id, row: undefined });
    }
    if (!this.#outbox.isWatched(project.name, 'tickets')) return;
    for (const { id, updatedAtMs } of project.tickets.rows()) {
      this.#outbox.setTicket(project.name, {
        id,
        tsMs: Math.max(tsMs, updatedAtMs + 1),
        json: undefined,
        moved: true,
      });
    }
  }

  #setRow(project: Project, list: JournalList, id: string): void {
    this.#outbox.setRow(project.name, rowChange(project, list, id));
  }
}

function* rowsOf(project: Project): RowIds {
  for (const { id } of project.claims.rows()) yield ['claims', id];
  for (const { id } of project.waiters.rows()) yield ['queue', id];
  for (const id of project.messages.openIds) yield ['questions', id];
  for (const list of ['reviews', 'handovers'] as const) {
    for (const { id, state } of project[list].rows()) if (state === 'open') yield [list, id];
  }
}

/** The row as the blackboard shows it, if it does. */
function rowChange(project: Project, list: JournalList, id: string): RowChange {
  if (list === 'claims') return { list, id, row: project.claims.get(id) };
  if (list === 'queue') {
    const waiter = project.waiters.get(id);
    return { list, id, row: waiter && queuedRow(waiter) };
  }
  if (list === 'questions') {
    const message = project.messages.get(id);
    return { list, id, row: message && isOpen(message) ? questionRow(message) : undefined };
  }
  const request = project[list].get(id);
  if (request?.state !== 'open') return { list, id, row: undefined };
  const { agent, ticket, createdAtMs } = request;
  if (!('subject' in request)) {
    const dead = whyDead(project, request);
    return { list: 'handovers', id, row: { id, agent, to: request.to, ticket, createdAtMs, dead } };
  }
  if (isStale(project, request)) return { list, id, row: undefined };
  const { subject, reviewer, commit } = request;
  return {
    list: 'reviews',
    id,
    row: { id, agent, subject, reviewer, commit, ticket, createdAtMs },
  };
}
