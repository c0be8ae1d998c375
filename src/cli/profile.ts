import { mkdir, writeFile } from 'node:fs/promises';
import type { Profiler } from 'node:inspector';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { ACTOR_NAMES, type ActorName } from '../contracts/actors.js';
import { megabytes, rounded } from '../load/figures.js';
import { readMetrics, request, workBetween } from '../load/metrics.js';
import { summarize } from '../load/profile.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { type ConnectionOptions, JSON_OPTION, targetFor } from './connection.js';
import { durationMs, wholeNumber } from './flags.js';
import { workLines } from './load-text.js';
import { note, print, printJson } from './output.js';
import { table } from './table.js';

interface ProfileOptions extends ConnectionOptions {
  duration: number;
  out?: string;
  top: number;
  json?: true;
}

export function addProfileCommand(program: Command): void {
  program
    .command('profile')
    .description("Profile a running server: each actor's thread, and where a change's time goes")
    .addOption(
      new Option('--duration <time>', 'How long to sample')
        .argParser(durationMs)
        .default(10_000, '10s'),
    )
    .option('--out <folder>', 'For the .cpuprofile files (default: a new one, here)')
    .option('--top <count>', 'How many functions to list for each thread', wholeNumber(0), 3)
    .option(...JSON_OPTION)
    .optionsGroup('Connection:')
    .option('--url <url>', 'The server (BOARDCAST_URL, else the usual port of this machine)')
    .option('--token <token>', "An admin's. Better given in BOARDCAST_TOKEN")
    .action(profile);
}

async function profile(options: ProfileOptions): Promise<void> {
  const seconds = options.duration / 1000;
  if (seconds === 0 || seconds > LIMITS.profileSeconds) {
    throw invalid('duration', `must be more than 0, and at most ${LIMITS.profileSeconds}s`);
  }
  const target = targetFor(options);
  const before = await readMetrics(target);
  const folder =
    options.out ?? `profile-${new Date().toISOString().slice(0, 19).replaceAll(':', '')}`;
  const makeFolder = (): Promise<unknown> =>
    mkdir(folder, { recursive: true }).catch((error: unknown) => {
      throw invalid('out', messageOf(error));
    });
  // A folder that was named and can't be made is refused before the wait, and not after it.
  if (options.out !== undefined) await makeFolder();

  note(`Sampling ${target.url} for ${rounded(seconds)} s`);
  const answer = await request(target, '/profile', JSON.stringify({ seconds }), options.duration);
  const after = await readMetrics(target);
  const { profiles } = JSON.parse(answer) as { profiles: Record<ActorName, string> };
  await makeFolder();
  const threads = await Promise.all(
    ACTOR_NAMES.map(async (actor) => {
      const file = join(folder, `${actor}.cpuprofile`);
      await writeFile(file, profiles[actor]);
      const parsed = JSON.parse(profiles[actor]) as Profiler.Profile;
      return { actor, file, ...summarize(parsed, options.top) };
    }),
  );

  const work = workBetween(before, after);
  // The sampler's signals cut each wait short, and the event loop then books it as work.
  for (const { actor, busy } of threads) work.busy[actor] = busy;
  const { residentBytes } = after;
  if (options.json) return printJson({ ...work, residentBytes, threads });
  const spots = threads.flatMap(({ actor, hotSpots }) =>
    hotSpots.map((spot) => ({ actor, ...spot })),
  );
  await print([
    '',
    ...workLines(work),
    `Process: ${rounded(work.cores)} cores, ${megabytes(residentBytes)}`,
    '',
    ...table(spots, {
      thread: ({ actor }) => actor,
      'own ms': ({ ownMs }) => rounded(ownMs),
      function: ({ name }) => name,
    }),
    '',
    `Each thread's .cpuprofile is in ${folder}, for Chrome's DevTools, VS Code or speedscope.`,
  ]);
}
