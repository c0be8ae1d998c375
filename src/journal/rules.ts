// All that the engine knows of an entity, and all that it offers one.
import type { Work } from '../common/scheduler.js';
import type { Wait, Waits } from '../common/waits.js';
import type { Context } from '../contracts/actors.js';
import type { Caller, Handlers } from '../contracts/operations.js';
import type { Outbox } from '../contracts/outbox.js';
import type { ListName } from '../protocol/blackboard.js';
import { LIMITS } from '../protocol/limits.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import type { OperationName } from '../protocol/operations/index.js';
import type { FeedEvent } from '../protocol/rows.js';
import { type NewSignal, noteOf, summaryOf } from '../protocol/signals.js';
import { clip } from '../protocol/text.js';
import type { JournalRecord } from '../store/entry.js';
import type { Command, Decide, NewEvent, Query } from './decision.js';
import { type MakeTables, Project } from './project.js';
import type { AnyTable, Table, UndoLog } from './table.js';
import type { Row } from './views.js';

export type SignalOf = (event: FeedEvent) => NewSignal | undefined;

export interface Rules<Own extends Service = Service> {
  /** Each project has these. They are folded from its root log. */
  tables?: (undo: UndoLog, signalOf: SignalOf) => Record<string, AnyTable>;
  /** Each log has these. */
  logTables?: MakeTables;
  /** The `WHOLE_SERVER` has these. Their rows are stored as they are, with no event. */
  serverTables?: MakeTables;
  commands?: { [Name in OperationName]?: Command<Name> };
  queries?: { [Name in OperationName]?: Query<Name> };
  /** By the kind of an event. One of another kind is a signal if it has a `summary`. */
  signals?: Record<string, Wording>;
  lists?: { [Name in ListName]?: List };
  /** What may go when room is short. */
  spare?: Spare[];
  /** What else an event wakes, beside its kind, its subject and its addressees. */
  topicOf?: (event: NewEvent) => string | undefined;
  /** For what needs more than a project's state: timers, neighbours, several steps. */
  service?: (engine: Engine) => Own;
}

/**
 * The kind and the agent say who did what, so the words start with the writer's own, where no
 * clipping can reach them first. Without words, the event is no signal.
 */
export type Wording = (
  event: FeedEvent,
) => string | { words: string | undefined; about?: string; note?: string } | undefined;

/** One of the blackboard's lists. */
export interface List {
  /** An event of the kind `NOUN.…` may change the row that is its subject. */
  noun?: string;
  ids: (project: Project) => Iterable<Row>;
  /** The row as the blackboard shows it, if it does. */
  rowOf: (project: Project, id: string) => Row | undefined;
  /** The other rows that an event may change. */
  alsoChanged?: (project: Project, event: FeedEvent) => Iterable<Row> | undefined;
}

export interface Need {
  nowMs: number;
  /** What is from before this is past `serve --retain`. */
  oldMs: number;
  /** The server's memory is nearly full. */
  isShort: boolean;
}

export interface Spare<Kept extends Row = Row> {
  table(project: Project): Pick<Table<Kept>, 'name' | 'rows'>;
  mayGo(row: Kept, project: Project, need: Need): boolean;
  /** It is trimmed even while the server has memory to spare. */
  isCrowded?(project: Project): boolean;
}

export interface Job<Answer> {
  project: string;
  decide: Decide<Answer>;
  /** The operation and its input, which tell a repeat by its `agent` and `requestId`. */
  request?: { name: OperationName; input: { agent?: string; requestId?: string } };
  caller?: Caller;
  /** Without one, a decision's `until` is ignored. */
  wait?: Wait;
  /** The journal's own upkeep, which no limit may refuse. */
  isOwn?: boolean;
  /** Nobody waits for its commit, so it may wait a moment to share the next job's. */
  isDeferrable?: boolean;
}

export interface Engine {
  readonly context: Context;
  readonly outbox: Outbox;
  readonly waits: Waits;
  /** Resolves when the decision is synced and applied. */
  write<Answer>(job: Job<Answer>): Promise<Answer>;
  /** In the project's turn, so it sees just what is committed. */
  read<Answer>(
    project: string,
    look: (project: Project) => Answer | Work<Answer>,
  ): Answer | Promise<Answer>;
  /** As `read`, of a state that holds every write that any server has answered. */
  readLatest<Answer>(
    project: string,
    look: (project: Project) => Answer | Work<Answer>,
  ): Answer | Promise<Answer>;
  /** Out of turn, so they may be amid a change: for names and for guesses. */
  readonly projects: ReadonlyMap<string, Project>;
}

/** One committed transaction, of this server or another. */
export interface Applied {
  project: Project;
  records: readonly JournalRecord[];
  /** Of the root log. */
  events: readonly FeedEvent[];
  /** If it removed the project: what that was. */
  removed: Project | undefined;
}

export interface Service {
  handlers?: Partial<Handlers<OperationName>>;
  /** Called in the project's turn. What it gives the outbox leaves with that transaction. */
  applied?(applied: Applied): void;
  /** The journal takes writes, for the first time or again. */
  resume?(): Promise<void>;
  /** It takes none until it resumes, if it ever does. */
  pause?(): void;
  /** Resolves when what its timers have begun is written. */
  idle?(): Promise<void>;
}

/** The rules of all the entities, as one. */
export class Model {
  readonly rules: readonly Rules[];
  // The gateway checked the input against the operation's name, which the types can't carry this far.
  readonly commands: Partial<Record<string, Command<never>>> = {};
  readonly queries: Partial<Record<string, Query<never>>> = {};
  readonly lists: [ListName, List][] = [];
  readonly #wordings = new Map<string, Wording>();

  constructor(rules: readonly Rules[]) {
    this.rules = rules;
    for (const { commands, queries, lists = {}, signals = {} } of rules) {
      Object.assign(this.commands, commands);
      Object.assign(this.queries, queries);
      this.lists.push(...(Object.entries(lists) as [ListName, List][]));
      for (const [kind, wording] of Object.entries(signals)) this.#wordings.set(kind, wording);
    }
  }

  newProject(name: string): Project {
    const making =
      (which: 'tables' | 'logTables' | 'serverTables'): MakeTables =>
      (undo) =>
        Object.assign({}, ...this.rules.map((rules) => rules[which]?.(undo, this.signalOf)));
    if (name === WHOLE_SERVER) return new Project(name, making('serverTables'), () => ({}));
    return new Project(name, making('tables'), making('logTables'));
  }

  /** Calls back with each topic that the event wakes. */
  eachTopic(event: NewEvent, wake: (topic: string) => void): void {
    const own = this.rules.map(({ topicOf }) => topicOf?.(event));
    for (const topic of [event.kind, event.subject, ...(event.to ?? []), ...own]) {
      if (topic !== undefined) wake(topic);
    }
  }

  readonly signalOf: SignalOf = (event) => {
    const { tsMs, kind, agent, to, subject } = event;
    const wording = this.#wordings.get(kind);
    const told = wording ? wording(event) : event.summary;
    const { words, about, note } = typeof told === 'object' ? told : { words: told };
    if (words === undefined) return undefined;
    const summary = summaryOf(words);
    // Only who is meant to act needs more, and the other signals are the many.
    if (!to && typeof told !== 'object') return { tsMs, kind, agent, to, summary };
    const id = subject && clip(subject, LIMITS.nameBytes);
    return { tsMs, kind, agent, to, summary, subject: id, about, note: noteOf(note, summary) };
  };
}
