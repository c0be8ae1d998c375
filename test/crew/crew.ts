// A crew in this process, whose agents are shell scripts, on a repository that lands its work.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { Crew } from '../../src/crew/crew.js';
import { TaskWorktree } from '../../src/crew/worktree.js';
import { worktreeAt } from '../../src/git/worktree.js';
import { Main } from '../../src/land/main.js';
import { read, write } from '../agents/workplace.js';
import { linesOf, sh, shop } from '../land/shop.js';

export { sh };

/**
 * A script finds its ticket's key in $T, which run of that ticket it is in $RUN, and a folder for its
 * notes in $OUT. `await FILE` waits there for the test, and `call OPERATION JSON` calls the board.
 */
const PRELUDE = `T=$BOARDCAST_TICKET; K=$(printf %s "$T" | tr -c 'A-Za-z0-9' _)
echo "$T" >>$OUT/started; RUN=$(grep -cxF -e "$T" $OUT/started); cat >$OUT/prompt.$K.$RUN
await() { until [ -e $OUT/$1 ]; do sleep 0.25; done; }
call() { curl -sf -H content-type:application/json "$BOARDCAST_URL/api/v1/$1" \\
  -d "{\\"project\\":\\"$BOARDCAST_PROJECT\\",\\"agent\\":\\"$BOARDCAST_AGENT\\",$2}"; }
`;

export function yard(server, land = {}) {
  const place = shop(server, land);
  const { home, main, board, project } = place;
  vi.stubEnv('OUT', home);
  vi.stubEnv('HOME', home);

  async function start(script, { root = main, program = {}, ...options } = {}) {
    const [clone, stopping, said] = [worktreeAt(root), new AbortController(), []];
    const bounds = { timeoutMs: 50_000, stallMs: 50_000 };
    const crew = new Crew({
      clone,
      main: await Main.of(clone),
      access: { url: server.url, project, token: undefined },
      program: { command: PRELUDE + script, words: [], isTrusted: true, ...bounds, ...program },
      agents: 2,
      attempts: 3,
      backoffMs: 20,
      reviews: true,
      signal: stopping.signal,
      say: (line) => said.push(line),
      ...options,
    });
    const ended = crew.run();
    const stop = () => (stopping.abort(), ended);
    onTestFinished(() => stop().catch(() => {}));
    return { crew, said, ended, stop };
  }

  const tickets = async () => (await board.call('tickets/list', {})).tickets;
  return {
    ...place,
    start,
    tickets,
    async work(script, options?) {
      const started = await start(script, options);
      await started.ended;
      return started;
    },
    add: (...all) =>
      board.call('tickets/import', {
        tickets: all.map((it) => ({ title: `Do ${it.key ?? it}`, key: it, ...(it.key && it) })),
      }),
    statuses: async () => (await tickets()).map(({ status }) => status),
    started: () => linesOf(join(home, 'started')),
    prompt: (key, run) => read(join(home, `prompt.${key}.${run}`)),
    noted: (name) => linesOf(join(home, name)),
    allow: (name) => write(join(home, name), ''),
    until: (name) => expect.poll(() => existsSync(join(home, name))).toBe(true),
    onMain: (file) => sh(main, `git show main:${file}`),
    folderOf: (ticket) => TaskWorktree.of(worktreeAt(main), ticket).folder,
    branches: () => sh(main, "git for-each-ref --format='%(refname:short)' refs/heads").split('\n'),
  };
}
