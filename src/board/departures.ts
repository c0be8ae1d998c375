import { AwakeClock } from '../common/awake-clock.js';
import { MultiMap } from '../common/collections.js';
import { Deadlines } from '../common/deadlines.js';
import { TIMES } from '../protocol/limits.js';
import type { Clock } from '../runtime/index.js';

/** Decides when a peer is gone: with its socket, or, if it has none, after a long silence. */
export class Departures<Peer> {
  readonly #silences: Deadlines<Peer>;
  readonly #byConnection = new MultiMap<number, Peer>();
  readonly #held = new Map<Peer, { connection: number | undefined; depart: () => void }>();

  constructor(clock: Clock) {
    // Nobody can be heard while the server sleeps, so that is no silence.
    this.#silences = new Deadlines(new AwakeClock(clock));
  }

  add(peer: Peer, connection: number | undefined, depart: () => void): void {
    this.#held.set(peer, { connection, depart });
    if (connection !== undefined) this.#byConnection.add(connection, peer);
    this.heardFrom(peer);
  }

  heardFrom(peer: Peer): void {
    const held = this.#held.get(peer);
    if (!held || held.connection !== undefined) return;
    this.#silences.after(peer, TIMES.presenceMs, held.depart);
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
