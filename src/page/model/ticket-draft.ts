import type { CallInput, Ticket } from '../../client/index.js';
import type { Status } from '../../protocol/rows.js';

/** A ticket as its form holds it. */
export interface Draft {
  title: string;
  body: string;
  status: Status;
  priority: string;
  assignee: string;
  /** One a line. */
  paths: string;
  dependsOn: string[];
}

export type Changes = Pick<CallInput<'tickets/update'>, keyof Draft>;

export function draftOf(ticket: Partial<Ticket>): Draft {
  const { title = '', body = '', status = 'todo', priority = 2, assignee = '' } = ticket;
  const { paths = [], dependsOn = [] } = ticket;
  const lines = paths.join('\n');
  return { title, body, status, priority: String(priority), assignee, paths: lines, dependsOn };
}

export function fieldsOf(draft: Draft): Required<Changes> {
  const paths = draft.paths.split('\n').map((line) => line.trim());
  return {
    ...draft,
    title: draft.title.trim(),
    priority: Number(draft.priority),
    assignee: draft.assignee.trim() || null,
    paths: paths.filter(Boolean),
  };
}

/** Only what the person touched, so that a save leaves the rest as others have made it. */
export function changesOf(first: Draft, draft: Draft): Changes {
  const entries = Object.entries(fieldsOf(draft)) as [keyof Draft, unknown][];
  return Object.fromEntries(entries.filter(([field]) => differ(first[field], draft[field])));
}

/** The fields of `changes` that somebody else has changed, to something else, since `seen`. */
export function clashesOf(changes: Changes, seen: Ticket, current: Ticket): (keyof Draft)[] {
  return (Object.keys(changes) as (keyof Draft)[]).filter(
    (field) => differ(seen[field], current[field]) && differ(changes[field], current[field]),
  );
}

function differ(left: unknown, right: unknown): boolean {
  return JSON.stringify(left ?? null) !== JSON.stringify(right ?? null);
}
