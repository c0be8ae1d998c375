import { getOrCreate } from '../common/collections.js';
import { stringify } from '../common/json-text.js';
import type { StoredToken } from '../domain/tokens/schema.js';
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
export function bytesOfEntry({ project, records }: Entry): number {
  let bytes = 0;
  const hollow = records.map((record) => {
    if (record.type !== 'events') return record;
    bytes += bytesOfEvents(record.events) - '[]'.length;
    return { ...record, events: [] };
  });
  return bytes + Buffer.byteLength(stringify({ project, records: hollow }));
}

/** Applied in order, these do what the entry does. Each has about so many bytes of events. */
export function* slicesOf({ project, records }: Entry, bytes: number): Iterable<Entry> {
  for (const record of records) {
    if (record.type !== 'events') {
      yield { project, records: [record] };
      continue;
    }
    let [start, length] = [0, 0];
    for (const [index, json] of jsonOf(record.events).entries()) {
      if ((length += json.length) < bytes && index < record.events.length - 1) continue;
      yield { project, records: [{ ...record, events: record.events.slice(start, index + 1) }] };
      [start, length] = [index + 1, 0];
    }
  }
}

export function removesProject(event: Pick<FeedEvent, 'kind'>): boolean {
  return event.kind === 'project.removed';
}
