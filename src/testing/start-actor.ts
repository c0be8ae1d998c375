import { opened } from '../common/json-text.js';
import { ACTOR_NAMES, type ActorName } from '../contracts/actors.js';
import { SOURCE_NAMES } from '../contracts/changes.js';
import { fullGrant } from '../gateway/access/grant.js';
import { Dispatcher, neighboursOf } from '../gateway/dispatcher.js';
import { openingFor } from '../gateway/services.js';
import { invalid } from '../protocol/errors.js';
import type { Input, OperationName, Output } from '../protocol/operations/index.js';
import { type FollowInput, openStream } from '../protocol/streams.js';
import { ACTORS, onItsThread } from '../server/actors.js';
import type { ServerOptions } from '../server/options.js';
import { startSystem } from '../server/server.js';
import { Recorder, type TestStream } from './recorder.js';
import { Script, type Step } from './script.js';

export interface ActorOptions extends ServerOptions {
  /** Runs the actor on a worker thread, as a server does. By default it runs in the test's own. */
  thread?: boolean;
  /** Where the manual clock starts. By default, at the present. */
  nowMs?: number;
  /** The same seed and calls give the same ids. */
  seed?: number | string;
  /** Gives the monitor or the builder neighbours that do only what `play` says. */
  scripted?: boolean;
}

export interface TestClock {
  now: () => number;
  /** Resolves when the timers that fell due have run, and what they wrote has been committed. */
  advance: (stepMs: number) => Promise<void>;
}

export interface TestCounts {
  /** How often the board and the journal have advanced the generation: once for each write. */
  generations: number;
  /** How often the builder has woken to changes. */
  wakes: number;
}

export interface TestActor {
  /** Checks the input and answers as the server would. A refusal is a `BoardcastError`. */
  call: <Name extends OperationName>(name: Name, input?: Input<Name>) => Promise<Output<Name>>;
  clock: TestClock;
  /** The gateway's address. The other actors have none. */
  url: string | undefined;
  /** Kills the actor, and resolves when it is back. */
  crash: () => Promise<void>;
  counts: () => Promise<TestCounts>;
  /** Has the scripted neighbours push these writes at once, and resolves when they are through. */
  play: (...steps: Step[]) => Promise<void>;
  /** Subscribes at the builder, as a gateway would. */
  follow: (parameters: FollowInput) => Promise<TestStream>;
  /** Leaves the builder's next delivery unanswered, as busy sockets would, until it is released. */
  holdFrames: () => () => void;
  stop: () => Promise<void>;
}

/** Starts one actor for a test, on a clock that moves only when the test says so. */
export async function startActor(name: ActorName, options: ActorOptions = {}): Promise<TestActor> {
  if (!ACTOR_NAMES.includes(name))
    throw invalid('actor', `must be one of ${ACTOR_NAMES.join(', ')}`);
  const isDerived = name === 'monitor' || name === 'builder';
  if (options.scripted && !isDerived)
    throw invalid('scripted', 'is for the monitor and the builder');
  const script = isDerived && options.scripted ? new Script(name) : undefined;
  const recorder = isDerived ? new Recorder() : undefined;
  const standIns = [...(script?.standIns ?? []), ...(recorder ? [recorder.standIn] : [])];

  // The board and the journal stand alone. The others show what those do, so they bring them.
  const isAlone = name === 'board' || name === 'journal';
  const rows = ACTORS.flatMap((real) => {
    if (real.actor.name === name) return options.thread ? onItsThread(real) : real;
    const standIn = standIns.find(({ actor }) => actor === real.actor);
    return isAlone ? [] : { ...real, create: (standIn ?? real).create };
  });
  const absent = isAlone ? ACTORS.map(({ actor }) => actor).filter((it) => it.name !== name) : [];
  let nowMs = options.nowMs ?? Date.now();
  const { server, system, counters } = await startSystem(
    rows,
    { port: 0, ...options },
    { manualTimeMs: nowMs, seed: options.seed, absent },
  );
  const neighbours = neighboursOf((actor) => system.ref(actor));
  const dispatcher = new Dispatcher(neighbours);

  const settle = async (): Promise<void> => {
    if (name !== 'board') await neighbours.journal.settle();
    if (isAlone) return;
    await neighbours.board.ping();
    await (recorder?.isHolding ? neighbours.monitor.sync([]) : neighbours.builder.settle());
  };
  const requireRecorder = (): Recorder => {
    if (recorder && (name === 'builder' || !script)) return recorder;
    throw invalid('actor', 'must be the builder, or a monitor that has the real one');
  };

  return {
    call: <Name extends OperationName>(operation: Name, input: unknown = {}) =>
      dispatcher.call(operation, input, { grant: fullGrant() }).then(opened) as Promise<
        Output<Name>
      >,
    clock: {
      now: () => nowMs,
      async advance(stepMs) {
        await settle();
        nowMs += stepMs;
        await system.advance(stepMs);
        await settle();
      },
    },
    url: name === 'gateway' ? server.url : undefined,
    crash: () => system.crash(name),
    async counts() {
      await settle();
      const generations = SOURCE_NAMES.reduce((sum, source) => sum + system.generation(source), 0);
      return { generations, wakes: counters.get('wake.runs') };
    },
    async play(...steps) {
      if (!script) throw invalid('scripted', 'must be true for `play`');
      for (const step of steps) script.play(step, nowMs);
      await settle();
    },
    follow: async (parameters) =>
      requireRecorder().follow(await openingFor(openStream(parameters), neighbours)),
    holdFrames: () => requireRecorder().hold(),
    stop: server.close,
  };
}
