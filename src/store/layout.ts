// Where things are stored. A later build may add tables, but never changes what one of these means.
// Its tables hold checksummed JSON too, so that this build verifies them and backs them up.
import type { LogId } from '../contracts/feed.js';
import { ROOT } from '../protocol/position.js';
import type { Key } from './tables.js';

/**
 * Raise this when an older build would misread a store: it then refuses it untouched. Every earlier
 * format is still read. 2 has the layout of 1, with rows that 0.2 can't load or would not heed.
 */
export const FORMAT = 2;

export interface Head {
  offset: number;
  tx: number;
  /** The log has not been written to, or registered, since the project was new or removed. */
  removed?: boolean;
}

export const NO_HEAD: Head = { offset: 0, tx: 0, removed: true };

/** The offset that some saved rows stand at, and how many they are. */
export interface Checkpoint {
  offset: number;
  rows: number;
}

/** Every key of a log's tables begins with the log's prefix. */
export const ROOT_TABLES = {
  /** prefix: the head */
  heads: 'heads',
  /** prefix: the offset through which events have been pruned */
  floors: 'floors',
  /** prefix, offset: the event */
  events: 'events',
  /** prefix, fold: the offset that the fold's rows stand at */
  checkpoints: 'checkpoints',
  /** prefix, fold, id: the row */
  rows: 'rows',
  /** prefix, consumer: the offset that it has committed */
  consumers: 'consumers',
};

/** Apart from the root's, so that a build that knows no graphs neither serves nor prunes them. */
export const GRAPH_TABLES: typeof ROOT_TABLES = {
  heads: 'graph_heads',
  floors: 'graph_floors',
  events: 'graph_events',
  checkpoints: 'graph_checkpoints',
  rows: 'graph_rows',
  consumers: 'graph_consumers',
};

/** Beside these, rows that belong to no log have tables of their own, which their owner creates. */
export const SHARED_TABLES = {
  /** name: a fact about the store itself */
  meta: 'meta',
  /** project, agent, requestId: the receipt */
  receipts: 'receipts',
  /** time, project, agent, requestId: nothing */
  receiptTimes: 'receipt_times',
  /** project: it was removed, and has rows or receipts left */
  erasures: 'erasures',
  /** `position`, or `subject` and its name: how far the store has come in a stream on NATS */
  stream: 'stream',
};

export const TABLE_NAMES = [ROOT_TABLES, GRAPH_TABLES, SHARED_TABLES].flatMap((tables) =>
  Object.values(tables),
);

/** Every store has these. One that an older build wrote may lack the others. */
export const FIRST_TABLE_NAMES = [
  ...Object.values(ROOT_TABLES),
  ...Object.values(GRAPH_TABLES),
  SHARED_TABLES.meta,
  SHARED_TABLES.receipts,
  SHARED_TABLES.receiptTimes,
];

export type LogTables = typeof ROOT_TABLES & { prefix: Key };

export function tablesOf({ project, log }: LogId): LogTables {
  return log === ROOT
    ? { ...ROOT_TABLES, prefix: [project] }
    : { ...GRAPH_TABLES, prefix: [project, log] };
}
