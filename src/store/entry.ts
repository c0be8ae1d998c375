import { bytesOf, stringify } from '../common/json-text.js';
import type { Work } from '../common/scheduler.js';
import { ROOT } from '../protocol/position.js';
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

/** A WeakMap would slow every collection of garbage. */
const TEXTS = Symbol();
/** More than the JSON of an entry, or of a record, has beside its names and its events. */
const FRAME_BYTES = 50;

type Events = FeedEvent[] & { [TEXTS]?: string[] };

/** Each event's JSON. It is made once, for the limit of a transaction, the store and the followers. */
export function jsonOf(events: Events): string[] {
  return (events[TEXTS] ??= events.map(stringify));
}

/** As a JSON list. */
export function bytesOfEvents(events: FeedEvent[]): number {
  const punctuation = 2 + Math.max(0, events.length - 1);
  return jsonOf(events).reduce((sum, json) => sum + Buffer.byteLength(json), punctuation);
}

/** At least its length as JSON. */
export function* bytesOfEntry({ project, records }: Entry): Work<number> {
  let bytes = FRAME_BYTES + Buffer.byteLength(project);
  for (const record of records) {
    if (record.type === 'events') {
      const texts: string[] = [];
      for (const event of record.events) if (texts.push(stringify(event)) > 1) yield;
      (record.events as Events)[TEXTS] = texts;
      bytes += FRAME_BYTES + Buffer.byteLength(record.log) + bytesOfEvents(record.events);
    } else bytes += bytesOf(record) + 1;
  }
  return bytes;
}

export function removesProject(event: Pick<FeedEvent, 'kind'>): boolean {
  return event.kind === 'project.removed';
}

export function rootEventsOf({ records: [first] }: Entry): FeedEvent[] {
  return first?.type === 'events' && first.log === ROOT ? first.events : [];
}

export function removalIn(entry: Entry): FeedEvent | undefined {
  return rootEventsOf(entry).find(removesProject);
}
