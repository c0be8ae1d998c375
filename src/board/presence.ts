import { TIMES } from '../protocol/limits.js';
import type { Clock } from '../runtime/clock.js';
import { MultiMap } from '../runtime/collections.js';
import { Deadlines } from '../runtime/deadlines.js';

/** Decides when a peer is gone: with its socket, or, if it has none, after a long silence. */
export class Presence<Peer> {
  readonly #clock: Clock;
  readonly #silences: Deadlines<Peer>;
  readonly #byConnection = new MultiMap<number, Peer>();
  readonly #held = new Map<Peer, { connection: number | undefined; depart: () => void }>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#silences = new Deadlines(clock);
  }

  add(peer: Peer, connection: number | undefined, depart: () => void): void {
    this.#held.set(peer, { connection, depart });
    if (connection !== undefined) this.#byConnection.add(connection, peer);
    this.heardFrom(peer);
  }

  heardFrom(peer: Peer): void {
    const held = this.#held.get(peer);
    if (!held || held.connection !== undefined) return;
    this.#silences.set(peer, this.#clock.now() + TIMES.presenceMs, held.depart);
  }

  delete(peer: Peer): void {
    const connection = this.#held.get(peer)?.connection;
    if (connection !== undefined) this.#byConnection.delete(connection, peer);
    this.#silences.delete(peer);
    this.#held.delete(peer);
  }

  /** Without a connection, every socket has closed. */
  closed(connection: number | undefined): void {
    for (const closed of connection === undefined ? this.#byConnection.keys() : [connection]) {
      for (const peer of this.#byConnection.get(closed)) this.#held.get(peer)?.depart();
    }
  }

  stop(): void {
    this.#silences.clear();
  }
}
