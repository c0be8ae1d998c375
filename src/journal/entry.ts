import type { StoredToken } from '../protocol/operations/tokens.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { Head } from './log-state.js';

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
  | { type: 'graph'; log: string; head: Head }
  /** The whole row after the change, in an entry of the `WHOLE_SERVER`. */
  | { type: 'token'; token: StoredToken }
  | ({ type: 'receipt' } & Receipt);

/** One transaction: all of its records are stored, or none. */
export interface Entry {
  project: string;
  records: JournalRecord[];
}

export function removesProject(event: Pick<FeedEvent, 'kind'>): boolean {
  return event.kind === 'project.removed';
}
