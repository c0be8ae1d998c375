// Takes a profile of a running server.
import type { Profiler } from 'node:inspector';
import { ignore } from '../common/log.js';
import type { Costs, JournalGauges } from '../contracts/counters.js';
import { summarize } from '../report/cpu-profile.js';
import { every, systemClock } from '../runtime/index.js';
import { median } from './figures.js';
import {
  histogramBetween,
  readMetrics,
  request,
  type Scrape,
  type Work,
  workBetween,
} from './metrics.js';
import type { Target } from './plan.js';
import { breakdownOfProfile } from './stages.js';
import { SLOW_MS, STALL_MS, type Verdict, verdictOf } from './verdict.js';

export interface ServerProfile {
  /** `text` is that of a .cpuprofile file. */
  threads: { name: string; text: string; profile: Profiler.Profile }[];
  longestQueue: JournalGauges['longestQueue'];
  costs: Costs;
  /** From before the profile until after it. */
  readings: Scrape[];
  work: Work;
}

const READINGS = 40;
const SHORTEST_STEP_MS = 250;

export async function takeProfile(
  target: Target,
  durationMs: number,
  { withTimeline = false } = {},
): Promise<ServerProfile> {
  const before = await readMetrics(target);
  const readings = [before];
  let reading: Promise<unknown> | undefined;
  const read = (): void => {
    reading ??= readMetrics(target)
      .then((it) => readings.push(it), ignore)
      .then(() => (reading = undefined));
  };
  const stepMs = Math.max(SHORTEST_STEP_MS, durationMs / READINGS);
  const stopReading = withTimeline ? every(systemClock, stepMs, read) : ignore;
  const body = JSON.stringify({ seconds: durationMs / 1000 });
  const answer = await request(target, '/profile', body, durationMs).finally(stopReading);
  await reading;
  const after = await readMetrics(target);

  const { profiles, longestQueue, costs } = JSON.parse(answer) as Pick<
    ServerProfile,
    'longestQueue' | 'costs'
  > & {
    profiles: Record<string, string>;
  };
  // A thread's name becomes a file's.
  const threads = Object.entries(profiles)
    .filter(([name]) => /^[\w-]+$/.test(name))
    .map(([name, text]) => ({ name, text, profile: JSON.parse(text) as Profiler.Profile }));
  // The sampler's signals cut each wait short, and the event loop then books it as work.
  const busy = Object.fromEntries(
    threads.map(({ name, profile }) => [name, summarize(profile, 0).busy]),
  );
  return {
    threads,
    longestQueue,
    costs,
    // A step of a moment would plot as a spike.
    readings: [
      ...readings.filter((it) => it === before || after.atMs - it.atMs >= stepMs / 2),
      after,
    ],
    work: workBetween(before, after, busy),
  };
}

export function verdictOfProfile({
  work,
  longestQueue,
  costs,
  threads,
  readings,
}: ServerProfile): Verdict {
  // Not by p99, which the start of the profile itself makes long.
  const isSlow = (['changes', 'calls'] as const).some((which) => {
    const { percentileMs } = histogramBetween(
      readings[0] as Scrape,
      readings.at(-1) as Scrape,
      which,
    );
    return percentileMs(75) >= SLOW_MS || percentileMs(100) > 4 * STALL_MS;
  });
  // The sampler stands still with the process. The first sample is charged with its own start.
  const gapsMs = threads.map(
    ({ profile: { timeDeltas = [] } }) =>
      timeDeltas.slice(1).reduce((most, delta) => Math.max(most, delta), 0) / 1000,
  );
  const ms = median(gapsMs);
  return verdictOf({
    server: work,
    isSlow,
    breakdownMs: breakdownOfProfile(work),
    stall: ms >= STALL_MS ? { ms, of: 'process' } : undefined,
    costs,
    longestQueue,
  });
}
