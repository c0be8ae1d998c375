// How the journal's logs are asked for.
import type { FeedEvent } from '../protocol/rows.js';

export interface LogId {
  project: string;
  /** The root log, or a named graph's. */
  log: string;
}

/** Where a reader asks to begin. */
export interface StartPosition {
  after?: number | undefined;
  consumer?: string | undefined;
  epoch?: string | undefined;
}

export interface Start {
  epoch: string;
  offset: number;
}

export interface EventRange {
  log: LogId;
  after: number;
  through: number;
  kinds?: string | undefined;
  /** A first transaction is read whole even if it is over these two. */
  limit: number;
  bytes: number;
}

export interface EventPage {
  events: FeedEvent[];
  /** Past the events that the filter hid, too. */
  lastOffset: number;
}

export interface EncodedPage {
  /** It has a buffer to itself, which is moved from thread to thread. */
  frame: Uint8Array<ArrayBuffer>;
  lastOffset: number;
}
