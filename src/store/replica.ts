import { BoardcastError } from '../protocol/errors.js';
import { pack } from './dump.js';
import { SHARED_TABLES } from './layout.js';
import type { TableRecord, Tables, Write } from './tables.js';

const { meta, stream } = SHARED_TABLES;
const REMOVALS_PER_COMMIT = 10_000;

/** How far a store has come in a stream that it shares with other servers. */
export interface StreamPosition {
  /** Identifies the stream. A stream that is made anew has another. */
  history: string;
  /** The sequence and id of the last message that was ingested. */
  sequence: number;
  id: string;
  /** The size of all messages through that one. */
  bytes: number;
  /** The store is being filled from a checkpoint, and means nothing yet. */
  isPartial?: boolean;
}

export interface Dump {
  pieces: AsyncIterable<Uint8Array>;
  /** The records' position. It is exact once they have been read. */
  position: StreamPosition;
}

function isContent(table: string): boolean {
  return table !== meta && table !== stream;
}

/** A store as one server's copy of a shared stream. It knows tables, and not what is in them. */
export class Replica {
  readonly #tables: Tables;

  constructor(tables: Tables) {
    this.#tables = tables;
  }

  get epoch(): string {
    return this.#tables.get<string>(meta, ['epoch']) ?? '';
  }

  /** A standalone store has none. */
  get position(): StreamPosition | undefined {
    return this.#tables.get(stream, ['position']);
  }

  /** The sequence of each topic's last message. */
  get lastSequences(): Map<string, number> {
    const stored = this.#tables.scan<number>(stream, ['subject']);
    return new Map(Array.from(stored, ({ key, value }) => [String(key[1]), value]));
  }

  get isBlank(): boolean {
    return this.#contentTables.every((table) => this.#first(table, 1).length === 0);
  }

  /** A write of its own would give the store a history that the other servers don't have. */
  requireLone(): void {
    if (!this.position) return;
    const message = 'this store is a copy of a board on NATS: start the server with --nats';
    throw new BoardcastError('invalid', message);
  }

  /** What must be in the same commit as the entries that bring the store this far. */
  writesFor(position: StreamPosition, lastSequences: Iterable<[string, number]> = []): Write[] {
    return [
      { table: stream, key: ['position'], value: position },
      ...Array.from(lastSequences, ([name, value]) => ({
        table: stream,
        key: ['subject', name],
        value,
      })),
    ];
  }

  /** Puts the store at a position, keeping its records. Without one, it is standalone. */
  async begin(
    epoch: string,
    position: StreamPosition | undefined,
    lastSequences: Iterable<[string, number]> = [],
  ): Promise<void> {
    await this.#tables.write([
      ...this.#first(stream, Infinity),
      { table: meta, key: ['epoch'], value: epoch },
      ...(position ? this.writesFor(position, lastSequences) : []),
    ]);
  }

  /** The store as it is when the first of its records is read. */
  dump(): Dump {
    const dump = { position: this.position as StreamPosition, pieces: pack(read(this.#tables)) };
    function* read(tables: Tables): Iterable<TableRecord> {
      for (const record of tables.snapshot()) {
        if (record.table === stream && record.key[0] === 'position') {
          dump.position = JSON.parse(record.json) as StreamPosition;
        } else if (record.table !== meta) yield record;
      }
    }
    return dump;
  }

  /** As `dump`, for the beginning of a new stream. */
  dumpAsStart(position: StreamPosition): Dump {
    function* read(tables: Tables): Iterable<TableRecord> {
      for (const record of tables.snapshot()) if (isContent(record.table)) yield record;
    }
    return { position, pieces: pack(read(this.#tables)) };
  }

  /** Replaces every record with those of a dump. If that is cut short, the position says so. */
  async replace(records: AsyncIterable<Write[]>, position: StreamPosition): Promise<void> {
    await this.begin(this.epoch, { ...position, isPartial: true });
    for (const table of this.#contentTables) {
      let removals: Write[];
      while ((removals = this.#first(table, REMOVALS_PER_COMMIT)).length > 0) {
        await this.#tables.write(removals);
      }
    }
    for await (const batch of records) {
      for (const { table } of batch) this.#tables.create(table);
      if (batch.length > 0) await this.#tables.write(batch);
    }
    await this.#tables.write(this.writesFor(position));
  }

  get #contentTables(): string[] {
    return [...this.#tables.counts().keys()].filter(isContent);
  }

  /** A table's first keys, as writes that would remove them. */
  #first(table: string, count: number): Write[] {
    const found: Write[] = [];
    for (const { key } of this.#tables.scan(table, [])) {
      if (found.push({ table, key }) >= count) break;
    }
    return found;
  }
}
