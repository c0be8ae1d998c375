// What each of the five actors answers. They import this, and never each other.
import { BroadcastChannel } from 'node:worker_threads';
import { logFault } from '../common/log.js';
import type { Area } from '../paths/area.js';
import { asRefusal, atLimit, BoardcastError, refusalFrom } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Checked, OperationName } from '../protocol/operations/index.js';
import type { StoredToken } from '../domain/tokens/schema.js';
import type { Position } from '../protocol/position.js';
import type { Claim, Sources } from '../protocol/rows.js';
import type { ConnectionCounts } from '../protocol/runtime.js';
import {
  type ActorContext,
  ActorError,
  call,
  type Cancel,
  defineActor,
  type Ref,
  tell,
} from '../runtime/index.js';
import type { Cut, Part, Replay, Update } from './changes.js';
import type { Counters, JournalGauges } from './counters.js';
import type { EncodedPage, EventPage, EventRange, LogId, Start, StartPosition } from './feed.js';
import type { Encoding } from './frames.js';
import type { Caller } from './operations.js';
import type { Settings } from './settings.js';
import type { Channel, Delivery, PageRequest } from './streams.js';
import type { ThreadTable } from './threads.js';

export const ACTOR_NAMES = ['journal', 'board', 'monitor', 'builder', 'gateway'] as const;
export type ActorName = (typeof ACTOR_NAMES)[number];

/** What each of them is handed. */
export interface Context extends ActorContext {
  settings: Settings;
  counters: Counters;
  threads: ThreadTable;
  /** How long a write that nobody waits for may wait to share a commit. */
  deferMs: number;
  /** How long the journal works before it reads its mailbox again, if not for the usual time. */
  sliceMs?: number | undefined;
}

/** Every failure of a call reaches its caller as a refusal. */
const REFUSING = {
  mapError(error: Error): BoardcastError {
    if (error.name === 'BoardcastError') return refusalFrom(error as BoardcastError);
    if (!(error instanceof ActorError)) {
      logFault('a call failed', error);
      return asRefusal(error);
    }
    const { code, actor, message } = error;
    return code === 'mailbox_full'
      ? atLimit(`unanswered calls to the ${actor}`, LIMITS.callsPerMailbox)
      : new BoardcastError('unavailable', message, { actor });
  },
};

/** Those that the gateway sends operations to. */
const owner = {
  /** `input` has been checked. A long answer may come as JSON text, which crosses in one piece. */
  perform: call<(name: OperationName, input: unknown, caller: Caller) => unknown>(),
  /** Answers with the health of what the actor depends on. */
  ping: call<() => Sources>(),
};

/** Those whose operations may wait. */
const waiting = {
  /** Answers every waiting call now. */
  interruptWaits: tell<() => void>(),
};

/** Those where changes begin. */
const source = {
  /** From now on its updates carry this part of the project. */
  watch: tell<(project: string, part: Part) => void>(),
  unwatch: tell<(project: string, part: Part) => void>(),
  projects: call<() => string[]>(),
};

export const BOARD = defineActor(
  'board',
  {
    ...owner,
    ...source,
    /** Looks these projects over for what time alone has changed. */
    refresh: call<(projects: string[]) => void>(),
    /** Those of the names that reach no attached peer. */
    absent: call<(project: string, names: string[]) => string[]>(),
    /** A socket has closed; without a number, all of them have. */
    disconnect: tell<(connection?: number) => void>(),
    /** With `firstAtMs`, only if the project has been on the board since before then. */
    removeProject: call<(project: string, agent: string, firstAtMs?: number) => void>(),
  },
  REFUSING,
);

export const JOURNAL = defineActor(
  'journal',
  {
    ...owner,
    ...waiting,
    ...source,
    /** The board's part of a removal follows this one. A repeat is told when the first was. */
    removeProject: call<(input: Checked<'projects/remove'>) => { firstAtMs?: number }>(),
    claimsMeeting: call<(project: string, area: Area) => Claim[]>(),
    /** The store's name, which a restart keeps. */
    epoch: call<() => string>(),
    tokens: call<() => StoredToken[]>(),
    /** With those that another server has made a moment ago. */
    latestTokens: call<() => StoredToken[]>(),
    /** Each answers when the gateway enforces it. `hash` is that of the session's secret. */
    signIn: call<(tokenId: string, hash: string) => void>(),
    signOut: call<(tokenId: string, hash: string) => void>(),
    /** Answers when the rows that a `watch` has asked for have all been pushed. */
    rowsSent: call<(projects: string[]) => void>(),
    /** Where a stream of the feed starts. */
    locate: call<(log: LogId, position: StartPosition) => Start>(),
    readEvents: call<(range: EventRange) => EventPage>(),
    /** Reads and encodes on the pool. The frame is transferred. */
    readEncodedPage: call<(range: EventRange, encoding: Encoding) => EncodedPage>(),
    gauges: call<() => JournalGauges>(),
    /** Answers with the path of a file, which the caller deletes. */
    backUp: call<() => string>(),
    /** Answers when what has been set in motion, by calls or by timers, is in the store. */
    settle: call<() => void>(),
  },
  REFUSING,
);

export const MONITOR = defineActor(
  'monitor',
  {
    ...owner,
    ...waiting,
    push: tell<(update: Update) => void>(),
    /** Answers once the builder has been told of every answered write, and of these projects' heads. */
    sync: call<(projects: string[]) => void>(),
    /** One read for all the followers of a project that resume in one pass. */
    replay: call<(project: string, positions: Position[], through: number) => Replay>(),
    /** Frees the signals of projects that were removed. The followed ones keep their epochs. */
    forget: tell<(removed: string[], followed: string[]) => void>(),
  },
  REFUSING,
);

export const BUILDER = defineActor(
  'builder',
  {
    ...owner,
    /** Only stores the cut. It is the generation that starts a pass. */
    push: tell<(cut: Cut) => void>(),
    /** Each page comes in a later delivery. From now on the channels are sent their batches. */
    follow: tell<(requests: PageRequest[]) => void>(),
    /** The channel has lost its last subscriber. */
    unfollow: tell<(channel: Channel) => void>(),
    /** Answers when every answered write has been through a pass. */
    settle: call<() => void>(),
  },
  REFUSING,
);

export const GATEWAY = defineActor(
  'gateway',
  {
    /** Its answer lets the builder begin another pass: when the sockets are written, or a crowd is well on. */
    deliver: call<(delivery: Delivery) => void>(),
    connectionCounts: call<() => ConnectionCounts>(),
    /** Answers when they are enforced. */
    learnTokens: call<(tokens: StoredToken[]) => void>(),
  },
  REFUSING,
);

export type BoardRef = Ref<typeof BOARD>;
export type JournalRef = Ref<typeof JOURNAL>;
export type MonitorRef = Ref<typeof MONITOR>;
export type BuilderRef = Ref<typeof BUILDER>;
export type GatewayRef = Ref<typeof GATEWAY>;

// How a thread asks whoever started its server to stop it. A data folder has only one server.
export function requestStop(folder: string): void {
  const channel = channelOf(folder);
  channel.postMessage('stop');
  channel.close();
}

export function onStopRequest(folder: string, stop: () => void): Cancel {
  const channel = channelOf(folder);
  channel.onmessage = stop;
  channel.unref();
  return () => channel.close();
}

function channelOf(folder: string): BroadcastChannel {
  return new BroadcastChannel(`boardcast stop ${folder}`);
}
