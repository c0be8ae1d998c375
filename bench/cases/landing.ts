import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { mainFile } from '../../src/hook/programs.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { repeat } from '../support.js';

const AGENTS = 10;
const IDENTITY = '[user]\nname = Bench\nemail = bench@example.com\n';

/** What an agent runs in its worktree to get its commit onto main. */
const WAYS = {
  queue: '"$NODE" "$BOARDCAST" land',
  lock: `"$NODE" "$BOARDCAST" run --lock merge:main -- sh -ec \\
    'git merge -q --no-edit main; sh -c "$CHECK"; git -C ../main merge -q --ff-only $(git rev-parse HEAD)'`,
};

/** Each agent commits a change, lands it, and goes on to the next. */
async function landAll(
  bench: Bench,
  url: string,
  way: keyof typeof WAYS,
  changes: number,
): Promise<{ seconds: number; runs: number }> {
  const home = bench.folder();
  const check = `echo >>"$HOME/runs"; sleep 1`;
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    NODE: process.execPath,
    BOARDCAST: mainFile(),
    BOARDCAST_URL: url,
    CHECK: check,
  };
  const sh = (folder: string, line: string): Promise<unknown> =>
    promisify(execFile)('sh', ['-ec', line], { cwd: join(home, folder), env });
  writeFileSync(join(home, '.gitconfig'), IDENTITY);
  await sh('.', 'git init -qb main main');
  writeFileSync(
    join(home, 'main/.boardcast.json'),
    JSON.stringify({ project: way, land: { check } }),
  );
  await sh('main', 'git add .; git commit -qm First');
  const idle = Array.from({ length: AGENTS }, (_, index) => `agent-${index}`);
  for (const agent of idle) await sh('main', `git worktree add -q ../${agent}`);

  const startMs = performance.now();
  await repeat(changes, AGENTS, async (index) => {
    const agent = idle.pop() as string;
    await sh(
      agent,
      `echo ${index} >${index}.txt; git add .; git commit -qm ${index}; ${WAYS[way]}`,
    );
    idle.push(agent);
  });
  const seconds = (performance.now() - startMs) / 1_000;
  for (let index = 0; index < changes; index++) {
    if (!existsSync(join(home, `main/${index}.txt`))) throw new Error(`change ${index} is lost`);
  }
  return { seconds, runs: readFileSync(join(home, 'runs')).length };
}

export default async function* landing(bench: Bench): AsyncIterable<Figure> {
  const { url } = await bench.server();
  const changes = bench.size(100, 3);
  // Both mostly sleep, and one after the other they would be over a case's time.
  const [queue, lock] = await Promise.all([
    landAll(bench, url, 'queue', changes),
    landAll(bench, url, 'lock', changes),
  ]);
  const what = `${changes} changes by ${AGENTS} agents with a check of 1 s, against \`run --lock\``;
  yield ratio(`Time to land ${what}`, [queue.seconds, lock.seconds], ' s', { atMost: 0.5 });
  yield ratio('Runs of the check', [queue.runs, lock.runs], '');
}
