import { getOrCreate } from '../common/collections.js';
import { notFound } from '../protocol/errors.js';
import { ROOT } from '../protocol/position.js';
import { Agents } from './agents.js';
import { Claims, Fence, Waiters } from '../domain/claims/folds.js';
import type { JournalRecord } from './entry.js';
import { Inboxes } from '../domain/inbox/fold.js';
import { LogState } from './log-state.js';
import { Messages } from '../domain/messages/fold.js';
import { Handovers, Reviews } from './requests.js';
import { Tickets } from '../domain/tickets/fold.js';
import { History } from '../domain/tickets/history.js';
import type { Trial } from './trial.js';

/** All that the journal knows of one project. */
export class Project {
  readonly name: string;
  readonly root: LogState;
  readonly claims: Claims;
  readonly fence: Fence;
  readonly waiters: Waiters;
  readonly reviews: Reviews;
  readonly handovers: Handovers;
  readonly tickets: Tickets;
  readonly history: History;
  readonly agents: Agents;
  readonly messages: Messages;
  readonly inboxes: Inboxes;
  readonly #graphs = new Map<string, LogState>();
  readonly #trial: Trial;

  constructor(name: string, trial: Trial, _startedAtMs = 0) {
    this.name = name;
    this.#trial = trial;
    this.tickets = new Tickets(trial);
    const folds = [
      (this.claims = new Claims(trial)),
      (this.fence = new Fence(trial)),
      (this.waiters = new Waiters(trial)),
      (this.reviews = new Reviews(trial)),
      (this.handovers = new Handovers(trial)),
      (this.history = new History(trial, this.tickets)),
      this.tickets,
      (this.agents = new Agents(trial)),
      (this.messages = new Messages(trial)),
      (this.inboxes = new Inboxes(trial)),
    ];
    this.root = new LogState({ project: name, log: ROOT }, folds, trial);
  }

  get logs(): LogState[] {
    return [this.root, ...this.#graphs.values()];
  }

  get graphNames(): string[] {
    return [...this.#graphs].filter(([, log]) => log.exists).map(([name]) => name);
  }

  get exists(): boolean {
    if (this.root.exists) return true;
    for (const graph of this.#graphs.values()) if (graph.exists) return true;
    return false;
  }

  get bytes(): number {
    return this.logs.reduce((sum, log) => sum + log.bytes, 0);
  }

  log(name: string): LogState {
    if (name === ROOT) return this.root;
    const graph = this.#graphs.get(name);
    if (!graph?.exists) throw notFound('registered graph', name);
    return graph;
  }

  /** As `log`, but for a graph that isn't registered too. */
  keptLog(name: string): LogState {
    if (name === ROOT) return this.root;
    return getOrCreate(this.#graphs, name, () => {
      this.#trial.onEnd(() => this.#graphs.delete(name));
      return new LogState({ project: this.name, log: name }, [], this.#trial);
    });
  }

  apply(record: Exclude<JournalRecord, { type: 'receipt' | 'token' }>): void {
    const log = this.keptLog(record.log);
    if (record.type === 'graph') return log.register(record.head);
    if (record.type === 'consumer') return log.setConsumer(record.consumer, record.offset);
    for (const event of record.events) log.apply(event);
  }
}
