import type { Checked, OperationName, Output } from '../protocol/operations/index.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { JournalRecord } from './entry.js';
import type { Project } from './project.js';

export type NewEvent = Omit<FeedEvent, 'offset' | 'tx' | 'tsMs'>;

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
