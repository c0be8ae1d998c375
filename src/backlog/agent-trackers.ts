// The files of two trackers that coding agents use: Beads and task-master.
import { z } from 'zod';
import { check } from '../protocol/check.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { type Fields, isFields } from '../protocol/json.js';
import { counted } from '../common/wording.js';
import type { Backlog, Entry, Vocabulary } from './entry.js';
import { type JsonRow, withoutNulls } from './json.js';

const id = z.union([z.string(), z.number()], 'must be a string or a number');
const text = z.string().optional();
const shared = { id, title: z.string(), description: text, status: text, priority: id.optional() };

const Bead = z.looseObject({
  ...shared,
  design: text,
  acceptance_criteria: text,
  notes: text,
  labels: z.array(z.string()).default([]),
  dependencies: z.array(z.looseObject({ depends_on_id: z.string(), type: text })).default([]),
});

const Task = z.looseObject({
  ...shared,
  details: text,
  testStrategy: text,
  dependencies: z.array(id).default([]),
  subtasks: z.array(z.custom<Fields>(isFields, 'must be an object')).default([]),
});

const BEADS_ONLY = ['_type', 'issue_type', 'created_at', 'description', 'dependencies'];
const BEADS_STATUSES = ['open', 'in_progress', 'blocked', 'deferred', 'closed', 'tombstone'];
const NEVER_IN_BEADS = ['number', 'key', 'body', 'paths', 'dependsOn', 'fields'];

/** Strict enough that a ticket with a misspelt field is still refused for that. */
export function isBeads(rows: readonly JsonRow[]): boolean {
  const issues = rows.filter(isIssue).map(({ fields }) => fields);
  const has = (names: string[]): boolean => issues.some((row) => names.some((name) => name in row));
  if (!issues.some((row) => typeof row.id === 'string') || has(NEVER_IN_BEADS)) return false;
  return has(BEADS_ONLY) || issues.some(({ status }) => BEADS_STATUSES.includes(status as string));
}

/** An export also holds memories, and a tombstone for each deleted issue. */
function isIssue({ fields: { _type = 'issue', status } }: JsonRow): boolean {
  return _type === 'issue' && status !== 'tombstone';
}

export function readBeads(rows: readonly JsonRow[], vocabulary: Vocabulary): Backlog {
  const entries = rows.filter(isIssue).map(({ location, fields }) => {
    const { id, title, description, design, acceptance_criteria, notes, dependencies, ...rest } =
      checked(Bead, fields, location);
    const blockers = dependencies.filter(({ type = 'blocks' }) => type === 'blocks');
    const links = dependencies
      .filter((link) => !blockers.includes(link))
      .map(({ type, depends_on_id: key }) => ({ type, key }));
    const ticket = {
      key: String(id),
      title,
      body: bodyOf(description, {
        Design: design,
        'Acceptance criteria': acceptance_criteria,
        Notes: notes,
      }),
      status: vocabulary.status(rest.status),
      priority: vocabulary.priority(rest.priority),
      dependsOn: blockers.map((link) => link.depends_on_id),
      fields: { ...rest, ...(links.length > 0 && { links }) },
    };
    return { location, ticket };
  });
  const skipped = rows.length - entries.length;
  const warnings =
    skipped > 0 ? [`Skipped ${counted(skipped, 'row')}: deleted, or not an issue.`] : [];
  return { format: 'Beads JSON Lines', entries, mayBePartial: true, warnings };
}

const DEFAULT_TAG = 'master';

/** The lists of tasks by tag; none if this isn't task-master's file. An older file has no tags. */
export function taskListsOf(rows: readonly JsonRow[]): [string, unknown[]][] {
  const file = rows.length === 1 ? rows[0]?.fields : undefined;
  if (!file || 'title' in file) return [];
  const tags = Object.entries(Array.isArray(file.tasks) ? { ...file, [DEFAULT_TAG]: file } : file);
  return tags.flatMap(([tag, list]): [string, unknown[]][] =>
    isFields(list) && Array.isArray(list.tasks) ? [[tag, list.tasks]] : [],
  );
}

export function readTaskMaster(lists: [string, unknown[]][], vocabulary: Vocabulary): Backlog {
  const entries = lists.flatMap(([tag, tasks]) =>
    tasks.flatMap((task, index) => taskEntries(tag, task, `${tag}.tasks[${index}]`, vocabulary)),
  );
  return { format: 'task-master JSON', entries, mayBePartial: true, warnings: [] };
}

/** A subtask waits for what its task waits for, and the task for its subtasks. */
function taskEntries(
  tag: string,
  given: unknown,
  location: string,
  vocabulary: Vocabulary,
): Entry[] {
  // Every tag counts its ids from 1.
  const keyOf = (id: string | number): string => `tm-${tag === DEFAULT_TAG ? '' : `${tag}-`}${id}`;
  const ticketOf = (task: z.output<typeof Task>): Fields => {
    const { id: _id, dependencies: _dependencies, subtasks: _subtasks, ...content } = task;
    const { title, description, details, testStrategy, ...rest } = content;
    return {
      title,
      body: bodyOf(description, { Details: details, 'Test strategy': testStrategy }),
      status: vocabulary.status(rest.status),
      priority: vocabulary.priority(rest.priority),
      fields: { ...rest, ...(tag !== DEFAULT_TAG && { labels: [rest.labels ?? [], tag].flat() }) },
    };
  };

  const task = checked(Task, given, location);
  const [key, parent] = [keyOf(task.id), ticketOf(task)];
  const inherited = task.dependencies.map(keyOf);
  const locationOf = (index: number): string => `${location}.subtasks[${index}]`;
  const subtasks = task.subtasks.map((each, index) => checked(Task, each, locationOf(index)));
  const fullId = (id: string | number): string =>
    String(id).includes('.') ? `${id}` : `${task.id}.${id}`;
  const siblings = new Set(subtasks.map(({ id }) => fullId(id)));

  const children = subtasks.map((subtask, index) => {
    // A bare number is another subtask if there is such a one, and otherwise a task.
    const isSibling = (id: string | number): boolean =>
      siblings.has(fullId(id)) && fullId(id) !== fullId(subtask.id);
    const own = subtask.dependencies.map((id) => keyOf(isSibling(id) ? fullId(id) : id));
    const ticket = {
      ...ticketOf({ priority: task.priority, ...subtask }),
      ...(parent.status === 'done' && { status: 'done' }),
      key: keyOf(fullId(subtask.id)),
      dependsOn: [...inherited, ...own.filter((other) => other !== key)],
    };
    return { location: locationOf(index), ticket };
  });
  const dependsOn = [...inherited, ...children.map(({ ticket }) => ticket.key)];
  return [{ location, ticket: { ...parent, key, dependsOn } }, ...children];
}

function checked<Schema extends z.ZodType>(
  schema: Schema,
  row: unknown,
  location: string,
): z.output<Schema> {
  try {
    return check(schema, isFields(row) ? withoutNulls(row) : row);
  } catch (error) {
    throw invalid(location, messageOf(error));
  }
}

function bodyOf(
  description: string | undefined,
  sections: Record<string, string | undefined>,
): string | undefined {
  const parts = Object.entries(sections).map(
    ([heading, text]) => text && `## ${heading}\n\n${text}`,
  );
  return [description, ...parts].filter(Boolean).join('\n\n') || undefined;
}
