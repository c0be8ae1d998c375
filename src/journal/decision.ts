import { unique } from '../common/collections.js';
import { bytesOf } from '../common/json-text.js';
import type { Work } from '../common/scheduler.js';
import type { Caller } from '../contracts/operations.js';
import { randomWord } from '../protocol/names.js';
import type { Checked, OperationName, Output } from '../protocol/operations/index.js';
import { ROOT } from '../protocol/position.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { Random } from '../runtime/index.js';
import type { JournalRecord } from '../store/entry.js';
import type { Project } from './project.js';

export type NewEvent = Omit<FeedEvent, 'offset' | 'tx' | 'tsMs'>;

/** More than `recordsOf` adds to an event. */
const NUMBERING_BYTES = 100;

export interface Decision<Answer> {
  answer: Answer;
  /** One transaction. Without a `log`, of the root log. */
  events?: NewEvent[];
  log?: string;
  records?: JournalRecord[];
  /**
   * If the call may still wait, it isn't answered. It is decided again after an event that has one
   * of these as its kind, its subject or an addressee, and when its time is up.
   */
  until?: readonly string[];
  /** This answer is not remembered under its `requestId`. */
  provisional?: boolean;
  /** It ends or keeps something, so it goes on when memory is full, even if it leaves a note. */
  isCleanup?: boolean;
}

export interface DecisionContext {
  nowMs: number;
  /** The store's. */
  epoch: string;
  caller: Caller;
  /** Each new id must be the subject of an event of this transaction. */
  newId(prefix: string): string;
  /** A number above `last`, and above those that this transaction has been given. */
  nextAfter(last: number): number;
}

/**
 * A pure function from state to events. It changes nothing itself, and refuses by throwing. A long
 * one is a generator: its project stands still while it is paused, and the others go on.
 */
export type Decide<Answer> = (
  project: Project,
  context: DecisionContext,
) => Decision<Answer> | Work<Decision<Answer>>;

export type Command<Name extends OperationName> = (
  project: Project,
  input: Checked<Name>,
  context: DecisionContext,
) => Decision<Output<Name>> | Work<Decision<Output<Name>>>;

/** A long one is a generator, and its project may change while it is paused. */
export type Query<Name extends OperationName> = (
  project: Project,
  input: Checked<Name>,
) => Output<Name> | Work<Output<Name>>;

/** An event that carries the whole row, and is news to the agents concerned. */
export function rowEvent(
  kind: string,
  agent: string,
  row: { id: string },
  concerned: readonly (string | undefined)[] = [],
): NewEvent {
  const to = concerned.length > 0 ? unique(concerned).filter((name) => name !== undefined) : [];
  return { kind, agent, subject: row.id, data: row, to: to.length > 0 ? to : undefined };
}

export function contextFor(
  project: Project,
  { nowMs, epoch, caller }: Pick<DecisionContext, 'nowMs' | 'epoch' | 'caller'>,
  random: Random,
): DecisionContext {
  let offset = project.root.head.offset;
  let given = 0;
  return {
    nowMs,
    epoch,
    caller,
    newId: (prefix) => makeId(prefix, ++offset, random),
    // Following the clock makes it grow across a restore from an older backup too.
    nextAfter: (last) => (given = Math.max(given + 1, last + 1, nowMs * 1000)),
  };
}

/** Gives a decision's events their offsets. */
export function recordsOf(
  project: Project,
  { events = [], log = ROOT, records = [] }: Decision<unknown>,
  tsMs: number,
): JournalRecord[] {
  if (events.length === 0) return [...records];
  const { offset, tx } = project.log(log).head;
  const numbered = events.map((event, index) => {
    const stored: FeedEvent = { offset: offset + 1 + index, tx: tx + 1, tsMs, ...event };
    if (event.to) stored.inbox = true;
    return stored;
  });
  return [{ type: 'events', log, events: numbered }, ...records];
}

/**
 * The offset makes an id unique in its log and orders it by age. The random part keeps it from
 * meaning something else in another project, or after a restore has wound the offsets back.
 */
function makeId(prefix: string, offset: number, random: Random): string {
  return `${prefix}${offset.toString(36)}-${randomWord(random, 4)}`;
}

/** The events of the first steps that fit in so many bytes. Later steps are not worked out. */
export function eventsThatFit(steps: Iterable<NewEvent[]>, bytes: number): NewEvent[] {
  const events: NewEvent[] = [];
  for (const step of steps) {
    bytes -= bytesOf(step) + step.length * NUMBERING_BYTES;
    if (bytes < 0) break;
    events.push(...step);
  }
  return events;
}
