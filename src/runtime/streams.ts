// What the gateway and the builder say to each other about streams.
import type { WHOLE_SERVER } from '../protocol/projects.js';
import type { Form } from './frames.js';

export interface BlackboardTopic {
  follow: 'blackboard';
  project: string;
  state: 'snapshot' | 'patch' | 'none';
  signals: boolean;
}

export interface TicketsTopic {
  follow: 'tickets';
  project: string;
}

export interface FeedTopic {
  follow: 'events';
  project: string;
  log: string;
  kinds: string | undefined;
}

export interface ServerTopic {
  follow: 'runtime' | 'projects';
  project: typeof WHOLE_SERVER;
}

export type Topic = BlackboardTopic | TicketsTopic | FeedTopic | ServerTopic;

/** Subscribers of one channel are sent the very same bytes. */
export interface Channel {
  key: string;
  topic: Topic;
  form: Form;
}

/** Why a subscriber is not live, and where it stands. */
export interface Standing {
  reason: 'connect' | 'more' | 'lagged' | 'restart';
  /** Opaque to the gateway, which only hands back the last one that it was given. */
  position: string | undefined;
}

export interface PageRequest extends Standing {
  id: number;
  channel: Channel;
}

/** What becomes of a subscriber once it has been sent a stretch of its stream. */
export interface Outcome {
  position?: string;
  /** It is sent every batch that comes after this page. */
  live?: boolean;
  /** It asks for another page when it has read this one. */
  more?: boolean;
  /** Its stream is over, and the last frame says why. */
  ended?: boolean;
}

export interface Stretch extends Outcome {
  frames: Uint8Array[];
}

/** One pass's output. The batches come first: a page that turns live already includes them. */
export interface Delivery {
  /** For the live subscribers of a channel. */
  batches: (Stretch & { channel: string })[];
  /** For the subscribers that asked. */
  pages: (Stretch & { request: number })[];
}
