import { check } from '../protocol/check.js';
import { notFound } from '../protocol/errors.js';
import { isOperationName, OPERATIONS } from '../protocol/operations/index.js';
import type { Checked, OperationName, Output } from '../protocol/operations/index.js';
import { ROOT } from '../protocol/position.js';
import { type Caller, handle, type Handlers } from '../runtime/calls.js';
import type { Cancel } from '../runtime/clock.js';
import { unique } from '../runtime/collections.js';
import { ignore } from '../runtime/log.js';
import type { Neighbours } from './neighbours.js';

/** Where a call comes from, as the surface that took it knows it. */
export interface Origin {
  connection?: number;
  /** Calls back if the caller goes away before it is answered. */
  onGone?: (abandon: () => void) => Cancel;
}

/** Every call of every surface passes here: it is checked, and sent to the actor that owns it. */
export class Dispatcher {
  readonly #neighbours: Neighbours;
  #lastWaitId = 0;

  /** The operations that are not simply the board's or the journal's. */
  readonly #handlers: Partial<Handlers<OperationName>> = {
    'blackboard/get': ({ project }) => this.#neighbours.builder.blackboard(project),
    'signals/list': async (input, caller) => {
      await this.#neighbours.builder.settle();
      return this.#neighbours.monitor.list(input, caller);
    },
    'events/list': (input) => this.#listEvents(ROOT, input),
    'graph-events/list': (input) => this.#listEvents(input.graph, input),
    'projects/list': (input) => this.#listProjects(input),
    'projects/remove': async (input, caller) => {
      await this.#neighbours.journal.call('projects/remove', input, caller);
      // A board that isn't running holds no peers.
      await this.#neighbours.board.call('projects/remove', input, caller).catch(ignore);
      return {};
    },
  };

  constructor(neighbours: Neighbours) {
    this.#neighbours = neighbours;
  }

  /** Does not yield before the call is sent, so the calls of one socket reach an actor in order. */
  async call(name: string, given: unknown, { connection, onGone }: Origin = {}): Promise<unknown> {
    if (!isOperationName(name)) throw notFound('operation', name);
    const input: { project: string; waitSeconds?: number } = check(OPERATIONS[name].input, given);
    if (!input.waitSeconds || !onGone) return this.#send(name, input, { connection });

    const { journal, monitor } = this.#neighbours;
    const waitId = ++this.#lastWaitId;
    const stopWatching = onGone(() => {
      const isOfMonitor = name === 'signals/list';
      (isOfMonitor ? monitor.abandon(waitId) : journal.abandon(input.project, waitId)).catch(
        ignore,
      );
    });
    try {
      return await this.#send(name, input, { connection, waitId });
    } finally {
      stopWatching();
    }
  }

  #send(name: OperationName, input: unknown, caller: Caller): unknown {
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

  async #listProjects(input: Checked<'projects/list'>): Promise<Output<'projects/list'>> {
    const { after = '', limit } = input;
    const { board, journal } = this.#neighbours;
    const known = await Promise.all([board.projects(), journal.projects()]);
    const ids = unique(known.flat())
      .filter((id) => id > after)
      .sort();
    const page = ids.slice(0, limit);
    const next = ids.length > limit ? page.at(-1) : undefined;
    return { projects: page.map((id) => ({ id })), next };
  }
}
