import { z } from 'zod';
import { getOrCreate, unique } from '../common/collections.js';
import { JsonText, parse, stringify } from '../common/json-text.js';
import {
  BOARD,
  type BoardRef,
  BUILDER,
  type BuilderRef,
  type Context,
  JOURNAL,
  type JournalRef,
  MONITOR,
  type MonitorRef,
} from '../contracts/actors.js';
import { handle, type Handlers } from '../contracts/operations.js';
import { check } from '../protocol/check.js';
import { asRefusal, type BoardcastError, notFound, stopping } from '../protocol/errors.js';
import {
  type Checked,
  isOperationName,
  type OperationName,
  OPERATIONS,
  type Output,
  type OwnedBy,
} from '../protocol/operations/index.js';
import { type Cancel, stopwatchMs, withOptions } from '../runtime/index.js';
import type { CallInput, Grant } from './access/grant.js';
import { type CallOutcome, Timings } from './timings.js';

/** Where a call comes from, as the surface that took it knows it. */
export interface Origin {
  grant: Grant;
  connection?: number;
  /** Hears that the call may wait for long, and may refuse that. */
  onWait?: () => void;
  /** Calls back if the caller goes away before it is answered. */
  onGone?: (abandon: () => void) => Cancel;
}

/** The actors that the gateway calls. */
export interface Neighbours {
  board: BoardRef;
  journal: JournalRef;
  monitor: MonitorRef;
  builder: BuilderRef;
}

export function neighboursOf(ref: Context['ref']): Neighbours {
  return { board: ref(BOARD), journal: ref(JOURNAL), monitor: ref(MONITOR), builder: ref(BUILDER) };
}

type InputSchema = (typeof OPERATIONS)[OperationName]['input'];

const compiled = new Map<OperationName, InputSchema>();

/** Compiled, it checks several times as fast. That takes milliseconds, so it waits for a first call. */
function schemaOf(name: OperationName): InputSchema {
  return getOrCreate(compiled, name, () => z.compile(OPERATIONS[name].input));
}

/** Every call of every surface passes here: it is checked, and sent to the actor that owns it. */
export class Dispatcher {
  readonly timings = new Timings();
  readonly #neighbours: Neighbours;
  #unanswered = 0;
  #onAllAnswered: (() => void) | undefined;
  #isStopping = false;

  constructor(neighbours: Neighbours) {
    this.#neighbours = neighbours;
  }

  /**
   * Does not yield before the call is sent, so the calls of one socket reach an actor in order.
   * The journal's answer is a `JsonText`, which goes out as it is.
   */
  async call(name: string, given: unknown, origin: Origin): Promise<unknown> {
    const { grant } = origin;
    if (!isOperationName(name)) throw notFound('operation', name);
    const startMs = stopwatchMs();
    let outcome: CallOutcome = 'ok';
    let mayWait = false;
    let project: string | undefined;
    this.#unanswered += 1;
    try {
      grant.requireOperation(name);
      const input: CallInput & { waitSeconds?: number } = check(schemaOf(name), given);
      grant.requireInput(name, input);
      const { scope, owner } = OPERATIONS[name];
      if (scope === 'project') project = input.project;
      mayWait = Boolean(input.waitSeconds);
      const answer = await (mayWait
        ? this.#wait(name, input, origin)
        : this.#send(name, input, origin));
      if (owner !== 'journal') return answer;
      const json = answer as string;
      if (!json.includes('"unknownNames":')) return new JsonText(json);
      return await this.#withoutPeers(input, json);
    } catch (error) {
      outcome = asRefusal(error).code;
      throw error;
    } finally {
      this.timings.recordCall(name, outcome, startMs, mayWait, project);
      if (--this.#unanswered === 0) this.#onAllAnswered?.();
    }
  }

  get unanswered(): number {
    return this.#unanswered;
  }

  /** A wait is given up when its caller goes away, or loses the right to its answer. */
  async #wait(name: OperationName, input: CallInput, origin: Origin): Promise<unknown> {
    const { grant, onWait, onGone } = origin;
    onWait?.();
    const isOfMonitor = OPERATIONS[name].owner === 'monitor';
    const gone = new AbortController();
    const abandon = (): void => gone.abort();
    const watches = [onGone?.(abandon), grant.onEnd(abandon)];
    try {
      const answer = await this.#send(name, input, origin, gone.signal);
      // A claim that was granted in time is told of, since a refusal must have changed nothing.
      if (isOfMonitor) grant.requireLive();
      return answer;
    } catch (error) {
      grant.requireLive();
      throw error;
    } finally {
      for (const stopWatching of watches) stopWatching?.();
    }
  }

  /** Takes no more calls, cuts the waits short, and resolves when every call has its answer. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#neighbours.journal.interruptWaits();
    this.#neighbours.monitor.interruptWaits();
    if (this.#unanswered > 0) await new Promise<void>((resolve) => (this.#onAllAnswered = resolve));
  }

  #send(name: OperationName, input: unknown, origin: Origin, signal?: AbortSignal): unknown {
    if (this.#isStopping) throw stopping();
    const { owner } = OPERATIONS[name];
    const { grant, connection } = origin;
    if (owner === 'gateway') return handle(this.#handlersFor(grant), name, input, {});
    let actor = this.#neighbours[owner];
    // Only the actor knows whether the call has changed something by then.
    if (signal) actor = withOptions(actor, { signal, waitsForHandler: true });
    if (owner === 'journal') return actor.perform(name, JSON.stringify(input), grant.caller);
    return actor.perform(name, input, { connection, ...grant.caller });
  }

  /** The journal knows only the agents that have written to it. */
  async #withoutPeers({ project }: CallInput, json: string): Promise<JsonText> {
    const { unknownNames: names, ...rest } = parse<{ unknownNames?: string[] }>(json);
    if (!names) return new JsonText(json);
    const unknownNames = await this.#neighbours.board.absent(project, names).catch(() => names);
    return new JsonText(stringify(unknownNames.length > 0 ? { ...rest, unknownNames } : rest));
  }

  #handlersFor(grant: Grant): Handlers<OwnedBy<'gateway'>> {
    return {
      'projects/list': (input) => this.#listProjects(input, grant),
      'projects/remove': (input) => this.#removeProject(input),
    };
  }

  async #removeProject(input: Checked<'projects/remove'>): Promise<Output<'projects/remove'>> {
    const { board, journal } = this.#neighbours;
    const { firstAtMs } = await journal.removeProject(input);
    // A repeat goes on too, since the first may have been cut off here.
    await board
      .removeProject(input.project, input.agent, firstAtMs)
      .catch((error: BoardcastError) => {
        // A board that isn't running holds no peers.
        if (error.details?.actor !== BOARD.name) throw error;
      });
    return {};
  }

  async #listProjects(
    input: Checked<'projects/list'>,
    grant: Grant,
  ): Promise<Output<'projects/list'>> {
    const { after = '', limit } = input;
    const { board, journal } = this.#neighbours;
    const known = await Promise.all([board.projects(), journal.projects()]);
    const ids = unique(known.flat())
      .filter((id) => id > after && grant.covers(id))
      .sort();
    const page = ids.slice(0, limit);
    const next = ids.length > limit ? page.at(-1) : undefined;
    return { projects: page.map((id) => ({ id })), next };
  }
}
