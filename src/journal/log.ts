import type { Entry } from './entry.js';

/** Syncs entries to the store, applies them and publishes them, in the order given. */
export type Ingest = (entries: Entry[]) => Promise<void>;

/** What puts transactions in order. */
export interface Log {
  /** Resolves once the entries have been ingested. */
  append(entries: Entry[]): Promise<void>;
}

/** A server that stands alone orders its own transactions. */
export function localLog(ingest: Ingest): Log {
  return { append: ingest };
}
