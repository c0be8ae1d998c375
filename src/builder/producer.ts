import type { Journal } from '../journal/journal.js';
import type { Monitor, SignalReport } from '../monitor/monitor.js';
import { asRefusal } from '../protocol/errors.js';
import { type Message, PROTOCOL_VERSION } from '../protocol/messages.js';
import { idOf } from '../protocol/position.js';
import type { Sources } from '../protocol/rows.js';
import type { Port, Surroundings } from '../runtime/actor.js';
import type { ProjectReport } from '../runtime/outbox.js';
import type { Outcome, PageRequest, Topic } from '../runtime/streams.js';

/** What one pass read about one project. */
export interface ProjectCut {
  board: ProjectReport | undefined;
  journal: ProjectReport | undefined;
  signals: SignalReport | undefined;
  sources: Sources;
  /** Every project that was written to, for the streams of the whole server. */
  written: readonly string[];
}

/** A stretch of a stream, not yet encoded. A message that is in several is encoded once. */
export interface Segment extends Outcome {
  messages: Message[];
  /** These follow the messages, and were encoded elsewhere. */
  frames?: Uint8Array[];
}

export type Request<Followed extends Topic> = PageRequest & { channel: { topic: Followed } };

/** Makes one stream of one project: its live batches, and the pages that lead up to them. */
export interface Producer<Followed extends Topic = Topic> {
  /** Whether it is kept up to date while nobody follows it. */
  readonly isWorthKeeping?: boolean;
  /** Takes in a pass. Returns whether the live subscribers may have something to hear. */
  advance(cut: ProjectCut): Promise<boolean> | boolean;
  /** What the live subscribers of a topic hear of the last advance. */
  batch(topic: Followed): Segment | undefined;
  /**
   * One page for each request, or nothing for one that is answered later. A page that turns live
   * ends exactly at the last advance.
   */
  pages(requests: Request<Followed>[]): Promise<(Segment | undefined)[]>;
  stop?(): void;
}

/** What a producer is handed. */
export interface Workshop extends Surroundings {
  project: string;
  journal: Port<Journal>;
  monitor: Port<Monitor>;
  /** Asks for a pass, though no source has changed. */
  wake: () => void;
  /** Sends a page that is too slow to hold up a pass for. It must not turn live. */
  answerLater: (requests: PageRequest[], page: Promise<Segment>) => void;
}

export function readyMessage(workshop: Workshop, epoch: string, cursor?: number): Message {
  const { heartbeatMs } = workshop.settings;
  return {
    event: 'stream.ready',
    id: cursor === undefined ? undefined : idOf(epoch, cursor),
    data: { protocol: PROTOCOL_VERSION, epoch, cursor: cursor?.toString(), heartbeatMs },
  };
}

export function errorSegment(error: unknown): Segment {
  return { messages: [{ event: 'stream.error', data: asRefusal(error).toJSON() }], ended: true };
}
