import type { FeedEvent } from '../protocol/rows.js';

export interface LogId {
  project: string;
  log: string;
}

export interface Receipt {
  agent: string;
  requestId: string;
  digest: string;
  answer: unknown;
  tsMs: number;
}

export type JournalRecord =
  | {
      type: 'events';
      log: string;
      events: FeedEvent[];
    } /** Without an offset, the consumer is removed. */
  | { type: 'consumer'; log: string; consumer: string; offset?: number }
  | ({ type: 'receipt' } & Receipt);

/** One transaction: all of its records are stored, or none. */
export interface Entry {
  project: string;
  records: JournalRecord[];
}

export function removesProject(event: FeedEvent): boolean {
  return event.kind === 'project.removed';
}
