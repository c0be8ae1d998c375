import type { SharedChange, SharedPeer, Sharer } from '../board/sharing.js';
import { TIMES } from '../protocol/limits.js';
import type { Sources } from '../protocol/rows.js';

/** All that one server says to the others. An empty one shows that it is there. */
export interface Packet {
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

interface Other {
  name: string;
  /** That of the last packet, if all before it have been taken too. */
  sequence: number | undefined;
  /** Counted in this server's own beats, as they come back: its own outage silences nobody. */
  silentBeats: number;
}

/** The other servers, and how each is heard. It has no connection and no timers. */
export class Roll {
  readonly #own: Pick<Packet, 'server' | 'name'>;
  readonly #sharer: Sharer;
  readonly #quietBeats: number;
  readonly #forgottenBeats: number;
  readonly #heard = new Map<string, Other>();
  readonly #quiet = new Map<string, Other>();

  constructor(
    own: Pick<Packet, 'server' | 'name'>,
    sharer: Sharer,
    { beatMs, timeoutMs }: { beatMs: number; timeoutMs: number },
  ) {
    this.#own = own;
    this.#sharer = sharer;
    this.#quietBeats = Math.ceil(timeoutMs / beatMs);
    this.#forgottenBeats = this.#quietBeats + Math.ceil(TIMES.presenceMs / beatMs);
  }

  /** A quiet server is not missed once another has started under its name. */
  get sources(): Sources {
    const present = new Set([this.#own, ...this.#heard.values()].map(({ name }) => name));
    const missed = [...this.#quiet.values()].filter(({ name }) => !present.has(name));
    const reason = 'it has gone quiet, so its peers are shown as departed';
    return Object.fromEntries(missed.map(({ name }) => [`server ${name}`, { ok: false, reason }]));
  }

  /** The servers of which a packet has been missed. */
  get wanted(): string[] {
    return [...this.#heard].filter(([, other]) => other.sequence === undefined).map(([id]) => id);
  }

  /** Returns whether this packet is the first to show that one was missed. */
  hear({ server, name, sequence, changes, whole, isLeaving }: Packet): boolean {
    const known = this.#heard.get(server);
    const isNext = known?.sequence === sequence - 1;
    const isInStep = isNext || whole !== undefined;
    this.#heard.set(server, { name, sequence: isInStep ? sequence : undefined, silentBeats: 0 });
    this.#quiet.delete(server);
    if (isNext) for (const change of changes) this.#sharer.take(server, change);
    else if (whole) this.#sharer.takeWhole(server, this.#credible(whole));
    if (isLeaving) this.#lose(server);
    else if (!known) this.#sharer.sourcesChanged();
    return !isInStep && !isLeaving && (!known || known.sequence !== undefined);
  }

  /** One of this server's own beats has come back. */
  beat(): void {
    for (const [server, other] of this.#quiet) {
      if (++other.silentBeats <= this.#forgottenBeats) continue;
      this.#quiet.delete(server);
      this.#sharer.sourcesChanged();
    }
    for (const [server, other] of this.#heard) {
      if (++other.silentBeats <= this.#quietBeats) continue;
      this.#quiet.set(server, other);
      this.#lose(server);
    }
  }

  /** The others may need as long as this server did to find their way back. */
  reconnected(): void {
    for (const other of this.#heard.values()) other.silentBeats = 0;
  }

  #lose(server: string): void {
    const { name } = this.#heard.get(server) as Other;
    this.#heard.delete(server);
    for (const [id, other] of this.#quiet) {
      if (id !== server && other.name === name) this.#quiet.delete(id);
    }
    this.#sharer.lose(server);
    this.#sharer.sourcesChanged();
  }

  /** Hearsay counts only for a server that can't speak for itself. */
  #credible(peers: SharedPeer[]): SharedPeer[] {
    return peers.filter(
      ({ server }) =>
        server === undefined || (server !== this.#own.server && !this.#heard.has(server)),
    );
  }
}
