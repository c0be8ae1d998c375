import { once } from 'node:events';
import { ignore } from '../../common/log.js';
import { atLimit, stopping } from '../../protocol/errors.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { type Cancel, type Clock, every } from '../../runtime/index.js';
import type { Grant } from '../access/grant.js';
import { UnsentBytes } from './unsent-bytes.js';
import { Connection, type Plumbing, type Transport } from './connection.js';
import { Flusher } from './flusher.js';
import type { WriterPool } from './writer-pool.js';

const SWEEPS_PER_HEARTBEAT = 15;
const SWEEPS_BEFORE_ASKING = 2 * SWEEPS_PER_HEARTBEAT;
const SWEEPS_BEFORE_DROPPING = SWEEPS_BEFORE_ASKING + TIMES.silentHeartbeats * SWEEPS_PER_HEARTBEAT;

/** Every open stream connection. One timer keeps all of them alive, and finds the dead ones. */
export class Connections {
  readonly plumbing: Plumbing;
  readonly #clock: Clock;
  readonly #open = new Set<Connection>();
  readonly #cancelSweep: Cancel;
  #lastId = 0;
  #isClosing = false;

  constructor(clock: Clock, heartbeatMs: number, writers?: WriterPool) {
    this.plumbing = {
      flusher: new Flusher(clock, writers),
      bulkFlusher: new Flusher(clock),
      unsent: new UnsentBytes(LIMITS.unsentBytes),
    };
    this.#clock = clock;
    this.#cancelSweep = every(clock, heartbeatMs / SWEEPS_PER_HEARTBEAT, () => this.#sweep());
  }

  get size(): number {
    return this.#open.size;
  }

  get all(): Iterable<Connection> {
    return this.#open;
  }

  requireRoom(grant: Grant): void {
    if (this.#isClosing) throw stopping();
    if (this.size >= LIMITS.connections) throw atLimit('connections', LIMITS.connections);
    grant.requireRoomFor('connections');
  }

  add(transport: Transport, grant: Grant): Connection {
    const connection = new Connection(++this.#lastId, transport, grant, this.plumbing);
    this.#open.add(connection);
    grant.held.connections += 1;
    return connection;
  }

  delete(connection: Connection): void {
    if (this.#open.delete(connection)) connection.grant.held.connections -= 1;
  }

  /** Tells every client why, and resolves when they have gone or their time is up. */
  async closeAll(reason: string, timeoutMs: number): Promise<void> {
    this.#isClosing = true;
    this.#cancelSweep();
    const signal = AbortSignal.timeout(timeoutMs);
    for (const connection of this.#open) {
      connection.send({ event: 'stream.closing', data: { reason } });
      connection.end(true);
    }
    for (const { transport } of this.#open) {
      if (!signal.aborted && !transport.socket.closed) {
        await once(transport.socket, 'close', { signal }).catch(ignore);
      }
      transport.socket.destroy();
    }
  }

  #sweep(): void {
    for (const connection of this.#open) {
      this.#checkReader(connection);
      // A client that isn't reading would only have heartbeats pile up.
      const isSilent = ++connection.silentSweeps >= SWEEPS_PER_HEARTBEAT;
      if (isSilent && connection.transport.socket.writableLength === 0) {
        connection.send({ event: 'stream.heartbeat', data: { tsMs: this.#clock.now() } });
      }
    }
  }

  #checkReader(connection: Connection): void {
    const { writer } = connection;
    if (writer.progress !== connection.sweptProgress) connection.unconfirmedSweeps = 0;
    connection.sweptProgress = writer.progress;
    // A manual clock runs many sweeps in one go, and nobody can answer what hasn't been sent.
    if (writer.isAboutToAsk) return;
    const sweeps = ++connection.unconfirmedSweeps;
    if (sweeps >= SWEEPS_BEFORE_DROPPING) connection.transport.socket.destroy();
    else if (sweeps >= SWEEPS_BEFORE_ASKING && !writer.hasOpenMark) connection.whenRead();
  }
}
