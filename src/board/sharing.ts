// How a board and the boards of other servers tell each other of their peers.
import type { Peer, Sources } from '../protocol/rows.js';

export interface SharedPeer {
  project: string;
  row: Peer;
  arrival: number;
  spoke: boolean;
  /** It has just announced something under a name. */
  hasNamed?: boolean;
  /** Whose peer it was, if not the sender's. */
  server?: string | undefined;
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
