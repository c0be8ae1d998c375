import type { Replica, StreamPosition } from '../journal/store/replica.js';
import { messageOf } from '../protocol/errors.js';
import { log } from '../runtime/log.js';
import type { NatsSettings } from '../runtime/settings.js';
import { type Checkpoint, Checkpoints } from './checkpoints.js';
import type { Streams } from './streams.js';

const PAUSE_AFTER_FAILURE_MS = 60_000;
/** A stream holds two intervals, NATS's overhead can double small messages, and a trim takes time. */
const INTERVALS_PER_STREAM = 8;

/**
 * Keeps the journal's stream short. It is trimmed to a checkpoint only when the next is due, so a
 * server that is only a little behind still finds its messages.
 */
export class Trimmer {
  readonly #streams: Streams;
  readonly #replica: Replica;
  readonly #catchUp: () => Promise<void>;
  readonly #leastBytes: number;
  readonly #patienceMs: number;
  #known: Checkpoint | undefined;
  #round: Promise<void> | undefined;
  #pausedUntilMs = 0;
  #mostBytes = Infinity;

  constructor(
    streams: Streams,
    replica: Replica,
    settings: NatsSettings,
    catchUp: () => Promise<void>,
  ) {
    this.#catchUp = catchUp;
    this.#streams = streams;
    this.#replica = replica;
    this.#leastBytes = settings.checkpointBytes;
    this.#patienceMs = 2 * settings.timeoutMs + settings.clockSkewMs;
  }

  consider(position: StreamPosition, maxBytes: number): void {
    this.#mostBytes = maxBytes / INTERVALS_PER_STREAM;
    if (this.#isDue(position) && performance.now() >= this.#pausedUntilMs) {
      this.#round ??= this.#run(position, false);
    }
  }

  /** For a stream that a burst of writes has filled before it could be trimmed. */
  async makeRoom(position: StreamPosition): Promise<void> {
    await (this.#round ??= this.#run(position, true));
  }

  async idle(): Promise<void> {
    await this.#round;
  }

  /** A checkpoint costs the whole store, so the stream must first have grown by as much. */
  #isDue({ bytes }: StreamPosition): boolean {
    const grownBytes = bytes - (this.#known?.position.bytes ?? 0);
    return (
      grownBytes >= Math.min(this.#mostBytes, Math.max(this.#leastBytes, this.#known?.bytes ?? 0))
    );
  }

  #run(position: StreamPosition, isFull: boolean): Promise<void> {
    return this.#trimAndCheckpoint(position, isFull)
      .catch((error: unknown) => {
        this.#pausedUntilMs = performance.now() + PAUSE_AFTER_FAILURE_MS;
        if (!this.#streams.connection.isClosed()) log(`a checkpoint failed: ${messageOf(error)}`);
      })
      .then(() => (this.#round = undefined));
  }

  async #trimAndCheckpoint(position: StreamPosition, isFull: boolean): Promise<void> {
    const checkpoints = new Checkpoints(this.#streams, position.history);
    let previous = (this.#known = await checkpoints.latest());
    if (!isFull && !this.#isDue(position)) return;
    if (!(await checkpoints.begin(previous, this.#patienceMs))) return;
    if (isFull && (previous?.position.sequence ?? 0) < position.sequence) {
      await checkpoints.write(previous, this.#replica.copy());
      previous = await checkpoints.latest();
    }
    if (previous) await this.#trimBelow(previous.position.sequence);
    // Coming after the trim, the checkpoint covers all that a replay of the trim could delete.
    await this.#catchUp();
    await checkpoints.write(previous, this.#replica.copy());
  }

  async #trimBelow(sequence: number): Promise<void> {
    for (const [topic, last] of this.#replica.subjects) {
      // The last message stays, since the next write to its subject names its sequence.
      await this.#streams.trimJournal(topic, Math.min(last, sequence));
    }
  }
}
