// What a socket checks: that its stream has no break, and that it builds the server's board.
import { isDeepStrictEqual } from 'node:util';
import { ALL_LISTS, type BlackboardPatch } from '../protocol/blackboard.js';
import type { Message } from '../protocol/messages.js';
import { TicketReducer } from '../domain/tickets/stream.js';
import type { Digest } from './digest.js';

/** A position in a stream. A part that isn't followed is left out. */
export interface StreamPosition {
  cursor?: number;
  version?: number;
  /** Of the newest ticket. */
  updatedAtMs?: number;
  /** What the board holds there. */
  rows?: Rows;
}

const BOOTSTRAP_BEGINS: Digest['event'][] = ['stream.ready', 'stream.lagged', 'stream.resync'];

/** Follows one socket's cursors and versions, and counts every break in them. */
export class Continuity {
  missed = 0;
  repeated = 0;
  /** The server said so, and so neither of these is a break. */
  lags = 0;
  resyncs = 0;
  /** The longest lag that it was told of. */
  lagMs = 0;
  lastEventId: string | undefined;
  #cursor = -1;
  #version = -1;
  /** Of a stream of tickets, since its last bootstrap began. */
  #tickets = newTickets();

  take({ event, id, cursor, sequence, record, base, version, lagMs = 0 }: Digest): void {
    this.lastEventId = id ?? this.lastEventId;
    if (event === 'stream.lagged') this.lags += 1;
    this.lagMs = Math.max(this.lagMs, lagMs);
    if (event === 'stream.resync') this.resyncs += 1;
    if (BOOTSTRAP_BEGINS.includes(event)) this.#tickets = newTickets();
    if (event === 'tickets.synced') this.#tickets.isSynced = true;
    if (record) this.#takeRecord(record);
    if (version !== undefined) this.#takeVersion(base, version);
    if (cursor === undefined) return;
    if (sequence) {
      const { after, missed, repeated } = sequence;
      this.missed += missed + Math.max(0, after - this.#cursor);
      this.repeated += repeated + Math.max(0, Math.min(cursor, this.#cursor) - after);
      this.#cursor = Math.max(this.#cursor, cursor);
    } else [this.#cursor, this.#version] = [cursor, -1];
  }

  /** A new connection has been sent nothing yet. */
  disconnect(): void {
    this.#cursor = this.#version = -1;
  }

  hasReached({ cursor = 0, version = -1, updatedAtMs }: StreamPosition): boolean {
    const { isSynced, newestMs } = this.#tickets;
    const hasTickets = updatedAtMs === undefined || (isSynced && newestMs >= updatedAtMs);
    return this.#cursor >= cursor && this.#version >= version && hasTickets;
  }

  isPast({ version = Infinity }: StreamPosition): boolean {
    return this.#version > version;
  }

  /** A record may come twice, by that stream's rules. */
  #takeRecord({ producerId, seq, tsMs }: NonNullable<Digest['record']>): void {
    const { seqs, newestMs } = this.#tickets;
    const last = seqs.get(producerId) ?? seq;
    this.missed += Math.max(0, seq - last - 1);
    seqs.set(producerId, Math.max(last, seq));
    this.#tickets.newestMs = Math.max(newestMs, tsMs);
  }

  /** Without a base it is a snapshot, which may skip ahead. */
  #takeVersion(base: number | undefined, version: number): void {
    if (base !== undefined && base > this.#version) this.missed += 1;
    if ((base ?? version) < this.#version) this.repeated += 1;
    this.#version = Math.max(this.#version, version);
  }
}

function newTickets(): { isSynced: boolean; newestMs: number; seqs: Map<string, number> } {
  return { isSynced: false, newestMs: 0, seqs: new Map() };
}

/** The rows of a blackboard, or the tickets of a project, each under a key of its own. */
export type Rows = Map<string, object>;

export function rowsOfBlackboard(lists: BlackboardPatch['upsert'] = {}): Rows {
  return new Map(
    ALL_LISTS.flatMap((list) =>
      (lists[list] ?? []).map((row) => [`${list} ${row.id}`, row] as const),
    ),
  );
}

/** The board as a client would build it from its stream. A patch costs its own size. */
export class BoardCopy {
  readonly #tickets = new TicketReducer();
  #rows: Rows = new Map();

  take(message: Message): void {
    this.#tickets.apply(message);
    if (message.event === 'blackboard.snapshot')
      this.#rows = rowsOfBlackboard(message.data.blackboard);
    if (message.event !== 'blackboard.patch') return;
    const { remove, upsert } = message.data;
    for (const list of ALL_LISTS)
      for (const id of remove?.[list] ?? []) this.#rows.delete(`${list} ${id}`);
    for (const [key, row] of rowsOfBlackboard(upsert)) this.#rows.set(key, row);
  }

  /** `expected` came as JSON, which leaves out the fields that msgpack carries as undefined. */
  equals(expected: Rows): boolean {
    const rows = [...this.#rows, ...this.#tickets.tickets.map((it) => [it.id, it] as const)];
    return (
      rows.length === expected.size &&
      rows.every(([key, row]) =>
        isDeepStrictEqual(JSON.parse(JSON.stringify(row)), expected.get(key)),
      )
    );
  }
}
