import { createHash } from 'node:crypto';
import { getOrCreate } from '../common/collections.js';
import { Waits } from '../common/waits.js';
import { BUILDER, type BuilderRef, type Context, type MONITOR } from '../contracts/actors.js';
import type { Cut, ProjectCut, Replay, Update } from '../contracts/changes.js';
import { MemoryLimit } from '../contracts/memory.js';
import { type Caller, handle, type Handlers } from '../contracts/operations.js';
import { BoardcastError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { randomWord, reaches } from '../protocol/names.js';
import type { Checked, OperationName, Output, OwnedBy } from '../protocol/operations/index.js';
import type { Position } from '../protocol/position.js';
import type { Signal, Sources } from '../protocol/rows.js';
import { REMOVAL } from '../protocol/signals.js';
import type { Actor, Cancel } from '../runtime/index.js';
import { SignalLog } from './signal-log.js';

type SignalList = Output<'signals/list'>;

/** So many times `deferMs`. A follower of the list of projects hears of a new one this late. */
const GATHERED_DEFERRALS = 10;

/** Puts the signals of the board and the journal in one order, and gives them cursors. */
export class Monitor implements Actor<typeof MONITOR> {
  readonly #context: Context;
  readonly #builder: BuilderRef;
  readonly #limitBytes: number;
  readonly #logs = new Map<string, SignalLog>();
  readonly #waits: Waits;
  #updates: Update[] = [];
  #isDue = false;
  #cancelGathering: Cancel | undefined;
  #incarnation: string;
  #bytes = 0;

  readonly #handlers: Handlers<OwnedBy<'monitor'>> = {
    'signals/list': (input, caller) => this.#list(input, caller),
  };

  constructor(context: Context) {
    this.#context = context;
    this.#builder = context.ref(BUILDER);
    this.#waits = new Waits(context.clock);
    this.#limitBytes = new MemoryLimit('signals', context.settings).bytes;
    this.#incarnation = randomWord(context.random, 16);
  }

  /** What nobody follows or waits for gathers for a moment, which spares the builder its wakes. */
  push(update: Update): void {
    const { clock, deferMs } = this.#context;
    const isAwaited = [...update.projects.keys()].some((project) => this.#waits.has(project));
    this.#updates.push(update);
    if (update.isFollowed || isAwaited || deferMs === 0) {
      if (!this.#isDue) queueMicrotask(() => this.sync([]));
      this.#isDue = true;
    } else this.#cancelGathering ??= clock.after(GATHERED_DEFERRALS * deferMs, () => this.sync([]));
  }

  /** A source pushes before it answers, so whatever has been answered is here, or in the mailbox. */
  sync(projects: string[]): void {
    this.#context.receive();
    const updates = this.#updates;
    this.#updates = [];
    this.#isDue = false;
    this.#cancelGathering?.();
    this.#cancelGathering = undefined;
    if (updates.length + projects.length === 0) return;
    const cut = this.#cut(updates, projects);
    this.#builder.push(cut);
    this.#context.generation.advance();
    for (const [project, { newestKind }] of cut.projects) {
      if (newestKind !== undefined) this.#waits.wakeAll(project);
    }
  }

  replay(project: string, positions: Position[], through: number): Replay {
    return this.#logOf(project).replay(positions, through);
  }

  /** Their cursors would start again, so every project without a log gets a new epoch. */
  forget(removed: string[], followed: string[]): void {
    const inUse = new Set([...followed, ...this.#waits.projects]);
    for (const project of inUse) this.#logs.set(project, this.#logOf(project));
    const gone = new Set(removed);
    for (const [project, log] of this.#logs) {
      if (!gone.has(project) && (log.head > 0 || inUse.has(project))) continue;
      this.#logs.delete(project);
      this.#bytes -= log.bytes;
    }
    this.#incarnation = randomWord(this.#context.random, 16);
  }

  perform(name: OperationName, input: unknown, caller: Caller): unknown {
    return handle(this.#handlers, name, input, caller);
  }

  interruptWaits(): void {
    this.#waits.interrupt();
  }

  ping(): Sources {
    return {};
  }

  /** Wakes the builder for the cuts that have been waiting for it. */
  neighbourUp(): void {
    this.#context.generation.advance();
  }

  stop(): void {
    this.interruptWaits();
  }

  #cut(updates: Update[], alsoOf: string[]): Cut {
    const projects = new Map<string, ProjectCut>();
    const cutOf = (project: string): ProjectCut =>
      getOrCreate(projects, project, () => {
        const { epoch, head } = this.#logOf(project);
        return { changes: [], signals: [], newestKind: undefined, wasRemoved: false, epoch, head };
      });
    for (const project of alsoOf) cutOf(project);
    for (const update of updates) {
      for (const [project, changes] of update.projects) {
        if (changes.written) this.#logs.set(project, this.#logOf(project));
        cutOf(project).changes.push(changes);
      }
    }
    const writes = updates.flatMap((update) => update.writes);
    writes.sort((a, b) => a.generation - b.generation);
    for (const { project, signals, isRemoval, isWatched } of writes) {
      const [cut, log] = [cutOf(project), this.#logOf(project)];
      // The journal and the board each tell of a removal, if they held anything.
      if (isRemoval && log.newestKind === REMOVAL.kind) continue;
      const { bytes } = log;
      if (isRemoval) log.forgetAll();
      for (const json of signals) {
        log.append(json);
        if (isWatched) cut.signals.push(log.at(log.head));
      }
      cut.newestKind = log.newestKind;
      cut.wasRemoved ||= isRemoval;
      cut.head = log.head;
      this.#bytes += log.bytes - bytes;
      while (this.#bytes > this.#limitBytes) this.#shortenLargestLog();
    }
    return { statuses: updates.map(({ status }) => status), projects };
  }

  #shortenLargestLog(): void {
    const largest = [...this.#logs.values()].reduce((a, b) => (b.bytes > a.bytes ? b : a));
    const { bytes } = largest;
    largest.forgetOlderHalf();
    this.#bytes += largest.bytes - bytes;
  }

  #page(input: Checked<'signals/list'>, position: Position | undefined): SignalList {
    const log = this.#logOf(input.project);
    const cursor = position ? log.judge(position) : log.floor;
    if (typeof cursor === 'string') {
      const details = { epoch: log.epoch, cursor: String(log.head) };
      throw new BoardcastError('cursor_pruned', `${cursor}; list again without \`after\``, details);
    }
    const addressee = input.for;
    const signals: Signal[] = [];
    let [bytes, next]: [number, string | undefined] = [0, undefined];
    for (let at = cursor + 1; at <= log.head && next === undefined; at++) {
      const signal = log.at(at);
      if (addressee && !signal.to?.some((name) => reaches(name, addressee))) continue;
      if (signals.length >= input.limit || bytes >= LIMITS.pageBytes) next = signals.at(-1)?.cursor;
      else signals.push(signal);
      bytes += JSON.stringify(signal).length;
    }
    return { epoch: log.epoch, cursor: next ?? String(log.head), signals, next };
  }

  #list(input: Checked<'signals/list'>, caller: Caller): Promise<SignalList> {
    const { after, epoch = '' } = input;
    let position = after === undefined ? undefined : { epoch, cursor: after };
    const look = (): SignalList => (position = this.#page(input, position));
    if (input.waitSeconds) caller.signal = this.#context.signal();
    this.sync([]);
    return this.#waits.during(input, caller, (wait) =>
      wait.until([], look, ({ signals }) => signals.length > 0),
    );
  }

  /** A project's epoch is derived, not stored, so it holds before the first write and after. */
  #logOf(project: string): SignalLog {
    const known = this.#logs.get(project);
    if (known) return known;
    const hash = createHash('sha256').update(`${this.#incarnation}\n${project}`);
    return new SignalLog(hash.digest('hex').slice(0, 12));
  }
}
