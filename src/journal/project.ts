import { ROOT } from '../protocol/position.js';
import { Claims, Fence, Waiters } from './claims/folds.js';
import { type JournalRecord, removesProject } from './entry.js';
import { LogState } from './log-state.js';
import { Handovers, Reviews } from './requests.js';
import { Tickets } from './tickets/fold.js';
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

  constructor(name: string, trial: Trial) {
    this.name = name;
    const folds = [
      (this.claims = new Claims(trial)),
      (this.fence = new Fence(trial)),
      (this.waiters = new Waiters(trial)),
      (this.reviews = new Reviews(trial)),
      (this.handovers = new Handovers(trial)),
      (this.tickets = new Tickets(trial)),
    ];
    this.root = new LogState({ project: name, log: ROOT }, folds, trial);
  }

  get logs(): LogState[] {
    return [this.root];
  }

  get exists(): boolean {
    return this.logs.some((log) => log.exists);
  }

  log(_name: string): LogState {
    return this.root;
  }

  apply(record: JournalRecord): void {
    if (record.type === 'consumer')
      this.log(record.log).setConsumer(record.consumer, record.offset);
    if (record.type !== 'events') return;
    const log = this.log(record.log);
    for (const event of record.events) {
      if (removesProject(event)) for (const erased of this.logs) erased.erase();
      log.apply(event);
    }
  }
}
