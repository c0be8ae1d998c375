import { getOrCreate } from '../common/collections.js';
import { bytesOf, stringify } from '../common/json-text.js';
import type { Work } from '../common/scheduler.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { Head } from './layout.js';

export interface Receipt {
  agent: string;
  requestId: string;
  digest: string;
  answer: unknown;
  tsMs: number;
}

export type JournalRecord =
  /** An entry has one at most, and it comes first. */
  | { type: 'events'; log: string; events: FeedEvent[] }
  /** Without an offset, the consumer is removed. */
  | { type: 'consumer'; log: string; consumer: string; offset?: number }
  | { type: 'graph'; log: string; head: Head }
  /** The whole row after the change, in an entry of the `WHOLE_SERVER`. */
  | { type: 'row'; table: string; row: { id: string } }
  | ({ type: 'receipt' } & Receipt);

/** One transaction: all of its records are stored, or none. */
export interface Entry {
  project: string;
  records: JournalRecord[];
}

const texts = new WeakMap<FeedEvent[], string[]>();

/** Each event's JSON. It is made once, for the limit of a transaction, the store and the followers. */
export function jsonOf(events: FeedEvent[]): string[] {
  return getOrCreate(texts, events, () => events.map(stringify));
}

/** As a JSON list. */
export function bytesOfEvents(events: FeedEvent[]): number {
  const punctuation = 2 + Math.max(0, events.length - 1);
  return jsonOf(events).reduce((sum, json) => sum + Buffer.byteLength(json), punctuation);
}

/** As JSON. */
export function* bytesOfEntry({ project, records }: Entry): Work<number> {
  let bytes = 0;
  const hollow: JournalRecord[] = [];
  for (const record of records) {
    hollow.push(record.type === 'events' ? { ...record, events: [] } : record);
    if (record.type !== 'events') continue;
    const json: string[] = [];
    for (const event of record.events) yield void json.push(stringify(event));
    texts.set(record.events, json);
    bytes += bytesOfEvents(record.events) - '[]'.length;
  }
  return bytes + bytesOf({ project, records: hollow });
}

export function removesProject(event: Pick<FeedEvent, 'kind'>): boolean {
  return event.kind === 'project.removed';
}
