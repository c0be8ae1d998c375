import { type ActorContext, stopwatchMs } from '../runtime/index.js';
import type { SourceStatus } from './changes.js';

/** The stages of a change's way from a call to the sockets, in order. */
export const STAGES = {
  mailbox: 'a call waits for the board or the journal',
  commit: 'a group of journal writes is synced',
  wake: 'the oldest unread write waits for a pass',
  build: 'a pass takes in the changes and encodes',
  transfer: 'its frames cross to the gateway',
  writes: 'the gateway writes them to every socket',
} as const;

export type Stage = keyof typeof STAGES;
export const STAGE_NAMES = Object.keys(STAGES) as Stage[];

/** The runtime times the other two, which are waits in a mailbox. */
const TIMED = ['commit', 'wake', 'build', 'writes'] as const;
type Timed = (typeof TIMED)[number];

const NAMES = [
  'snapshotReads',
  'feedReads',
  /** Where the gateway listens, so that its successor comes back there. */
  'port',
  /** Of the store's oldest commit that is under way, or 0; and how long it has been. */
  'commit.number',
  'commit.stillMs',
  /** How many of a source's changes the builder has passed on: the source's credit. */
  'board.built',
  'journal.built',
  'board.builtBytes',
  'journal.builtBytes',
  ...TIMED.flatMap((stage) => [`${stage}.runs`, `${stage}.microseconds`] as const),
] as const;

export type CounterName = (typeof NAMES)[number];

const SLOTS = Object.fromEntries(NAMES.map((name, slot) => [name, slot])) as Record<
  CounterName,
  number
>;

/** Figures in shared memory: any thread reads them without a call, and they outlive a restart. */
export class Counters {
  readonly memory: SharedArrayBuffer;
  readonly #slots: BigInt64Array;

  constructor(memory = new SharedArrayBuffer(NAMES.length * BigInt64Array.BYTES_PER_ELEMENT)) {
    this.memory = memory;
    this.#slots = new BigInt64Array(memory);
  }

  get(name: CounterName): number {
    return Number(Atomics.load(this.#slots, SLOTS[name]));
  }

  set(name: CounterName, value: number): void {
    Atomics.store(this.#slots, SLOTS[name], BigInt(Math.round(value)));
  }

  add(name: CounterName, amount = 1): void {
    Atomics.add(this.#slots, SLOTS[name], BigInt(Math.round(amount)));
  }

  /** Lets a source push as much again as it had pushed by this status. */
  giveCredit({ source, pushed, pushedBytes }: SourceStatus): void {
    this.set(`${source}.built`, pushed);
    this.set(`${source}.builtBytes`, pushedBytes);
  }

  /** Records one run of a stage. Both times are of `stopwatchMs`. */
  time(stage: Timed, fromMs: number, toMs = stopwatchMs()): void {
    this.add(`${stage}.runs`);
    this.add(`${stage}.microseconds`, Math.max(0, toMs - fromMs) * 1000);
  }

  /** How often a stage has run, and for how long in all. */
  ofStage(stage: Stage, stats: ActorContext['stats']): { runs: number; totalMs: number } {
    if (stage !== 'mailbox' && stage !== 'transfer') {
      return { runs: this.get(`${stage}.runs`), totalMs: this.get(`${stage}.microseconds`) / 1000 };
    }
    const mailboxes = stage === 'mailbox' ? [stats('board'), stats('journal')] : [stats('gateway')];
    return {
      runs: mailboxes.reduce((sum, { received }) => sum + received, 0),
      totalMs: mailboxes.reduce((sum, { mailboxMs }) => sum + mailboxMs, 0),
    };
  }
}

/** What only the journal knows, and works out when it is asked. */
export interface JournalGauges {
  /** Requests that are queued for a claim, in all projects. */
  waiters: number;
  /** In the project with the most waiters: the lock or path that most of them name first. */
  longestQueue: { project: string; wanted: string; waiters: number } | undefined;
  /** Of the consumer that is furthest behind, in events. */
  consumerLag: number;
  storeBytes: number;
}

/** The followers of one stream, who are all sent the same bytes. */
export interface StreamCost {
  project: string;
  follow: string;
  /** Of a blackboard. */
  frames: string | undefined;
  encoding: string;
  followers: number;
  /** Sent to all of them together, and the longest message. */
  bytes: number;
  largestBytes: number;
  /** Followers that don't keep up, and how far the last of them is behind. */
  behind: number;
  lagMs: number;
}

export interface ProjectCost extends Pick<StreamCost, 'project' | 'followers' | 'bytes'> {
  calls: number;
  /** Of all its calls, but for those that asked to wait. */
  callMs: number;
}

/** The costliest few, over so many seconds. */
export interface Costs {
  seconds: number;
  projects: ProjectCost[];
  streams: StreamCost[];
}
