// A Markdown list of tasks, as Spec Kit, Kiro and OpenSpec write one, or a person.
import { unique } from '../common/collections.js';
import { counted } from '../common/wording.js';
import { invalid } from '../protocol/errors.js';
import { clip } from '../protocol/text.js';
import { type Backlog, keyFromTitle } from './entry.js';
import { Keys } from './keys.js';
import { DependencyFinder, PathFinder, withoutDependencies } from './mentions.js';
import type { Meaning, Vocabulary } from './vocabulary.js';

const ITEM = /^(\s*)(?:[-*+]|(\d+)[.)])\s*\[(\s*|[^\]])\](?!\()(\\?\*(?=\s))?\s*(.*)$/u;
const HEADING = /^ {0,3}(#{1,6})\s+(.*)$/;
const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const PHASE = /^[^\p{L}]*(phase|fase|stage|wave)\s+\w/iu;

/** `T001`, `2.` or `2.1`. One like `AB-12` must be set off, or `UTF-8 support` would have an id. */
const ID =
  /^[*`[]*(?:(T(?:ASK)?-?\d+(?:\.\d+)*[a-z]?)|(?:Task )?(\d+(?:\.\d+)+|\d+(?=[.:)]))|([A-Z]+-\d+)(?=[:*`\]]))[.:)*`\]]*(?:\s+(?:[-–—]\s+)?|$)/;
const MARK = /^[*`]*(?:\[([^\][]{1,24})\](?!\()|\((P)\))[*`]*\s*/;

const BOXES: Record<string, Meaning> = { '': 'todo', x: 'done', '✓': 'done', '/': 'doing' };
const TITLE_CHARACTERS = 200;

export interface Task {
  line: number;
  indent: number;
  box: string;
  id: string | undefined;
  /** What stands in brackets before its text, such as `P` and `US1`. */
  marks: string[];
  text: string;
  details: string[];
  parent: Task | undefined;
  section: Section;
}

interface Section {
  heading: string | undefined;
  /** The line of the heading of the phase that it lies in. */
  phase: number | undefined;
}

/** A box without an id of its own, under a task, is one of that task's details. */
export function tasksIn(markdown: string): Task[] {
  const tasks: Task[] = [];
  let section: Section = { heading: undefined, phase: undefined };
  let open: Task | undefined;
  let fence: string | undefined;
  const visible = markdown.replace(/^ *<!--[^]*?-->/gm, (comment) => comment.replace(/./g, ''));
  const lines = visible.split('\n').map((line) => line.replace(/^\s+/, widened));
  for (const [index, line] of lines.entries()) {
    const [, ticks] = FENCE.exec(line) ?? [];
    const isCode = fence !== undefined;
    if (ticks && (!fence || ticks.startsWith(fence))) fence = fence ? undefined : ticks;
    const indent = line.search(/\S/);
    const [, , heading] = (!isCode && HEADING.exec(line)) || [];
    const task = isCode ? undefined : taskAt(line, index + 1, section);
    // Markdown lets an item's first paragraph run on without an indent.
    const runsOn = open?.details.length === 0 && /^[\p{L}(]/u.test(line);
    if (!isCode && indent >= 0 && !runsOn) {
      // One space more is a slip of the hand, and not a level.
      while (open && indent <= open.indent + (task ? 1 : 0)) open = open.parent;
    }
    if (heading !== undefined && !open) {
      section = { heading, phase: PHASE.test(heading) ? index : section.phase };
    } else if (task && (!open || (task.id !== undefined && !/^\s*\d/.test(line)))) {
      tasks.push((open = { ...task, parent: open }));
    } else if (open?.details.length === 0 && !ticks && /^\s*(?![-*+]\s|\d+[.)]\s)\S/.test(line)) {
      open.text += ` ${line.trim()}`;
    } else open?.details.push(line.slice(Math.min(Math.max(indent, 0), open.indent + 2)));
  }
  return tasks;
}

function widened(indent: string): string {
  return indent.replaceAll('\t', '    ').replace(/\s/g, ' ');
}

function taskAt(line: string, number: number, section: Section): Task | undefined {
  const [, indent, listNumber, box = '', optional, rest = ''] = ITEM.exec(line.trimEnd()) ?? [];
  if (indent === undefined) return undefined;
  const marks = optional ? ['optional'] : [];
  let [text, id] = [rest, undefined as string | undefined];
  for (;;) {
    const asId: RegExpExecArray | null = id === undefined ? ID.exec(text) : null;
    const match = asId ?? MARK.exec(text);
    if (!match) break;
    const word = match.slice(1).find(Boolean)!;
    if (asId) id = word;
    else marks.push(word);
    text = text.slice(match[0].length);
  }
  const place = { line: number, indent: indent.length, parent: undefined, section };
  return { ...place, box: box.trim(), id: id ?? listNumber, marks, text, details: [] };
}

export function readChecklist(
  markdown: string,
  all: Task[],
  vocabulary: Vocabulary,
  file?: string,
): Backlog {
  // Beside numbered tasks, a section of plain boxes is a list of things to check, and not of work.
  const numbered = new Set(all.filter(({ id }) => id).map(({ section }) => section));
  const tasks = all.filter(({ section }) => numbered.size === 0 || numbered.has(section));
  const skipped = all.filter(({ section }) => numbered.size > 0 && !numbered.has(section));

  const ids = new Keys();
  const keys = new Map(
    tasks.map((task) => [task, ids.add(task.id ?? keyFromTitle(titleOf(task)))]),
  );
  const textOf = ({ text, details }: Task): string => [text, ...details].join('\n');
  const paths = new PathFinder(tasks.map(textOf));
  const finder = new DependencyFinder(tasks.map((task) => ({ id: task.id, title: titleOf(task) })));
  const steps = tasks.map((task) => {
    const key = keys.get(task)!;
    const named = finder.find(textOf(task))?.flatMap((id) => ids.named(id));
    const state = vocabulary.state(BOXES[task.box.toLowerCase()] ?? `[${task.box}]`);
    return { task, key, state, named: named?.filter((other) => other !== key) };
  });
  const order = orderOf(steps);
  const told = finder.toldApart(markdown);

  const entries = steps.map(({ task, key, state, named = [] }) => {
    const [location, title] = [`line ${task.line}`, titleOf(task)];
    if (!title) throw invalid(location, 'the task has no text');
    const { heading } = task.section;
    const ticket = {
      key,
      title: clip(title, TITLE_CHARACTERS),
      body: bodyOf(task, file),
      ...state,
      priority: vocabulary.priority(task.marks.find((mark) => /^P\d$/.test(mark))),
      paths: paths.find(textOf(task)),
      dependsOn: named,
      fields: {
        labels: unique(task.marks.filter((mark) => !/^P\d?$/.test(mark))),
        section: heading,
      },
    };
    const parent = task.parent && keys.get(task.parent);
    return { location, ticket, parent, follows: [...(order.get(key) ?? []), ...told.get(key)] };
  });

  const lines = skipped.map(({ line }) => line);
  const warnings = [
    ...ids.warnings,
    lines.length > 0 &&
      `Skipped ${counted(lines.length, 'item')} in sections whose items have no ids, from line ${lines[0]}.`,
    isInOrder(steps) && 'A task waits for those before it, unless it is marked [P].',
  ].filter((warning) => warning !== false);
  return { format: 'a Markdown checklist', entries, mayBePartial: true, warnings };
}

function titleOf({ text }: Task): string {
  const plain = withoutDependencies(text).replace(
    /(?<=^|\s)\*\*(?=\w)|(?<=[\w).:])\*\*(?=\s|:|$)/g,
    '',
  );
  return plain.trim();
}

/** It says where the task stands, since the plan around it is what its taker must read. */
function bodyOf(task: Task, file: string | undefined): string | undefined {
  const { heading } = task.section;
  const parts = [
    titleOf(task).length > TITLE_CHARACTERS && titleOf(task),
    task.details.join('\n').trim(),
    file && heading && `From ${file}, under "${heading.trim()}".`,
  ];
  return parts.filter(Boolean).join('\n\n') || undefined;
}

interface Step {
  task: Task;
  key: string;
  state: { status: string };
  /** The dependencies that it names, if it says anything of them. */
  named: string[] | undefined;
}

/** A file that marks what is parallel means the rest to be in order. So does a plain 1, 2, 2.1. */
function isInOrder(steps: Step[]): boolean {
  if (steps.some(({ task }) => task.marks.includes('P'))) return true;
  return steps.every(({ task, named }) => !named && /^\d/.test(task.id ?? ''));
}

/** What each task waits for by its place: the phase before it and, in order, the tasks before it. */
function orderOf(steps: Step[]): Map<string, string[]> {
  const isOrdered = isInOrder(steps);
  const done = new Set(steps.filter(({ state }) => state.status === 'done').map(({ key }) => key));
  const groups = new Set(steps.map(({ task }) => task.parent));
  const order = new Map<string, string[]>();
  /** Those so far that no later task waits for, so that to wait for these is to wait for all. */
  const ends = new Set<string>();
  let [beforeSection, beforeRun]: string[][] = [[], []];
  let last: Section | undefined;
  for (const { task, key, named } of steps) {
    if (task.section.phase !== last?.phase || (isOrdered && task.section !== last)) {
      beforeSection = beforeRun = [...ends];
    }
    last = task.section;
    // A task with parts waits for them, and they take its place in the order.
    if (groups.has(task)) continue;
    const isParallel = !isOrdered || task.marks.includes('P');
    const follows = (named ? beforeSection : isParallel ? beforeRun : [...ends]) ?? [];
    order.set(key, follows);
    // Waiting for a task that was ticked out of turn says nothing of those before it.
    for (const other of [...follows, ...(named ?? [])]) {
      if (!done.has(key) || done.has(other)) ends.delete(other);
    }
    ends.add(key);
    if (!isParallel) beforeRun = [...ends];
  }
  return order;
}
