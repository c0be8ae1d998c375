// The simulated platform. All that happens is a task on one clock, and every delay is drawn from
// one seed, so that seed replays it all.
import { setImmediate, setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import type { Transferable } from 'node:worker_threads';
import { sleep } from './clock.js';
import { ManualClock } from './manual-time.js';
import { asError, Parcel, repair } from './parcel.js';
import type { Platform, Port } from './platform.js';
import { type Random, seededRandom } from './random.js';

const START_MS = Date.UTC(2030, 0, 1);
const PROMPT_MS = 3;
const LATE_SHARE = 0.05;
const TRACED = 1_000;
const CALM_WITHIN_MS = 10_000;
/** With nothing left to run, something real may yet be under way, such as an `import()`. */
const GRACE_MS = 1_000;
/** So many tasks at one instant are a loop that lets no time pass. */
const TASKS_AT_ONCE = 1_000_000;

class SimulatedClock extends ManualClock {
  override yield(): Promise<void> {
    return sleep(this, 0);
  }
}

export class World implements Platform {
  readonly clock = new SimulatedClock(START_MS);
  readonly random: Random;
  readonly #lateMs: number;
  /** When the latest message of each lane arrives. */
  readonly #lanes = new Map<unknown, number>();
  #onTheirWay = 0;
  readonly #sleepers = new Map<BigInt64Array, (() => void)[]>();
  /** Lines are put into words only for a failure. */
  #notes: { atMs: number; words: () => string }[] = [];

  constructor(seed: number | string, lateMs = PROMPT_MS) {
    this.random = seededRandom(`${seed} world`);
    this.#lateMs = lateMs;
  }

  readonly stopwatchMs = (): number => this.clock.monotonic();
  readonly defer = (task: () => void): void => this.#travel(0, task);
  readonly receive = (port: Port): { message: unknown } | undefined =>
    (port as SimulatedPort).receive();

  readonly createPorts = (): { port1: Port; port2: Port } => {
    const [port1, port2] = [new SimulatedPort(this), new SimulatedPort(this)];
    [port1.peer, port2.peer] = [port2, port1];
    return { port1, port2 };
  };

  /** Mostly prompt, and now and then late enough to be overtaken by much else, but not in its lane. */
  readonly stagger = (lane: unknown, deliver: () => void): void => {
    const nowMs = this.clock.monotonic();
    const mostMs = this.random() < LATE_SHARE ? this.#lateMs : PROMPT_MS;
    const dueMs = Math.max(this.#lanes.get(lane) ?? 0, nowMs + Math.floor(mostMs * this.random()));
    this.#lanes.set(lane, dueMs);
    this.#travel(dueMs - nowMs, deliver);
  };

  readonly wait: Platform['wait'] = (counter, seen) =>
    counter[0] === seen &&
    new Promise<void>((wake) => {
      this.#sleepers.set(counter, [...(this.#sleepers.get(counter) ?? []), wake]);
    });

  readonly notify: Platform['notify'] = (counter) => {
    for (const wake of this.#sleepers.get(counter)?.splice(0) ?? []) this.stagger(counter, wake);
  };

  readonly trace: Platform['trace'] = (from, to, what, value) => {
    const shown = what === 'fails' ? String(asError(value)) : snapshot(value);
    this.note(() => {
      const caller = from || 'test';
      if (what === 'fails') return `${caller} ← ${to} threw ${shown as string}`;
      if (what === 'answers') return `${caller} ← ${to}: ${inWords(shown)}`;
      return `${caller} → ${to}(${(shown as unknown[]).map(inWords).join(', ')})`;
    });
  };

  note(words: () => string): void {
    if (this.#notes.push({ atMs: this.clock.monotonic(), words }) >= 2 * TRACED)
      this.#notes = this.#notes.slice(-TRACED);
  }

  lines(): string[] {
    const notes = this.#notes.slice(-TRACED);
    return notes.map(({ atMs, words }) => `${atMs.toFixed(0).padStart(7)} ms  ${words()}`);
  }

  /** Runs task after task until `work` is over. Each one's promises settle before the next starts. */
  async run(
    work: Promise<void>,
    limitMs: number,
    fail: (cause: unknown) => void,
    isCutShort?: () => boolean,
  ): Promise<void> {
    const { clock } = this;
    const endMs = clock.monotonic() + limitMs;
    let isOver = false;
    void work.catch(fail).finally(() => (isOver = true));
    for (let waitedMs = 0, tasks = 0; ;) {
      await setImmediate();
      if (isOver || isCutShort?.()) return;
      if (clock.nextDueMs <= endMs) {
        tasks = clock.nextDueMs > clock.monotonic() ? 0 : tasks + 1;
        if (tasks > TASKS_AT_ONCE) return fail(new Error('a loop lets no time pass'));
        try {
          clock.runNext();
        } catch (error) {
          fail(error);
        }
      } else if (clock.nextDueMs < Infinity)
        return fail(new Error(`the scenario has not ended after ${limitMs} ms`));
      else if ((waitedMs += 10) < GRACE_MS) await setTimeout(10);
      else return fail(new Error('the scenario waits, and nothing is left to happen'));
    }
  }

  /** Resolves when no message is on its way, or when it is plain that one always will be. */
  async calm(): Promise<void> {
    const endMs = this.clock.monotonic() + CALM_WITHIN_MS;
    do await sleep(this.clock, this.#onTheirWay > 0 ? 1 : 0);
    while (this.#onTheirWay > 0 && this.clock.monotonic() < endMs);
  }

  #travel(delayMs: number, arrive: () => void): void {
    this.#onTheirWay += 1;
    this.clock.after(delayMs, () => {
      this.#onTheirWay -= 1;
      arrive();
    });
  }
}

/** One end of a pipe. A message is in it at once, and its event comes some time later. */
class SimulatedPort implements Port {
  peer!: SimulatedPort;
  readonly #world: World;
  readonly #queue: unknown[] = [];
  readonly #listeners: { message?: (value: unknown) => void; close?: (value: unknown) => void } =
    {};
  #isClosed = false;

  constructor(world: World) {
    this.#world = world;
  }

  postMessage(value: unknown, transfer?: readonly Transferable[]): void {
    if (this.#isClosed) return;
    this.peer.#queue.push(structuredClone(value, { transfer: transfer as never }));
    this.peer.#emitLater('message');
  }

  on(event: 'message' | 'close', listener: (value: unknown) => void): void {
    this.#listeners[event] = listener;
    // Whatever came before anybody listened has waited.
    if (event === 'message') for (const _ of this.#queue) this.#emitLater(event);
    else if (this.peer.#isClosed) this.#emitLater(event);
  }

  close(): void {
    this.#isClosed = true;
    this.peer.#emitLater('close');
  }

  receive(): { message: unknown } | undefined {
    return this.#queue.length > 0 ? { message: this.#queue.shift() } : undefined;
  }

  #emitLater(event: 'message' | 'close'): void {
    this.#world.stagger(this, () => {
      const listener = this.#isClosed ? undefined : this.#listeners[event];
      if (event === 'close') listener?.(undefined);
      else if (listener && this.#queue.length > 0) listener(this.#queue.shift());
    });
  }
}

/** The actor may yet change the value. What it has just moved away can't be copied again. */
function snapshot(value: unknown): unknown {
  try {
    const parcel = new Parcel([value]);
    repair(parcel.repairs);
    return parcel.values[0];
  } catch {
    return value;
  }
}

function inWords(value: unknown): string {
  const options = { breakLength: Infinity, compact: true, maxArrayLength: 8, maxStringLength: 60 };
  const text = inspect(value, options).replaceAll('\n', ' ');
  return text.length > 160 ? `${text.slice(0, 160)}…` : text;
}
