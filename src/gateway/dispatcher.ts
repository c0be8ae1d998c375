import { randomUUID } from 'node:crypto';
import { check } from '../protocol/check.js';
import { notFound, stopping } from '../protocol/errors.js';
import {
  type Checked,
  isOperationName,
  type OperationName,
  OPERATIONS,
  type Output,
} from '../protocol/operations/index.js';
import { ROOT } from '../protocol/position.js';
import { type Caller, handle, type Handlers } from '../runtime/calls.js';
import type { Cancel } from '../runtime/clock.js';
import { unique } from '../runtime/collections.js';
import { ignore } from '../runtime/log.js';
import { InFlight } from '../runtime/patience.js';
import type { CallInput, Grant } from './access/grant.js';
import type { Neighbours } from './neighbours.js';

/** Where a call comes from, as the surface that took it knows it. */
export interface Origin {
  grant: Grant;
  connection?: number;
  /** Hears that the call may wait for long, and may refuse that. */
  onWait?: () => void;
  /** Calls back if the caller goes away before it is answered. */
  onGone?: (abandon: () => void) => Cancel;
}

/** Every call of every surface passes here: it is checked, and sent to the actor that owns it. */
export class Dispatcher {
  readonly #neighbours: Neighbours;
  readonly #inFlight = new InFlight();
  #isStopping = false;

  /** The operations that are not simply the board's or the journal's. */
  readonly #handlers: Partial<Handlers<OperationName>> = {
    'blackboard/get': ({ project }) => this.#neighbours.builder.blackboard(project),
    'signals/list': async (input, caller) => {
      await this.#neighbours.builder.settle();
      const waitSeconds = this.#isStopping ? 0 : input.waitSeconds;
      return this.#neighbours.monitor.list({ ...input, waitSeconds }, caller);
    },
    'events/list': (input) => this.#listEvents(ROOT, input),
    'graph-events/list': (input) => this.#listEvents(input.graph, input),
    'projects/remove': async (input) => {
      const { board, journal } = this.#neighbours;
      const { isRepeat } = await journal.removeProject(input);
      // A board that isn't running holds no peers.
      if (!isRepeat) await board.removeProject(input.project, input.agent).catch(ignore);
      return {};
    },
  };

  constructor(neighbours: Neighbours) {
    this.#neighbours = neighbours;
  }

  /** Does not yield before the call is sent, so the calls of one socket reach an actor in order. */
  async call(name: string, given: unknown, origin: Origin): Promise<unknown> {
    const { grant, connection } = origin;
    if (!isOperationName(name)) throw notFound('operation', name);
    grant.requireOperation(name);
    const input: CallInput & { waitSeconds?: number } = check(OPERATIONS[name].input, given);
    grant.requireInput(name, input);
    if (name === 'projects/list') return this.#listProjects(input as Checked<typeof name>, grant);
    if (input.waitSeconds) return this.#wait(name, input, origin);
    return this.#send(name, input, { connection });
  }

  /** A wait is given up when its caller goes away, or loses the right to its answer. */
  async #wait(name: OperationName, input: CallInput, origin: Origin): Promise<unknown> {
    const { grant, connection, onWait, onGone } = origin;
    onWait?.();
    const { journal, monitor } = this.#neighbours;
    const isOfMonitor = name === 'signals/list';
    // Not a count: the actors also hold the waits of an earlier gateway, or of a test beside it.
    const waitId = randomUUID();
    const abandon = (): void => {
      (isOfMonitor ? monitor.abandon(waitId) : journal.abandon(input.project, waitId)).catch(
        ignore,
      );
    };
    const watches = [onGone?.(abandon), grant.onEnd(abandon)];
    try {
      const answer = await this.#send(name, input, { connection, waitId });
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
  stop(): Promise<void> {
    this.#isStopping = true;
    this.#neighbours.journal.interruptWaits().catch(ignore);
    this.#neighbours.monitor.interruptWaits().catch(ignore);
    return this.#inFlight.none();
  }

  async #send(name: OperationName, input: unknown, caller: Caller): Promise<unknown> {
    if (this.#isStopping) throw stopping();
    this.#inFlight.begin();
    try {
      return await this.#route(name, input, caller);
    } finally {
      this.#inFlight.end();
    }
  }

  #route(name: OperationName, input: unknown, caller: Caller): unknown {
    if (name in this.#handlers) return handle(this.#handlers, name, input, caller);
    const { board, journal } = this.#neighbours;
    return (name.startsWith('peers/') ? board : journal).call(name, input, caller);
  }

  async #listEvents(log: string, input: Checked<'events/list'>): Promise<Output<'events/list'>> {
    const json = await this.#neighbours.journal.listEventsAsJson(
      { project: input.project, log },
      input,
    );
    return JSON.parse(json) as Output<'events/list'>;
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
