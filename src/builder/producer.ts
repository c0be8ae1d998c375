import type { Scheduler } from '../common/scheduler.js';
import type { Context } from '../contracts/actors.js';
import type { ProjectCut } from '../contracts/changes.js';
import type { Outcome, PageRequest } from '../contracts/streams.js';
import { asRefusal } from '../protocol/errors.js';
import { type Message, PROTOCOL_VERSION } from '../protocol/messages.js';
import { idOf } from '../protocol/position.js';
import type { Sources } from '../protocol/rows.js';
import type { Topic } from '../protocol/streams.js';
import type { BootstrapPages } from './bootstrap-pages.js';

/** A piece of a stream, not yet encoded. A message that is in several is encoded once. */
export interface Chunk extends Outcome {
  messages: Message[];
  /** It follows the messages, and was encoded elsewhere, into a buffer of its own. */
  frame?: Uint8Array<ArrayBuffer>;
}

export type Request<Followed extends Topic> = PageRequest & { channel: { topic: Followed } };

/** Makes one stream of one project: its live batches, and the pages that lead up to them. */
export interface Producer<Followed extends Topic = Topic> {
  /** Whether it is kept up to date while nobody follows it. */
  readonly isWorthKeeping?: boolean;
  /** These projects were removed long ago, so nothing of them need be kept. */
  forget?(removed: ReadonlySet<string>): void;
  /** While this is false, what it takes may be left over from an earlier watch, and incomplete. */
  readonly isOpen?: boolean;
  /** All that the sources pushed up to its own watch has been taken. It comes before any page. */
  open?(): void;
  /** Takes in changes as they arrive. A stream of the whole server gets every project's. */
  take?(cut: ProjectCut, project: string): void;
  /** Begins a pass. Returns whether the live subscribers may have something to hear. */
  advance(): boolean;
  /** What the live subscribers of a topic hear of the last advance. */
  batch(topic: Followed): Chunk | undefined;
  /**
   * One page for each request, or nothing for one that is answered later. A page that turns live
   * ends exactly at the last advance.
   */
  pages(requests: Request<Followed>[]): Promise<(Chunk | undefined)[]>;
  stop?(): void;
}

/** What a producer is handed. */
export interface ProducerContext extends Context {
  /** Asks for a pass, though no source has changed. */
  wake: () => void;
  /** Sends a page that is too slow to hold up a pass for, and resolves then. It must not turn live. */
  answerLater: (requests: PageRequest[], page: Promise<Chunk>) => Promise<void>;
  scheduler: Scheduler;
  bootstrapPages: BootstrapPages<Chunk>;
  /** Has a later pass put these requests to it again. */
  askAgain: (requests: PageRequest[]) => void;
  /** What is followed of it now. */
  topics: () => Topic[];
  /** The health of the sources: a new object only when it says something new. */
  health: () => Sources;
}

export function readyMessage({ settings }: Context, epoch: string, cursor?: number): Message {
  const { heartbeatMs } = settings;
  return {
    event: 'stream.ready',
    id: cursor === undefined ? undefined : idOf(epoch, cursor),
    data: { protocol: PROTOCOL_VERSION, epoch, cursor: cursor?.toString(), heartbeatMs },
  };
}

export function errorChunk(error: unknown): Chunk {
  return { messages: [{ event: 'stream.error', data: asRefusal(error).toJSON() }], ended: true };
}
