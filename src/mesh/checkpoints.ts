import type { StoredMsg } from '@nats-io/jetstream';
import { unpack, unpackBare } from '../store/dump.js';
import type { Dump, Replica, StreamPosition } from '../store/replica.js';
import { FORMAT, requireKnown } from './format.js';
import type { Streams } from './streams.js';

type Kind = 'begun' | 'piece' | 'manifest';

/** It is published after its pieces, so a checkpoint that has one is complete. */
export interface Manifest {
  /** Up to 0.2 there was none. */
  format?: number;
  position: StreamPosition;
  /** The sequences of its pieces in the checkpoints' stream. */
  pieces: number[];
  bytes: number;
  /** Its own, which it gets as it is published. */
  sequence: number;
}

/** Dumps of a whole store, kept in JetStream. They let the journal's stream be trimmed. */
export class Checkpoints {
  readonly #streams: Streams;
  readonly #history: string;

  constructor(streams: Streams, history: string) {
    this.#streams = streams;
    this.#history = history;
  }

  async latest(): Promise<Manifest | undefined> {
    const message = await this.#last('manifest');
    return message && { ...message.json<Manifest>(), sequence: message.seq };
  }

  install({ format, pieces, position }: Manifest, replica: Replica): Promise<void> {
    requireKnown(format);
    return replica.replace((format ? unpack : unpackBare)(this.#read(pieces)), position);
  }

  /**
   * Tells the other servers that this one writes the checkpoint after `previous`. Returns false if
   * one of them does, and has added to it lately. That only saves work: two may write.
   */
  async begin(previous: Manifest | undefined): Promise<boolean> {
    const { timeoutMs, clockSkewMs } = this.#streams.settings;
    await this.#streams.createCheckpoints();
    const [begun, piece] = await Promise.all([this.#last('begun'), this.#last('piece')]);
    const last = (piece?.seq ?? 0) > (begun?.seq ?? 0) ? piece : begun;
    const isRecent = last && Date.now() - +last.time < 2 * timeoutMs + clockSkewMs;
    if (isRecent && last.seq > (previous?.sequence ?? 0)) return false;
    const subject = this.#subject('begun');
    return (await this.#streams.publishAfter(subject, begun?.seq ?? 0, {})) !== undefined;
  }

  /** Stores a checkpoint in place of `previous`. If another server was first, it is dropped. */
  async write(previous: Manifest | undefined, dump: Dump): Promise<void> {
    const pieces: number[] = [];
    let bytes = 0;
    try {
      for await (const piece of dump.pieces) {
        pieces.push((await this.#streams.client.publish(this.#subject('piece'), piece)).seq);
        bytes += piece.length;
      }
    } catch (error) {
      // Left there, they would take the room that the journal and the next attempt need.
      for (const seq of pieces) await this.#streams.deleteFromCheckpoints(seq);
      throw error;
    }
    const manifest = { format: FORMAT, position: dump.position, pieces, bytes };
    const after = previous?.sequence ?? 0;
    if (((await this.latest())?.sequence ?? 0) !== after) return;
    const sequence = await this.#streams.publishAfter(this.#subject('manifest'), after, manifest);
    // The pieces of any other server that also got through come after `previous`, so they stay.
    if (sequence !== undefined) await this.#streams.deleteCheckpointsThrough(after);
  }

  #last(kind: Kind): Promise<StoredMsg | undefined> {
    const query = { last_by_subj: this.#subject(kind) };
    return this.#streams.message(this.#streams.names.checkpointStream, query);
  }

  async *#read(pieces: number[]): AsyncIterable<Uint8Array> {
    for (const seq of pieces) {
      const message = await this.#streams.message(this.#streams.names.checkpointStream, { seq });
      if (!message) throw new Error('the checkpoint was deleted while it was read: try again');
      yield message.data;
    }
  }

  #subject(kind: Kind): string {
    return this.#streams.names.checkpoint(this.#history, kind);
  }
}
