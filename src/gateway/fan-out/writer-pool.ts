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
/** A crowd takes many rounds, and a blocked thread wakes for the next sooner than an event loop. */
const LINGER = { ms: 1, rounds: 32 };

/** One socket's next bytes, which go straight to its descriptor. */
export interface DirectWriter {
  readonly descriptor: number;
  /** The kernel has taken so many bytes of the chunk. */
  wrote(chunk: Uint8Array, bytes: number): void;
  /** Closes the connection now, and its descriptor only when `released` resolves. */
  abandon(released: Promise<void>): void;
}

export interface DirectSource {
  readonly writer: DirectWriter;
  takeDirect(): Uint8Array | undefined;
}

export const WRITER: Child<Definition, SharedArrayBuffer> = {
  actor: defineActor('writer', {}),
  create({ data }) {
    registerThread('writer');
    const table = new WriteTable(data);
    const serve = async (): Promise<never> => {
      for (;;) {
        await table.whenOffered();
        for (let rounds = 0; rounds < LINGER.rounds && table.waitForOffer(LINGER.ms); rounds++)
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

  /** Writes what these have queued, if it can go straight to them. Blocks until all are done. */
  write(candidates: readonly DirectSource[]): void {
    const { table } = this.#running as { table: WriteTable };
    const sockets: DirectWriter[] = [];
    const chunks: Uint8Array[] = [];
    for (const candidate of candidates) {
      const chunk = candidate.takeDirect();
      if (!chunk) continue;
      table.add(candidate.writer.descriptor, chunk);
      sockets.push(candidate.writer);
      chunks.push(chunk);
    }
    table.endRound();
    this.writesTotal += sockets.length - table.work();
    let waits = 0;
    while (!table.waitForAll(TIMEOUT.eachMs) && ++waits < TIMEOUT.waits);

    const outcomes = sockets.map((_, at) => table.outcome(sockets.length - at));
    if (waits === TIMEOUT.waits) {
      // The descriptors in doubt are pinned first, since going on with the others may close sockets.
      const released = this.#replace();
      for (const socket of sockets.filter((_, at) => outcomes[at] === UNKNOWN))
        socket.abandon(released);
    }
    outcomes.forEach((bytes, at) => {
      if (bytes !== UNKNOWN) sockets[at]?.wrote(chunks[at] as Uint8Array, bytes);
    });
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
