// Takes a profile of a running server.
import type { Profiler } from 'node:inspector';
import { ignore } from '../common/log.js';
import type { JournalGauges } from '../contracts/counters.js';
import { summarize } from '../report/cpu-profile.js';
import { every, systemClock } from '../runtime/index.js';
import { type Reading, readMetrics, request, type Work, workBetween } from './metrics.js';
import type { Target } from './plan.js';

export interface ServerProfile {
  /** `text` is that of a .cpuprofile file. */
  threads: { name: string; text: string; profile: Profiler.Profile }[];
  longestQueue: JournalGauges['longestQueue'];
  /** From before the profile until after it. */
  readings: Reading[];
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

  const { profiles, longestQueue } = JSON.parse(answer) as Pick<ServerProfile, 'longestQueue'> & {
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
    readings: [...readings, after],
    work: workBetween(before, after, busy),
  };
}
