import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import type { StoredMsg } from '@nats-io/jetstream';
import { gunzipLines, toJsonLines } from '../journal/store/dump.js';
import type { Copy, Replica, StreamPosition } from '../journal/store/replica.js';
import type { Write } from '../journal/store/tables.js';
import { ignore } from '../runtime/log.js';
import type { Streams } from './streams.js';

const PIECE_BYTES = 512 * 1024;
/** The journal's thread reads this much of the store between two turns of its other work. */
const READ_CHARACTERS = 64 * 1024;

type Kind = 'begun' | 'piece' | 'manifest';

/** It is published after its pieces, so a checkpoint that has one is whole. */
export interface Manifest {
  position: StreamPosition;
  /** The sequences of its pieces in the checkpoints' stream. */
  pieces: number[];
  bytes: number;
}

export interface Checkpoint extends Manifest {
  /** That of the manifest itself. */
  sequence: number;
}

/** Copies of a whole store, kept in JetStream. They are what lets the journal's stream be trimmed. */
export class Checkpoints {
  readonly #streams: Streams;
  readonly #stream: string;
  readonly #history: string;

  constructor(streams: Streams, history: string) {
    this.#streams = streams;
    this.#stream = streams.names.checkpointStream;
    this.#history = history;
  }

  async latest(): Promise<Checkpoint | undefined> {
    const message = await this.#last('manifest');
    return message && { ...message.json<Manifest>(), sequence: message.seq };
  }

  install({ pieces, position }: Manifest, replica: Replica): Promise<void> {
    return replica.replace(unpack(this.#read(pieces)), position);
  }

  /**
   * Tells the other servers that this one writes the checkpoint after `previous`. Returns false if
   * one of them does, and has added to it within `patienceMs`. That only saves work: two may write.
   */
  async begin(previous: Checkpoint | undefined, patienceMs: number): Promise<boolean> {
    await this.#streams.createCheckpoints();
    const [begun, piece] = await Promise.all([this.#last('begun'), this.#last('piece')]);
    const isUnderWay = [begun, piece].some(
      (last) =>
        last && last.seq > (previous?.sequence ?? 0) && Date.now() - +last.time < patienceMs,
    );
    if (isUnderWay) return false;
    const subject = this.#subject('begun');
    return (await this.#streams.publishAfter(subject, begun?.seq ?? 0, {})) !== undefined;
  }

  /** Stores a checkpoint in place of `previous`. If another server was first, it is dropped. */
  async write(previous: Checkpoint | undefined, copy: Copy): Promise<void> {
    const pieces: number[] = [];
    let bytes = 0;
    try {
      for await (const piece of pack(copy.records)) {
        pieces.push((await this.#streams.client.publish(this.#subject('piece'), piece)).seq);
        bytes += piece.length;
      }
    } catch (error) {
      // Left there, they would take the room that the journal and the next attempt need.
      for (const seq of pieces) await this.#streams.deleteFromCheckpoints(seq);
      throw error;
    }
    const manifest: Manifest = { position: copy.position, pieces, bytes };
    const after = previous?.sequence ?? 0;
    if (((await this.latest())?.sequence ?? 0) !== after) return;
    const sequence = await this.#streams.publishAfter(this.#subject('manifest'), after, manifest);
    if (sequence === undefined) return;
    // The pieces of any rival that also got through come after `previous`, so they stay.
    await this.#streams.deleteCheckpointsThrough(after);
  }

  #last(kind: Kind): Promise<StoredMsg | undefined> {
    return this.#streams.message(this.#stream, { last_by_subj: this.#subject(kind) });
  }

  async *#read(pieces: number[]): AsyncIterable<Uint8Array> {
    for (const seq of pieces) {
      const message = await this.#streams.message(this.#stream, { seq });
      if (!message) throw new Error('the checkpoint was deleted while it was read: try again');
      yield message.data;
    }
  }

  #subject(kind: Kind): string {
    return this.#streams.names.checkpoint(this.#history, kind);
  }
}

export async function* pack(records: Iterable<Write>): AsyncIterable<Buffer> {
  const texts = Readable.from(toJsonLines(records, READ_CHARACTERS), { highWaterMark: 1 });
  let rest = Buffer.alloc(0);
  for await (const packed of pipeline(texts, createGzip({ level: 1 }), ignore)) {
    rest = Buffer.concat([rest, packed as Buffer]);
    for (; rest.length >= PIECE_BYTES; rest = rest.subarray(PIECE_BYTES)) {
      yield rest.subarray(0, PIECE_BYTES);
    }
  }
  if (rest.length > 0) yield rest;
}

export async function* unpack(pieces: AsyncIterable<Uint8Array>): AsyncIterable<Write[]> {
  for await (const lines of gunzipLines(Readable.from(pieces, { highWaterMark: 1 }))) {
    yield lines.map((line) => JSON.parse(line) as Write);
  }
}
