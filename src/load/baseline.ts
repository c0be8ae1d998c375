// Holds a run against the JSON of an earlier one, which any release may have written.
import { z } from 'zod';
import { invalid, messageOf } from '../protocol/errors.js';

/** JSON has null for what could not be measured. */
const figure = z.number().or(z.nan()).nullish();
const percentiles = z.object({ p50: figure, p99: figure });

const Run = z.object({
  plan: z.record(z.string(), z.unknown()),
  changes: z.object({ answered: z.number() }),
  deliveriesPerSecond: figure,
  latencyMs: percentiles,
  callMs: percentiles,
  server: z.object({ cpuSeconds: figure, residentBytes: z.array(z.number()) }).nullish(),
  search: z.object({ maxRate: figure }).nullish(),
});
export type Run = z.infer<typeof Run>;

export interface Comparison {
  figures: { name: string; before: number; now: number; worseBy: number; isJudged: boolean }[];
  /** The settings in which the two runs differ. */
  differences: string[];
}

interface Figure {
  name: string;
  of: (run: Run) => number | null | undefined;
  moreIsBetter?: boolean;
  /** Whether getting worse can fail a run at a fixed rate, or a search. */
  judges?: 'rate' | 'search';
}

const FIGURES: Figure[] = [
  { name: 'highest rate', of: (run) => run.search?.maxRate, moreIsBetter: true, judges: 'search' },
  {
    name: 'deliveries a second',
    of: (run) => run.deliveriesPerSecond,
    moreIsBetter: true,
    judges: 'rate',
  },
  { name: 'change to socket p50, ms', of: (run) => run.latencyMs.p50, judges: 'rate' },
  { name: 'change to socket p99, ms', of: (run) => run.latencyMs.p99, judges: 'rate' },
  { name: 'call to answer p99, ms', of: (run) => run.callMs.p99, judges: 'rate' },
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

/** With what a run that doesn't name them did. */
const SETTINGS = {
  scenario: 'announce',
  projects: 1,
  sockets: undefined,
  writers: undefined,
  rate: undefined,
  transport: undefined,
  encoding: undefined,
  frames: undefined,
  slow: undefined,
  overlap: undefined,
  holdMs: undefined,
};

export function parseBaseline(text: string): Run {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw invalid('baseline', `is not JSON (${messageOf(error)})`);
  }
  const { data, error } = Run.safeParse(json);
  if (data) return data;
  const field = error.issues[0]?.path.join('.') || 'fields';
  throw invalid('baseline', `is not what \`load --json\` prints: it has no proper ${field}`);
}

export function compare(before: Run, now: Run): Comparison {
  const mode = before.search && now.search ? 'search' : 'rate';
  const figures = FIGURES.flatMap(({ name, of, moreIsBetter, judges }) => {
    const [was, is] = [of(before), of(now) ?? Number.NaN];
    if (!was || Number.isNaN(is)) return [];
    const worseBy = moreIsBetter ? 1 - is / was : is / was - 1;
    return { name, before: was, now: is, worseBy, isJudged: judges === mode };
  });
  const differences = Object.entries(SETTINGS).flatMap(([name, usual]) => {
    const [was, is] = [before.plan[name] ?? usual, now.plan[name]];
    const isFound = name === 'rate' && mode === 'search';
    return was === undefined || was === is || isFound ? [] : `${name} was ${JSON.stringify(was)}`;
  });
  return { figures, differences };
}
