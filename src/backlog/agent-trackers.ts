// The files of two trackers that coding agents use: Beads and task-master.
import { z } from 'zod';
import { MultiMap } from '../common/collections.js';
import { check } from '../protocol/check.js';
import { BoardcastError, invalid, messageOf } from '../protocol/errors.js';
import { type Fields, isFields } from '../protocol/json.js';
import { counted } from '../common/wording.js';
import type { Backlog, Entry } from './entry.js';
import { type JsonRow, withoutNulls } from './json.js';
import { Keys } from './keys.js';
import type { Vocabulary } from './vocabulary.js';

const id = z.union([z.string(), z.number()], 'must be a string or a number');
const text = z.string().optional();
const shared = { id, title: z.string(), description: text, status: text, priority: id.optional() };

const Bead = z.looseObject({
  ...shared,
  design: text,
  acceptance_criteria: text,
  notes: text,
  defer_until: text,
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
  if (rows.length > 0 && !rows.some(isIssue)) return true;
  const issues = rows.filter(isIssue).map(({ fields }) => fields);
  const has = (names: string[]): boolean => issues.some((row) => names.some((name) => name in row));
  if (!issues.some((row) => typeof row.id === 'string') || has(NEVER_IN_BEADS)) return false;
  const isOwnStatus = ({ fields }: JsonRow): boolean =>
    BEADS_STATUSES.includes(fields.status as string);
  return has(BEADS_ONLY) || rows.some(isOwnStatus);
}

/** An export also holds memories, and a tombstone for each deleted issue. */
function isIssue({ fields: { _type = 'issue', status } }: JsonRow): boolean {
  return _type === 'issue' && status !== 'tombstone';
}

export function readBeads(rows: readonly JsonRow[], vocabulary: Vocabulary): Backlog {
  const beads = rows
    .filter(isIssue)
    .map(({ location, fields }) => ({ location, bead: checked(Bead, fields, location) }));
  if (beads.length === 0) {
    throw new BoardcastError('invalid', 'every row of this Beads file is deleted, or not an issue');
  }
  const deleted = new Set(rows.filter((row) => !isIssue(row)).map(({ fields }) => fields.id));
  const linked = ({ dependencies }: z.output<typeof Bead>, ...types: string[]): string[] =>
    dependencies
      .filter(({ type = 'blocks', depends_on_id: id }) => types.includes(type) && !deleted.has(id))
      .map((link) => link.depends_on_id);
  const children = new MultiMap<string, string>();
  for (const { bead } of beads) {
    for (const parent of linked(bead, 'parent-child')) children.add(parent, String(bead.id));
  }

  const entries = beads.map(({ location, bead }) => {
    const { id, title, description, design, acceptance_criteria, notes, dependencies, ...rest } =
      bead;
    // A gate waits for what another issue spawns, or for that issue while it has spawned nothing.
    const gates = linked(bead, 'waits-for').flatMap((spawner) => {
      const spawned = children.get(spawner);
      return spawned.size > 0 ? [...spawned].filter((child) => child !== id) : [spawner];
    });
    const links = dependencies
      .filter(({ type = 'blocks' }) => type !== 'blocks')
      .map(({ type, depends_on_id: key }) => ({ type, key }));
    const state = vocabulary.state(rest.status);
    if (state.status === 'todo' && Date.parse(rest.defer_until ?? '') > Date.now()) {
      state.hold = `It is deferred until ${rest.defer_until}`;
    }
    const ticket = {
      key: String(id),
      title,
      body: bodyOf(description, {
        Design: design,
        'Acceptance criteria': acceptance_criteria,
        Notes: notes,
      }),
      ...state,
      priority: vocabulary.priority(rest.priority),
      dependsOn: [...linked(bead, 'blocks', 'conditional-blocks'), ...gates],
      fields: { ...rest, ...(links.length > 0 && { links }) },
    };
    return { location, ticket, parent: linked(bead, 'parent-child')[0] };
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

type TaskEntry = Entry<Fields & { key: string; dependsOn: string[] }>;

export function readTaskMaster(lists: [string, unknown[]][], vocabulary: Vocabulary): Backlog {
  const keys = new Keys();
  const entries = lists.flatMap(([tag, tasks]) =>
    tasks.flatMap((task, index) =>
      taskEntries(tag, task, `${tag}.tasks[${index}]`, vocabulary, keys),
    ),
  );
  for (const { ticket, parent } of entries) {
    const named = ticket.dependsOn.flatMap((id) => keys.named(id));
    ticket.dependsOn = named.filter((key) => key !== ticket.key && key !== parent);
  }
  return { format: 'task-master JSON', entries, mayBePartial: true, warnings: keys.warnings };
}

function taskEntries(
  tag: string,
  given: unknown,
  location: string,
  vocabulary: Vocabulary,
  keys: Keys,
): TaskEntry[] {
  // Every tag counts its ids from 1.
  const tagged = (id: string | number): string => `tm-${tag === DEFAULT_TAG ? '' : `${tag}-`}${id}`;
  const ticketOf = (task: z.output<typeof Task>): Fields => {
    const { id: _id, dependencies: _dependencies, subtasks: _subtasks, ...content } = task;
    const { title, description, details, testStrategy, ...rest } = content;
    return {
      title,
      body: bodyOf(description, { Details: details, 'Test strategy': testStrategy }),
      ...vocabulary.state(rest.status),
      priority: vocabulary.priority(rest.priority),
      fields: { ...rest, ...(tag !== DEFAULT_TAG && { labels: [rest.labels ?? [], tag].flat() }) },
    };
  };

  const task = checked(Task, given, location);
  const [key, whole] = [keys.add(tagged(task.id)), ticketOf(task)];
  const locationOf = (index: number): string => `${location}.subtasks[${index}]`;
  const subtasks = task.subtasks.map((each, index) => checked(Task, each, locationOf(index)));
  const fullId = (id: string | number): string =>
    String(id).includes('.') ? `${id}` : `${task.id}.${id}`;
  const siblings = new Set(subtasks.map(({ id }) => fullId(id)));

  const parts = subtasks.map((subtask, index) => {
    // A bare number is another subtask if there is such a one, and otherwise a task.
    const isSibling = (id: string | number): boolean =>
      siblings.has(fullId(id)) && fullId(id) !== fullId(subtask.id);
    const ticket = {
      ...ticketOf({ priority: task.priority, ...subtask }),
      ...(whole.status === 'done' && { status: 'done', hold: null }),
      key: keys.add(tagged(fullId(subtask.id))),
      dependsOn: subtask.dependencies.map((id) => tagged(isSibling(id) ? fullId(id) : id)),
    };
    return { location: locationOf(index), ticket, parent: key };
  });
  const dependsOn = task.dependencies.map(tagged);
  return [{ location, ticket: { ...whole, key, dependsOn } }, ...parts];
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
