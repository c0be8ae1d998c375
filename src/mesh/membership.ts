import type { SharedChange, SharedPeer, Sharer } from '../board/sharing.js';
import { TIMES } from '../protocol/limits.js';
import type { Sources } from '../protocol/rows.js';
import { heartbeatMsOf } from './connection.js';
import { FORMAT } from './format.js';

/** What one server publishes to the others. Of another format, only the sender is read. */
export interface Packet {
  format: number;
  /** New with every start of a board. */
  server: string;
  name: string;
  /** Rises by one, so that a loss shows. */
  sequence: number;
  changes: SharedChange[];
  /** Its state after those changes. */
  whole?: SharedPeer[] | undefined;
  /** The servers whose whole state it asks for. */
  wants?: string[] | 'all' | undefined;
  isLeaving?: boolean;
  isBeat?: boolean;
}

interface Member {
  name: string;
  isMatching: boolean;
  /** The last packet's, if none before it was missed. */
  sequence: number | undefined;
  /** Counted in this server's own heartbeats, as they come back, so its own outage doesn't count. */
  silentHeartbeats: number;
}

/** The other servers, and which of them are live. It has no connection and no timers. */
export class Membership {
  readonly #own: Pick<Packet, 'server' | 'name'>;
  readonly #sharer: Sharer;
  readonly #quietHeartbeats: number;
  readonly #forgottenHeartbeats: number;
  readonly #live = new Map<string, Member>();
  readonly #quiet = new Map<string, Member>();

  constructor(own: Pick<Packet, 'server' | 'name'>, sharer: Sharer, timeoutMs: number) {
    const heartbeatMs = heartbeatMsOf({ timeoutMs });
    this.#own = own;
    this.#sharer = sharer;
    this.#quietHeartbeats = Math.ceil(timeoutMs / heartbeatMs);
    this.#forgottenHeartbeats = this.#quietHeartbeats + Math.ceil(TIMES.presenceMs / heartbeatMs);
  }

  /** A quiet server is not reported once another has started under its name. */
  get sources(): Sources {
    const present = new Set([this.#own, ...this.#live.values()].map(({ name }) => name));
    const absent = [...this.#quiet.values()].filter(({ name }) => !present.has(name));
    const foreign = [...this.#live.values()].filter(({ isMatching }) => !isMatching);
    return {
      ...troubled(absent, 'it has gone quiet, so its peers are shown as departed'),
      ...troubled(foreign, 'it runs another version of Boardcast: give all servers the same'),
    };
  }

  /** The servers of which a packet has been missed. */
  get wanted(): string[] {
    return [...this.#live].filter(([, other]) => other.sequence === undefined).map(([id]) => id);
  }

  /** Returns whether this packet is the first to show that one was missed. */
  receive(packet: Packet): boolean {
    const { server, name, sequence, isLeaving } = packet;
    const isMatching = packet.format === FORMAT;
    const { changes, whole } = isMatching ? packet : { changes: [], whole: [] };
    const known = this.#live.get(server);
    const isNext = known?.sequence === sequence - 1;
    const isSynced = isNext || whole !== undefined;
    this.#live.set(server, {
      name,
      isMatching,
      sequence: isSynced ? sequence : undefined,
      silentHeartbeats: 0,
    });
    this.#quiet.delete(server);
    if (isNext) for (const change of changes) this.#sharer.take(server, change);
    else if (whole) this.#sharer.takeWhole(server, this.#withoutStaleRelays(whole));
    if (isLeaving) this.#remove(server);
    else if (!known) this.#sharer.sourcesChanged();
    return !isSynced && !isLeaving && (!known || known.sequence !== undefined);
  }

  /** One of this server's own heartbeats has come back. */
  tick(): void {
    for (const [server, other] of this.#quiet) {
      if (++other.silentHeartbeats <= this.#forgottenHeartbeats) continue;
      this.#quiet.delete(server);
      this.#sharer.sourcesChanged();
    }
    for (const [server, other] of this.#live) {
      if (++other.silentHeartbeats <= this.#quietHeartbeats) continue;
      this.#quiet.set(server, other);
      this.#remove(server);
    }
  }

  /** The others may need as long as this server did to reconnect. */
  reconnected(): void {
    for (const other of this.#live.values()) other.silentHeartbeats = 0;
  }

  #remove(server: string): void {
    const { name } = this.#live.get(server) as Member;
    this.#live.delete(server);
    for (const [id, other] of this.#quiet) {
      if (id !== server && other.name === name) this.#quiet.delete(id);
    }
    this.#sharer.lose(server);
    this.#sharer.sourcesChanged();
  }

  /** Peers that are relayed by another server count only if their own server is gone. */
  #withoutStaleRelays(peers: SharedPeer[]): SharedPeer[] {
    return peers.filter(
      ({ server }) =>
        server === undefined || (server !== this.#own.server && !this.#live.has(server)),
    );
  }
}

function troubled(members: Member[], reason: string): Sources {
  return Object.fromEntries(members.map(({ name }) => [`server ${name}`, { ok: false, reason }]));
}
