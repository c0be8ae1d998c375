import { createBoard } from '../board/create.js';
import { Builder } from '../builder/builder.js';
import { fullGrant } from '../gateway/access/grant.js';
import { Dispatcher } from '../gateway/dispatcher.js';
import { Gateway } from '../gateway/gateway.js';
import { neighboursOf } from '../gateway/neighbours.js';
import { createJournal } from '../journal/create.js';
import { mcpRoutes } from '../mcp/routes.js';
import { Monitor } from '../monitor/monitor.js';
import { invalid } from '../protocol/errors.js';
import type { Input, OperationName, Output } from '../protocol/operations/index.js';
import { ACTOR_NAMES, type ActorName, type CreateActor, type Port } from '../runtime/actor.js';
import { getOrCreate } from '../runtime/collections.js';
import { Ensemble } from '../runtime/ensemble.js';
import { Link } from '../runtime/link.js';
import { offThread, onThread } from '../runtime/placement.js';
import { prepare, type ServerOptions, urlOf } from '../server/options.js';

export interface ActorOptions extends ServerOptions {
  /** Runs the actor on a worker thread, as a server does. By default it runs in the test's own. */
  thread?: boolean;
  /** Where the manual clock starts. By default, at the present. */
  nowMs?: number;
}

export interface TestClock {
  now: () => number;
  /** Resolves when the timers that fell due have run, and what they wrote has been committed. */
  advance: (stepMs: number) => Promise<void>;
}

export interface TestActor {
  /** Checks the input and answers as the server would. A refusal is a `BoardcastError`. */
  call: <Name extends OperationName>(name: Name, input?: Input<Name>) => Promise<Output<Name>>;
  clock: TestClock;
  /** The gateway's address. The other actors have none. */
  url: string | undefined;
  stop: () => Promise<void>;
}

const CREATE: Record<ActorName, CreateActor> = {
  journal: createJournal,
  board: createBoard,
  monitor: (surroundings) => new Monitor(surroundings),
  builder: (surroundings) => new Builder(surroundings),
  gateway: (surroundings) => new Gateway(surroundings, [mcpRoutes]),
};

/** The board and the journal stand alone. The others show what those do, so they bring them. */
const CASTS: Record<ActorName, readonly ActorName[]> = {
  journal: ['journal'],
  board: ['board'],
  monitor: ['journal', 'board', 'monitor', 'builder'],
  builder: ['journal', 'board', 'monitor', 'builder'],
  gateway: ACTOR_NAMES,
};

/** Starts one actor for a test, on a clock that moves only when the test says so. */
export async function startActor(name: ActorName, options: ActorOptions = {}): Promise<TestActor> {
  if (!ACTOR_NAMES.includes(name))
    throw invalid('actor', `must be one of ${ACTOR_NAMES.join(', ')}`);
  const { settings, release } = prepare({ port: 0, ...options });
  let nowMs = options.nowMs ?? Date.now();
  const ensemble = new Ensemble(settings, nowMs);
  const links = new Map<ActorName, Link<unknown>>();
  const linkTo = (actor: ActorName): Link<unknown> =>
    getOrCreate(links, actor, () => new Link(actor));
  const neighbours = neighboursOf(<Target>(actor: ActorName) => linkTo(actor).port as Port<Target>);

  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopping ??= ensemble.stopAll().then(release));
  let url: string | undefined;
  for (const actor of CASTS[name]) {
    const place = actor === name && options.thread ? onThread : offThread(CREATE[actor]);
    const placed = ensemble.place(actor, place);
    const started = await ensemble.start(actor, placed).catch(async (error: unknown) => {
      await placed.kill().then(stop);
      throw error;
    });
    if (actor === 'gateway') url = urlOf(settings.host, started as number);
    linkTo(actor).connect(await ensemble.channelTo(actor));
  }

  const settle = async (): Promise<void> => {
    if (ensemble.running.has('journal')) await neighbours.journal.settle();
    if (ensemble.running.has('builder')) await neighbours.builder.settle();
  };
  const advance = async (stepMs: number): Promise<void> => {
    await settle();
    nowMs += stepMs;
    for (const { host } of ensemble.running.values()) await host.advanceClock(stepMs);
    await settle();
  };
  const dispatcher = new Dispatcher(neighbours);
  return {
    call: <Name extends OperationName>(operation: Name, input: unknown = {}) =>
      dispatcher.call(operation, input, { grant: fullGrant() }) as Promise<Output<Name>>,
    clock: { now: () => nowMs, advance },
    url,
    stop,
  };
}
