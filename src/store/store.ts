import type { LogId } from '../contracts/feed.js';
import { ROOT } from '../protocol/position.js';
import type { FeedEvent } from '../protocol/rows.js';
import { type Entry, jsonOf, type Receipt, removalIn, removesProject } from './entry.js';
import { eraseProject, eraseSlice, isBeingErased, isVoid } from './erasure.js';
import {
  GRAPH_TABLES,
  type Head,
  NO_HEAD,
  ROOT_TABLES,
  SHARED_TABLES,
  tablesOf,
} from './layout.js';
import { Batch, damage, type Key, type Stored, type Tables, type Write } from './tables.js';

const { meta, receipts, receiptTimes, stream } = SHARED_TABLES;
const RECEIPTS_PER_SLICE = 500;
const TX = ',"tx":';

/** The journal's records, laid out in tables. */
export class Store {
  readonly tables: Tables;
  /** Names this store's history of offsets. */
  readonly epoch: string;

  constructor(tables: Tables) {
    const epoch = tables.get<string>(meta, ['epoch']);
    if (epoch === undefined) throw damage('it has no epoch');
    this.tables = tables;
    this.epoch = epoch;
  }

  /** Makes empty tables a store, or gives a store a new history, which no stream shares. */
  static async begin(tables: Tables, epoch: string): Promise<Store> {
    await tables.write([
      { table: meta, key: ['epoch'], value: epoch },
      { table: stream, key: ['position'] },
    ]);
    return new Store(tables);
  }

  /** Removed ones too. */
  projects(): Set<string> {
    const names = new Set<string>();
    for (const table of [ROOT_TABLES.heads, ROOT_TABLES.consumers, GRAPH_TABLES.heads]) {
      for (const [project] of this.tables.keys(table, [])) names.add(String(project));
    }
    return names;
  }

  logsOf(project: string): LogId[] {
    const graphs = Array.from(this.tables.keys(GRAPH_TABLES.heads, [project]), (key) => key[1]);
    return [ROOT, ...graphs].map((log) => ({ project, log: String(log) }));
  }

  *logs(): Iterable<LogId> {
    for (const project of this.projects()) yield* this.logsOf(project);
  }

  /** Whether it has been written to, or has a consumer, since its project was new or removed. */
  exists(id: LogId): boolean {
    const { consumers, prefix } = tablesOf(id);
    const [consumer] = this.tables.keys(consumers, prefix);
    return !this.head(id).removed || consumer !== undefined;
  }

  head(id: LogId): Head {
    const { heads, prefix } = tablesOf(id);
    return this.tables.get<Head>(heads, prefix) ?? NO_HEAD;
  }

  floor(id: LogId): number {
    const { floors, prefix } = tablesOf(id);
    return this.tables.get<number>(floors, prefix) ?? 0;
  }

  /** Every event from `after` to the head. Damage can end a scan silently, so gaps are looked for. */
  *events(id: LogId, after: number): Iterable<Stored<FeedEvent>> {
    const { events, prefix } = tablesOf(id);
    const head = this.head(id).offset;
    let offset = after;
    for (const stored of this.tables.scan<FeedEvent>(events, prefix, after + 1)) {
      if (stored.key[prefix.length] !== offset + 1) break;
      offset += 1;
      yield stored;
    }
    if (offset < head) throw damage(`event ${offset + 1} of ${prefix.join('/')} is missing`);
  }

  /** As `events`, by transaction. One that reaches past `through` is left out. */
  *transactions(id: LogId, after: number, through: number): Iterable<Stored<FeedEvent>[]> {
    if (after >= through) return;
    let transaction: Stored<FeedEvent>[] = [];
    let [offset, tx] = [after, 0];
    for (const stored of this.events(id, after)) {
      const lastTx = tx;
      tx = transactionOf(stored);
      if (tx !== lastTx && transaction.length > 0) {
        yield transaction;
        transaction = [];
      }
      if (++offset > through) return;
      transaction.push(stored);
    }
    if (transaction.length > 0) yield transaction;
  }

  receipt(project: string, agent: string, requestId: string): Receipt | undefined {
    const key = [project, agent, requestId];
    const receipt = this.tables.get<Receipt>(receipts, key);
    return receipt && isVoid(this.tables, key) ? undefined : receipt;
  }

  async commit(entries: readonly Entry[], also: readonly Write[] = []): Promise<void> {
    const lastEntries = new Map(entries.map((entry) => [entry.project, entry]));
    for (const project of lastEntries.keys()) {
      while (isBeingErased(this.tables, project)) await eraseSlice(this.tables, project);
    }
    const batch = new Batch(this.tables);
    for (const { table, key, value } of also) batch.put(table, key, value);
    // Every transaction moves the root's head, and only the last move is written.
    const rootHeads = new Map<string, Head>();
    for (const entry of entries) {
      const { project, records } = entry;
      const removal = removalIn(entry);
      if (removal)
        eraseProject(batch, entry, removal.offset - 1, lastEntries.get(project) === entry);
      for (const record of records) {
        switch (record.type) {
          case 'events': {
            const { log, events } = record;
            putEvents(batch, { project, log }, events);
            const last = events.at(-1);
            if (last && log === ROOT) rootHeads.set(project, headAfter(last));
            else if (last) batch.put(GRAPH_TABLES.heads, [project, log], headAfter(last));
            break;
          }
          case 'consumer': {
            const { consumers, prefix } = tablesOf({ project, log: record.log });
            batch.put(consumers, [...prefix, record.consumer], record.offset);
            break;
          }
          case 'graph':
            batch.put(GRAPH_TABLES.heads, [project, record.log], record.head);
            break;
          case 'row':
            batch.put(record.table, [record.row.id], record.row);
            break;
          case 'receipt':
            putReceipt(batch, project, record);
            break;
          default:
            throw unknownRecord(record);
        }
      }
    }
    for (const [project, head] of rootHeads) batch.put(ROOT_TABLES.heads, [project], head);
    await batch.commit();
  }

  /** Deletes a slice of them. Returns whether there are more. */
  async forgetReceipts(beforeMs: number): Promise<boolean> {
    const batch = new Batch(this.tables);
    let count = 0;
    for (const key of this.tables.keys(receiptTimes, [])) {
      const [tsMs, ...receiptKey] = key;
      if (Number(tsMs) > beforeMs || ++count > RECEIPTS_PER_SLICE) break;
      batch.remove(receiptTimes, key);
      // The same requestId may have been used again since it ran out.
      const isSame = this.tables.get<Receipt>(receipts, receiptKey)?.tsMs === tsMs;
      if (isSame) batch.remove(receipts, receiptKey);
    }
    await batch.commit();
    return count > RECEIPTS_PER_SLICE;
  }

  close(): Promise<void> {
    return this.tables.close();
  }
}

export function headAfter(event: FeedEvent): Head {
  return { offset: event.offset, tx: event.tx, removed: removesProject(event) || undefined };
}

/** An event's JSON begins with its offset and its transaction, so a replay need not parse it. */
function transactionOf(stored: Stored<FeedEvent>): number {
  const { json } = stored;
  const start = json.indexOf(',');
  if (!json.startsWith(TX, start)) return stored.value.tx;
  return Number(json.slice(start + TX.length, json.indexOf(',', start + 1)));
}

/** Only another server can have written it. To pass over it would leave this store different. */
function unknownRecord(record: never): Error {
  return new Error(`a record of type ${(record as { type: string }).type} needs a newer Boardcast`);
}

function putEvents(batch: Batch, id: LogId, events: FeedEvent[]): void {
  const place = tablesOf(id);
  const texts = jsonOf(events);
  for (const [index, event] of events.entries()) {
    batch.put(place.events, [...place.prefix, event.offset], event, texts[index]);
  }
}

function putReceipt(batch: Batch, project: string, receipt: Receipt): void {
  const key: Key = [project, receipt.agent, receipt.requestId];
  batch.put(receipts, key, receipt);
  batch.put(receiptTimes, [receipt.tsMs, ...key], 0);
}
