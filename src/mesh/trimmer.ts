import { log } from '../common/log.js';
import type { Replica, StreamPosition } from '../store/replica.js';
import { messageOf } from '../protocol/errors.js';
import { Checkpoints, type Manifest } from './checkpoints.js';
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
  #latest: Manifest | undefined;
  #running: Promise<void> | undefined;
  #pausedUntilMs = 0;
  #maxIntervalBytes = Infinity;

  constructor(streams: Streams, replica: Replica, catchUp: () => Promise<void>) {
    this.#streams = streams;
    this.#replica = replica;
    this.#catchUp = catchUp;
  }

  consider(position: StreamPosition, maxBytes: number): void {
    this.#maxIntervalBytes = maxBytes / INTERVALS_PER_STREAM;
    if (this.#isDue(position) && performance.now() >= this.#pausedUntilMs) {
      this.#running ??= this.#run(position, false);
    }
  }

  /** For a stream that a burst of writes has filled before it could be trimmed. */
  async makeRoom(position: StreamPosition): Promise<void> {
    await (this.#running ??= this.#run(position, true));
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  /** A checkpoint costs the whole store, so the stream must first have grown by as much. */
  #isDue({ bytes }: StreamPosition): boolean {
    const interval = Math.max(this.#streams.settings.checkpointBytes, this.#latest?.bytes ?? 0);
    return (
      bytes - (this.#latest?.position.bytes ?? 0) >= Math.min(interval, this.#maxIntervalBytes)
    );
  }

  #run(position: StreamPosition, isFull: boolean): Promise<void> {
    return this.#trimAndCheckpoint(position, isFull)
      .catch((error: unknown) => {
        this.#pausedUntilMs = performance.now() + PAUSE_AFTER_FAILURE_MS;
        if (!this.#streams.connection.isClosed()) log(`a checkpoint failed: ${messageOf(error)}`);
      })
      .then(() => (this.#running = undefined));
  }

  async #trimAndCheckpoint(position: StreamPosition, isFull: boolean): Promise<void> {
    const { manager, names } = this.#streams;
    const checkpoints = new Checkpoints(this.#streams, position.history);
    let previous = (this.#latest = await checkpoints.latest());
    if (!isFull && !this.#isDue(position)) return;
    if (!(await checkpoints.begin(previous))) return;
    if (isFull && (previous?.position.sequence ?? 0) < position.sequence) {
      await checkpoints.write(previous, this.#replica.dump());
      previous = await checkpoints.latest();
    }
    for (const [topic, last] of this.#replica.lastSequences) {
      // The last message stays, since the next write to its subject names its sequence.
      const seq = Math.min(last, previous?.position.sequence ?? 0);
      const filter = names.journal(topic);
      // NATS takes 0 and 1 for "no bound", and would delete everything.
      if (seq > 1) await manager.streams.purge(names.journalStream, { seq, filter });
    }
    // A node of a 2.9 cluster that restarts replays a purge without its bound. Coming after the
    // trim, the checkpoint covers all that such a replay could delete.
    await this.#catchUp();
    await checkpoints.write(previous, this.#replica.dump());
  }
}
