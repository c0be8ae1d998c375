// The profile of a user's own system of actors.
import { writeFile } from 'node:fs/promises';
import type { ActorSystem, MethodStats } from '../runtime/index.js';
import { flameOf, summarize } from './cpu-profile.js';
import { type Chart, htmlOf } from './html.js';

const LOOK_MS = 20;
/** A long profile looks less and less often, so that a chart has no more points than this. */
const POINTS = 500;
/** As many as a chart has colours. */
const CHARTED = 3;

/** What one method did during a profile, over all of its actor's keys and threads. */
export interface MethodProfile {
  actor: string;
  method: string;
  /** Calls, tells and streams whose handlers began. */
  calls: number;
  /** In all. A handler's time includes its awaits. */
  mailboxMs: number;
  handlerMs: number;
  /** The most messages that were seen waiting. */
  depth: number;
}

/** Profiles `system` while `during` runs, and writes a report to `file`. The costliest come first. */
export async function profile(
  system: ActorSystem,
  file: string,
  during: () => Promise<unknown>,
): Promise<MethodProfile[]> {
  // A file that can't be written is refused before the wait.
  await writeFile(file, '', { flag: 'a' });
  // Some builds of Node have no inspector, and they can still run actors.
  const { sampleThreads } = await import('./sampler.js');
  const namesById = new Map<number, Set<string>>();
  const listThreads = (): { id: number }[] =>
    system.threads().flatMap(({ name, threadId: id }) => {
      if (id !== undefined) namesById.set(id, (namesById.get(id) ?? new Set<string>()).add(name));
      return id === undefined ? [] : { id };
    });
  const watch = new Watch(system);
  const samples = await sampleThreads(listThreads, () => watch.during(during));

  const threads = Array.from(samples, ([id, cpu]) => {
    return { name: [...(namesById.get(id) ?? [])].join(', '), cpu, ...summarize(cpu, 1) };
  });
  const methods = watch.methods.toSorted((left, right) => right.handlerMs - left.handlerMs);
  const threadRows = threads.map(({ name, busy, hotSpots }) => ({
    Thread: name,
    Busy: `${Math.round(100 * busy)}%`,
    'Costliest function': hotSpots.map((it) => `${it.name}: ${ms(it.ownMs)}`).join(),
  }));
  const html = await htmlOf({
    title: 'Profile of actors',
    subtitle: `${(watch.tookMs / 1000).toFixed(1)} s, ${new Date().toISOString()}`,
    failures: [],
    verdict: verdictOf(methods),
    charts: [watch.chart()],
    sections: [
      { title: 'Methods', rows: methods.map(rowOf) },
      { title: 'Threads', rows: threadRows },
    ],
    flames: threads.map(({ name, cpu }) => flameOf(name, cpu)),
    flameNote: 'Sampling slows the threads. One that died during the profile has no graph.',
  });
  await writeFile(file, html);
  return methods;
}

/** Reads the actors' figures from shared memory, again and again. */
class Watch {
  readonly methods: MethodProfile[] = [];
  tookMs = 0;
  readonly #system: ActorSystem;
  readonly #actors: string[];
  readonly #first = new Map<string, MethodStats & { row: MethodProfile }>();
  /** Each has the deepest that each actor's mailbox was, up to its time. */
  #points: { atMs: number; depths: number[] }[] = [];
  #pointMs = LOOK_MS;

  constructor(system: ActorSystem) {
    this.#system = system;
    this.#actors = [...new Set(system.threads().map(({ actor }) => actor))];
  }

  async during(work: () => Promise<unknown>): Promise<void> {
    const startMs = performance.now();
    const look = (): void => this.#look(performance.now() - startMs);
    const timer = setInterval(look, LOOK_MS);
    look();
    try {
      const working = work();
      look();
      await working;
    } finally {
      clearInterval(timer);
    }
    look();
  }

  chart(): Chart {
    const series = this.#actors.map((name, at) => {
      return { name, values: this.#points.map(({ depths }) => depths[at] as number) };
    });
    series.sort((left, right) => Math.max(...right.values) - Math.max(...left.values));
    return {
      title: 'Mailbox depth',
      caption: 'Messages that were sent and not begun, for the actors that had the most.',
      xLabel: 'Seconds',
      x: this.#points.map(({ atMs }) => atMs / 1000),
      unit: '',
      series: series.slice(0, CHARTED),
    };
  }

  #look(atMs: number): void {
    this.tookMs = atMs;
    const depths = this.#actors.map((actor) => {
      const { methods, mailboxDepth } = this.#system.stats(actor);
      for (const [method, stats] of Object.entries(methods)) this.#note(actor, method, stats);
      return mailboxDepth;
    });
    const last = this.#points.at(-1);
    if (last && atMs - last.atMs < this.#pointMs / 2) last.depths = deeper(last.depths, depths);
    else this.#points.push({ atMs, depths });
    if (this.#points.length < POINTS) return;
    this.#pointMs *= 2;
    this.#points = this.#points.flatMap(({ atMs, depths }, at, all) =>
      at % 2 ? [] : { atMs, depths: deeper(depths, all[at + 1]?.depths ?? depths) },
    );
  }

  #note(actor: string, method: string, stats: MethodStats): void {
    const label = JSON.stringify([actor, method]);
    let first = this.#first.get(label);
    if (!first) {
      const row = { actor, method, calls: 0, mailboxMs: 0, handlerMs: 0, depth: 0 };
      this.methods.push(row);
      this.#first.set(label, (first = { ...stats, row }));
    }
    const { row } = first;
    row.calls = stats.received - first.received;
    row.mailboxMs = stats.mailboxMs - first.mailboxMs;
    row.handlerMs = stats.handlerMs - first.handlerMs;
    row.depth = Math.max(row.depth, stats.mailboxDepth);
  }
}

function deeper(some: number[], others: number[]): number[] {
  return some.map((depth, at) => Math.max(depth, others[at] as number));
}

function rowOf(it: MethodProfile): Record<string, string | number> {
  const mean = (totalMs: number): string => (it.calls > 0 ? ms(totalMs / it.calls) : '');
  return {
    Method: `${it.actor}.${it.method}`,
    Calls: it.calls,
    'Mean wait': mean(it.mailboxMs),
    'Mean handler': mean(it.handlerMs),
    Deepest: it.depth,
  };
}

function verdictOf(methods: MethodProfile[]): string[] {
  const called = methods.filter(({ calls }) => calls > 0);
  const waitOf = ({ mailboxMs, calls }: MethodProfile): number => mailboxMs / calls;
  const [costliest] = called;
  const [slowest] = called.toSorted((left, right) => waitOf(right) - waitOf(left));
  if (!costliest || !slowest) return ['No handler began during the profile.'];
  const totalMs = called.reduce((sum, { handlerMs }) => sum + handlerMs, 0);
  const share = Math.round((100 * costliest.handlerMs) / totalMs);
  return [
    `${costliest.actor}.${costliest.method} took ${share}% of the handlers' time, awaits included.`,
    `The longest wait was for ${slowest.actor}.${slowest.method}: ${ms(waitOf(slowest))} on average.`,
  ];
}

function ms(timeMs: number): string {
  return `${timeMs.toLocaleString('en-US', { maximumSignificantDigits: 3 })} ms`;
}
