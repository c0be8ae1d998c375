// Holds a run against the JSON of an earlier one, window by window, so that noise is told from change.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { invalid, messageOf } from '../protocol/errors.js';
import { percent, windowsOf } from './figures.js';
import { DEFAULTS } from './plan.js';

/** JSON has null for what could not be measured. */
const figure = z.number().or(z.nan()).nullable();
const percentiles = z.object({ p50: figure, p99: figure });
const steps = z.array(percentiles.extend({ perSecond: z.number() }));

const Run = z.object({
  plan: z.looseObject({ durationMs: z.number() }),
  changes: z.object({ answered: z.number() }),
  deliveriesPerSecond: figure,
  latencyMs: percentiles,
  callMs: percentiles,
  timeline: z.object({ deliveries: steps, calls: steps }),
  client: z.object({ cores: z.number() }),
  server: z.object({ cpuSeconds: figure, residentBytes: z.array(z.number()) }).nullish(),
  search: z
    .object({
      maxRate: z.number(),
      maxP99Ms: z.number(),
      steps: z.array(z.object({ rate: z.number(), miss: z.string().nullable() })),
    })
    .nullish(),
  interrupted: z.boolean().optional(),
});
export type Run = z.infer<typeof Run>;

export interface ComparedFigure {
  name: string;
  before: number;
  now: number;
  worseBy: number;
  /**
   * The least and the most by which it is worse, given the noise: not numbers if too few windows
   * were timed. A figure without one is not judged.
   */
  range?: [number, number] | undefined;
}

export interface Comparison {
  figures: ComparedFigure[];
  /** The settings in which the two runs differ. */
  differences: string[];
}

/** A tail takes longer to show, so p99 has longer windows. */
const WINDOWS = { perSecond: 20, p50: 20, p99: 5 };
/** With fewer, equal runs would too often be worse in all of them. */
const FEWEST_WINDOWS = 5;
/** The share of the windows, at either end, that is put down to noise. */
const OUTLIERS = 0.1;
/** A server can make its clients work more too, so no more than this is put down to the machine. */
const MOST_DRIFT = 1.3;

interface Figure {
  name: string;
  of: (run: Run) => number | null | undefined;
  moreIsBetter?: boolean;
  window?: [keyof Run['timeline'], keyof typeof WINDOWS];
}

const FIGURES: Figure[] = [
  { name: 'highest rate', of: (run) => run.search?.maxRate, moreIsBetter: true },
  {
    name: 'deliveries a second',
    of: (run) => run.deliveriesPerSecond,
    moreIsBetter: true,
    window: ['deliveries', 'perSecond'],
  },
  ...(['p50', 'p99'] as const).flatMap((at): Figure[] => [
    {
      name: `change to socket ${at}, ms`,
      of: (run) => run.latencyMs[at],
      window: ['deliveries', at],
    },
    { name: `call to answer ${at}, ms`, of: (run) => run.callMs[at], window: ['calls', at] },
  ]),
  {
    name: 'server CPU a change, ms',
    of: ({ server, changes }) =>
      server?.cpuSeconds && (server.cpuSeconds * 1000) / changes.answered,
  },
  {
    name: 'server memory, MB',
    of: ({ server }) =>
      server && server.residentBytes.reduce((most, bytes) => Math.max(most, bytes), 0) / 1e6,
  },
];

/** What makes a load. */
const SETTINGS =
  'scenario script projects fill sockets firstSockets writers rate ramp durationMs payloadBytes overlap holdMs transport encoding frames slow searchP99Ms'.split(
    ' ',
  );

export function parseBaseline(text: string): Run {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw invalid('baseline', `is not JSON (${messageOf(error)})`);
  }
  const { data, error } = Run.safeParse(json);
  if (data?.interrupted) throw invalid('baseline', 'is of a run that was interrupted');
  if (data) return data;
  const field = error.issues[0]?.path.join('.') || 'fields';
  throw invalid('baseline', `is not what \`load --json\` prints: it has no proper ${field}`);
}

/** `searchP99Ms` is the goal of a search, which finds its own rate. */
export function differencesFrom(before: Run, plan: object, searchP99Ms?: number): string[] {
  const settingsOf = (plan: object, searchP99Ms?: number): Record<string, unknown> => ({
    ...DEFAULTS,
    ...plan,
    ...(searchP99Ms !== undefined && { rate: undefined, searchP99Ms }),
  });
  const [was, is] = [
    settingsOf(before.plan, before.search?.maxP99Ms),
    settingsOf(plan, searchP99Ms),
  ];
  const shown = (value: unknown): string => JSON.stringify(value) ?? 'none';
  return SETTINGS.filter((name) => !isDeepStrictEqual(was[name], is[name])).map(
    (name) => `${name} was ${shown(was[name])} and is ${shown(is[name])}`,
  );
}

export function compare(before: Run, now: Run): Comparison {
  // A machine that is slower throughout shows in no window, but in what the same load costs this tool.
  const drift = Math.min(MOST_DRIFT, Math.max(1, now.client.cores / before.client.cores || 1));
  const figures = FIGURES.flatMap(({ name, of, moreIsBetter, window }): ComparedFigure[] => {
    const worseBy = (was: number, is: number): number =>
      moreIsBetter ? 1 - is / was : is / was - 1;
    const [was, is] = [of(before), of(now) ?? Number.NaN];
    if (!was) return [];
    const compared = { name, before: was, now: is, worseBy: worseBy(was, is) };
    if (before.search && now.search) {
      if (window || !moreIsBetter) return [compared];
      // Each limit lies between the highest rate that held and the lowest that missed.
      return [
        { ...compared, range: [worseBy(was, lowestMiss(now)), worseBy(lowestMiss(before), is)] },
      ];
    }
    if (!window) return [compared];
    const [old, fresh] = [before, now].map(({ timeline, plan }) =>
      windowsOf(timeline[window[0]], plan.durationMs, WINDOWS[window[1]]).map(
        (it) => it[window[1]],
      ),
    ) as [number[], number[]];
    // By their places, so that each part of a ramp meets its like.
    const changesBy = (factor: number): number[] =>
      old
        .map((value, index) => worseBy(value, (fresh[index] ?? Number.NaN) * factor))
        .filter(Number.isFinite)
        .sort((left, right) => left - right);
    const [least, most] = [changesBy(moreIsBetter ? 1 : 1 / drift), changesBy(1).reverse()];
    const outliers = least.length < FEWEST_WINDOWS ? Infinity : Math.floor(least.length * OUTLIERS);
    return [{ ...compared, range: [least[outliers] ?? Number.NaN, most[outliers] ?? Number.NaN] }];
  });
  return { figures, differences: differencesFrom(before, now.plan, now.search?.maxP99Ms) };
}

function lowestMiss({ search }: Run): number {
  return Math.min(...(search?.steps ?? []).filter(({ miss }) => miss).map(({ rate }) => rate));
}

export function regressionLines({ figures }: Comparison, limit: number): string[] {
  return figures.flatMap(({ name, range: [least] = [-Infinity] }) => {
    if (Number.isNaN(least)) return `Too few changes to hold against the baseline: ${name}`;
    return least > limit ? `Worse than the baseline by at least ${percent(least)}: ${name}` : [];
  });
}
