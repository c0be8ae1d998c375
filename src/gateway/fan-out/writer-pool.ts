// Threads that share the gateway's socket writes. Descriptors belong to the process, so any thread
// can write to them, and the gateway still holds every connection. What makes that safe:
//
// - The gateway blocks until a round is over. So no socket closes under a writer, and no descriptor
//   comes to mean another file.
// - The threads are the gateway thread's own. When that one dies, Node ends them before it closes
//   its sockets.
// - If a writer never finishes, its socket is closed, since nobody knows what it got. The descriptor
//   stays open until the thread is gone.
import { setImmediate } from 'node:timers/promises';
import { log, logFault } from '../../common/log.js';
import { workerFile } from '../../common/package.js';
import { registerThread } from '../../contracts/threads.js';
import {
  type ActorSystem,
  type Child,
  defineActor,
  type Definition,
  startActors,
  ThreadsLeft,
} from '../../runtime/index.js';
import { UNKNOWN, WriteTable } from './write-table.js';

/** Counted in waits and not by the clock, so that a suspended process loses no writer. */
const TIMEOUT = { waits: 200, eachMs: 10 };

/** One socket's next bytes, which go straight to its descriptor. */
export interface DirectWriter {
  readonly descriptor: number;
  /** The kernel has taken so many bytes of the chunk. */
  wrote(chunk: Uint8Array, bytes: number): void;
  /** Closes the connection now, and its descriptor only when `released` resolves. */
  abandon(released: Promise<void>): void;
}

export const WRITER: Child<Definition, SharedArrayBuffer> = {
  actor: defineActor('writer', {}),
  create({ data }) {
    registerThread('writer');
    const table = new WriteTable(data);
    const serve = async (): Promise<never> => {
      for (;;) {
        await table.whenOpen();
        table.work();
        // Rounds may follow each other closely, and the thread's heartbeat needs a turn too.
        await setImmediate();
      }
    };
    return { start: () => void serve() };
  },
  stopMs: 100,
};

export class WriterPool {
  /** The writes that they have made, and not the gateway. */
  writesTotal = 0;
  readonly #count: number;
  #running: { system: ActorSystem; table: WriteTable } | undefined;
  #starting: Promise<void> | undefined;
  #isStopped = false;

  constructor(count: number) {
    this.#count = count;
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** They cost memory, so none starts until there is a crowd. */
  start(): void {
    if (this.#count === 0 || this.#isStopped || this.#starting) return;
    const table = new WriteTable();
    const pool = { ...WRITER, thread: workerFile('writer'), threads: this.#count };
    this.#starting = startActors([pool], {
      data: table.memory,
      onEvent: (event) => 'cause' in event && log(`the ${event.actor} died: ${event.cause}`),
    }).then(
      (system) => {
        this.#running = { system, table };
        void system.closed.then(
          () => this.#running?.system === system && (this.#running = undefined),
        );
      },
      (error: unknown) =>
        logFault('the gateway writes alone, since its writers failed to start', error),
    );
  }

  /** Writes each chunk to its socket, and blocks until all are done. */
  write(sockets: readonly DirectWriter[], chunks: readonly Uint8Array[]): void {
    const { table } = this.#running as { table: WriteTable };
    const isAdded = sockets.map(({ descriptor }, at) =>
      table.add(descriptor, chunks[at] as Uint8Array),
    );
    table.open();
    const own = table.work();
    let waits = 0;
    while (!table.waitForAll(TIMEOUT.eachMs) && ++waits < TIMEOUT.waits);
    const released = waits < TIMEOUT.waits ? undefined : this.#replace();

    let index = 0;
    const outcomes = isAdded.map((added) => (added ? table.written(index++) : 0));
    this.writesTotal += index - own;
    // The descriptors in doubt are pinned first, since going on with the others may close sockets.
    for (const [at, bytes] of outcomes.entries()) {
      if (bytes === UNKNOWN) sockets[at]?.abandon(released as Promise<void>);
    }
    for (const [at, bytes] of outcomes.entries()) {
      if (bytes !== UNKNOWN) sockets[at]?.wrote(chunks[at] as Uint8Array, bytes);
    }
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#starting;
    await this.#running?.system.stop();
  }

  /** Resolves when the old threads are gone. New ones get a new table, which no old one can touch. */
  async #replace(): Promise<void> {
    const { system } = this.#running as { system: ActorSystem };
    log('a writer did not finish its write, so that socket is closed and the writers are replaced');
    this.#running = undefined;
    await system.stop();
    if ((await system.closed) instanceof ThreadsLeft) return new Promise(() => {});
    this.#starting = undefined;
  }
}
