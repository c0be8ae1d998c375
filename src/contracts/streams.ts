// What the gateway and the builder say to each other about streams.
import type { Topic } from '../protocol/streams.js';
import type { Encoding } from './frames.js';

/** A stream, and where in it to start. */
export interface Opening {
  topic: Topic;
  position: string | undefined;
}

/** Subscribers of one channel are sent the very same bytes. */
export interface Channel {
  key: string;
  topic: Topic;
  encoding: Encoding;
}

/** Why a subscriber is not live, and where it stands. */
export interface ResumePoint {
  reason: 'connect' | 'more' | 'lagged' | 'restart';
  /** Opaque to the gateway, which only hands back the last one that it was given. */
  position: string | undefined;
}

export interface PageRequest extends ResumePoint {
  id: number;
  channel: Channel;
}

/** What becomes of a subscriber once it has been sent a chunk of its stream. */
export interface Outcome {
  position?: string;
  /** It is sent every batch that comes after this page. */
  live?: boolean;
  /** It asks for another page: when it has read this one, or at once if this one is only an opening. */
  more?: 'when-read' | 'now' | undefined;
  /** Its stream is over, and the last frame says why. */
  ended?: boolean;
}

export interface EncodedChunk extends Outcome {
  frames: Uint8Array[];
}

/** One pass's output. The batches come first: a page that turns live already includes them. */
export interface Delivery {
  /** A `late` one has only pages, which no pass has waited for. */
  kind: 'pass' | 'late';
  /** For the live subscribers of a channel. */
  batches: (EncodedChunk & { channel: string })[];
  /** For the subscribers that asked. */
  pages: (EncodedChunk & { request: number })[];
  /** When the oldest write that the pass took in was made, by the stopwatch. */
  writtenAtMs?: number;
}
