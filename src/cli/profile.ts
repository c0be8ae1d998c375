import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { rounded } from '../load/figures.js';
import { profileCharts } from '../load/charts.js';
import { readMetrics } from '../load/metrics.js';
import { takeProfile, verdictOfProfile } from '../load/profile.js';
import { profileSections } from '../load/summary.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { flameOf, summarize } from '../report/cpu-profile.js';
import { type ConnectionOptions, JSON_OPTION, targetFor } from './connection.js';
import { durationMs, wholeNumber } from './flags.js';
import { REPORT_OPTION, requireWritable, sectionLines, writeReport } from './load-output.js';
import { note, print, printJson } from './output.js';

interface ProfileOptions extends ConnectionOptions {
  duration: number;
  out?: string;
  top: number;
  report?: string;
  json?: true;
}

export function addProfileCommand(program: Command): void {
  program
    .command('profile')
    .description(
      "Profile a running server: its threads, its costliest projects and streams, and a change's stages",
    )
    .addOption(
      new Option('--duration <time>', 'How long to sample')
        .argParser(durationMs)
        .default(10_000, '10s'),
    )
    .option('--out <folder>', 'For the .cpuprofile files (default: a new one, here)')
    .option('--top <count>', 'How many functions to list for each thread', wholeNumber(0), 3)
    .option(...REPORT_OPTION)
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
  // A server that is down, or refuses the token, leaves no folder behind.
  await readMetrics(target);
  if (options.report !== undefined) await requireWritable(options.report);
  const folder =
    options.out ?? `profile-${new Date().toISOString().slice(0, 19).replaceAll(':', '')}`;
  const makeFolder = (): Promise<unknown> =>
    mkdir(folder, { recursive: true }).catch((error: unknown) => {
      throw invalid('out', messageOf(error));
    });
  // A folder that was named and can't be made is refused before the wait, and not after it.
  if (options.out !== undefined) await makeFolder();

  note(`Sampling ${target.url} for ${rounded(seconds)} s`);
  const withTimeline = options.report !== undefined;
  const taken = await takeProfile(target, options.duration, { withTimeline });
  const { work, longestQueue, costs, readings } = taken;
  await makeFolder();
  const threads = await Promise.all(
    taken.threads.map(async ({ name, text, profile }) => {
      const file = join(folder, `${name}.cpuprofile`);
      await writeFile(file, text);
      return { actor: name, file, ...summarize(profile, options.top) };
    }),
  );

  const verdict = verdictOfProfile(taken);
  const sections = profileSections(taken, options.top);
  if (options.report !== undefined) {
    await writeReport(options.report, {
      title: 'boardcast profile',
      subtitle: `${rounded(seconds)} s of ${target.url}, ${new Date().toISOString()}`,
      failures: [],
      verdict: verdict.lines,
      charts: profileCharts(taken),
      sections,
      flames: taken.threads.map(({ name, profile }) => flameOf(name, profile)),
      flameNote: 'Sampling slows the server, so take exact latencies from a load run.',
    });
  }
  const residentBytes = readings.at(-1)?.residentBytes;
  if (options.json)
    return printJson({ ...work, residentBytes, threads, longestQueue, costs, verdict });
  await print([
    ...sectionLines(sections),
    '',
    ...verdict.lines,
    `Each thread's .cpuprofile is in ${folder}, for Chrome's DevTools, VS Code or speedscope.`,
  ]);
}
