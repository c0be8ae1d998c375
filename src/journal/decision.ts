import { stringify } from '../common/json-text.js';
import { randomWord } from '../protocol/names.js';
import type { Checked, OperationName, Output } from '../protocol/operations/index.js';
import { ROOT } from '../protocol/position.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { Random } from '../runtime/index.js';
import type { JournalRecord } from './entry.js';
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
  /** The call isn't over, so this answer is not remembered under its `requestId`. */
  provisional?: boolean;
}

export interface DecisionContext {
  nowMs: number;
  /** The store's. */
  epoch: string;
  /** Each new id must be the subject of an event of this transaction. */
  newId(prefix: string): string;
  newFence(): number;
}

/** A pure function from state to events. It changes nothing itself, and refuses by throwing. */
export type Decide<Answer> = (project: Project, context: DecisionContext) => Decision<Answer>;

export function rowEvent(
  kind: string,
  agent: string,
  row: { id: string },
  concerned: readonly (string | undefined)[] = [],
): NewEvent {
  const to = [...new Set(concerned)].filter((name) => name !== undefined);
  return { kind, agent, subject: row.id, data: row, to: to.length > 0 ? to : undefined };
}

type Commanding<Input, Answer> = (
  project: Project,
  input: Input,
  context: DecisionContext,
) => Decision<Answer>;
type Querying<Input, Answer> = (project: Project, input: Input) => Answer;

export type Command<Name extends OperationName> = Commanding<Checked<Name>, Output<Name>>;
export type Query<Name extends OperationName> = Querying<Checked<Name>, Output<Name>>;

export function contextFor(
  project: Project,
  { nowMs, epoch }: Pick<DecisionContext, 'nowMs' | 'epoch'>,
  random: Random,
): DecisionContext {
  let offset = project.root.head.offset;
  let fence = project.fence.last;
  return {
    nowMs,
    epoch,
    newId: (prefix) => makeId(prefix, ++offset, random),
    // Following the clock makes a fence grow across a restore from an older backup too.
    newFence: () => (fence = Math.max(fence + 1, nowMs * 1000)),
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
  const numbered = events.map((event, index) => ({
    offset: offset + 1 + index,
    tx: tx + 1,
    tsMs,
    ...event,
    ...(event.to && { inbox: true }),
  }));
  return [{ type: 'events', log, events: numbered }, ...records];
}

/**
 * The offset makes an id unique in its log and orders it by age. The random part keeps it from
 * meaning something else in another project, or after a restore has wound the offsets back.
 */
function makeId(prefix: string, offset: number, random: Random): string {
  return `${prefix}${offset.toString(36)}-${randomWord(random, 4)}`;
}

export function bytesOf(value: unknown): number {
  return Buffer.byteLength(stringify(value));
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
