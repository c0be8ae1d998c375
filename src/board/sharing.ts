// How a board and the boards of other servers tell each other of their peers.
import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../contracts/actors.js';
import type { Outbox } from '../contracts/outbox.js';
import type { Sources } from '../protocol/rows.js';
import type { NewSignal } from '../protocol/signals.js';
import type { Member, Mirrored, PeerChange, Roster } from './roster.js';
import { changesBetween, signalsOf } from './signals.js';

/** Its `server` says whose peer it was, if not the sender's. */
export interface SharedPeer extends Mirrored {
  project: string;
}

export type SharedChange = SharedPeer | { removedProject: string; agent: string };

/** What the sharing asks of its board. */
export interface Sharer {
  /** This server's peers, and the departed rows of others, which a newcomer can't get from them. */
  whole(): SharedPeer[];
  take(server: string, change: SharedChange): void;
  /** Replaces all that is known of a server's peers. */
  takeWhole(server: string, peers: SharedPeer[]): void;
  /** The server has stopped, or has gone quiet. */
  lose(server: string): void;
  sourcesChanged(): void;
}

export interface Sharing {
  readonly sources: Sources;
  start(): Promise<void>;
  tell(change: SharedChange): void;
  stop(): Promise<void>;
}

export type CreateSharing = (sharer: Sharer) => Sharing;

/** What the remote peers need of the board that holds them. */
export interface Rosters {
  all: ReadonlyMap<string, Roster>;
  open(project: string): Roster;
  remove(project: string, agent: string): void;
}

/** A peer of this server, as the others are told of it after a change. */
export function sharedAfter(
  change: PeerChange | undefined,
  project: string,
  member: Member,
): SharedPeer {
  const peer = shared(project, member);
  if (change?.change === 'departed') peer.row = { ...peer.row, presence: 'departed' };
  if (change?.change === 'announced' && change.announcement.name !== undefined)
    peer.hasNamed = true;
  return peer;
}

function shared(project: string, { row, arrival, spoke, server }: Member): SharedPeer {
  return { project, row, arrival, spoke, server };
}

/**
 * Puts other servers' peers in this one's rosters. There they fall under the same rules as its
 * own, so every server works out the same departed rows, and the same signals, by itself.
 */
export class RemotePeers implements Sharer {
  readonly #rosters: Rosters;
  readonly #outbox: Outbox;
  readonly #context: Context;

  constructor(rosters: Rosters, outbox: Outbox, context: Context) {
    this.#rosters = rosters;
    this.#outbox = outbox;
    this.#context = context;
  }

  whole(): SharedPeer[] {
    const { clock, settings } = this.#context;
    return [...this.#rosters.all].flatMap(([project, roster]) => {
      roster.markIdle(clock.monotonic() - settings.idleMs);
      const attached = [...roster.members].filter(
        ({ row, server }) => server === undefined && row.presence === 'attached',
      );
      return [...attached, ...roster.departed].map((member) => shared(project, member));
    });
  }

  take(server: string, change: SharedChange): void {
    if ('removedProject' in change)
      return this.#rosters.remove(change.removedProject, change.agent);
    const { project, row } = change;
    const nowMs = this.#context.clock.now();
    const roster = this.#rosters.open(project);
    const before = roster.get(row.id)?.row;
    const member = roster.mirror({ ...change, server });
    const departure = row.presence === 'departed' ? roster.depart(member, nowMs) : undefined;
    // A row that is first heard of as departed makes no signal.
    if (departure && before?.presence !== 'attached') return this.#outbox.publish(project, []);
    const changes = changesBetween(before?.announcements ?? [], row, nowMs);
    this.#outbox.publish(project, signalsOf(departure ? [...changes, departure] : changes));
  }

  takeWhole(server: string, peers: SharedPeer[]): void {
    const listed = new Set(peers.map(({ row }) => row.id));
    for (const { project, roster, member } of this.#seatsOf(server)) {
      if (listed.has(member.row.id)) continue;
      this.#outbox.publish(project, this.#depart(roster, member));
      roster.drop(member);
    }
    for (const peer of peers) {
      const known = this.#rosters.all.get(peer.project)?.get(peer.row.id)?.row;
      const isKnown = peer.server === undefined ? isDeepStrictEqual(known, peer.row) : known;
      if (!isKnown) this.take(peer.server ?? server, peer);
    }
  }

  lose(server: string): void {
    for (const { project, roster, member } of this.#seatsOf(server)) {
      this.#outbox.publish(project, this.#depart(roster, member));
    }
  }

  sourcesChanged(): void {
    this.#outbox.healthChanged();
  }

  #depart(roster: Roster, member: Member): NewSignal[] {
    const isAttached = member.row.presence === 'attached';
    return isAttached ? signalsOf([roster.depart(member, this.#context.clock.now())]) : [];
  }

  *#seatsOf(server: string): Iterable<{ project: string; roster: Roster; member: Member }> {
    for (const [project, roster] of this.#rosters.all) {
      for (const member of roster.members) {
        if (member.server === server) yield { project, roster, member };
      }
    }
  }
}
