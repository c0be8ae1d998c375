// A repository that lands its work, with agents that run in this process.
import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { BoardcastClient } from '../../src/client/index.js';
import { worktreeAt } from '../../src/git/worktree.js';
import { withGit } from '../../src/hook/git-calls.js';
import { outcomeOf, requestLanding } from '../../src/land/request.js';
import { workQueue } from '../../src/land/worker.js';
import { sh } from '../agents/hooks.js';
import { read, write } from '../agents/workplace.js';
import { newProject, temporaryFolder } from '../support/server.js';

export { sh };

export const linesOf = (file) => (existsSync(file) ? read(file).split('\n').filter(Boolean) : []);

/**
 * Its check notes each commit in `runs`, runs the script `during` if there is one, and fails if the
 * commit has a file named bad*. Main's a.txt has nine numbered lines.
 */
export function shop({ url }, land = {}) {
  const home = realpathSync(temporaryFolder());
  vi.stubEnv('BOARDCAST_DATA', join(home, 'data'));
  onTestFinished(vi.unstubAllEnvs);
  const [main, project] = [join(home, 'main'), newProject()];
  const check = `git rev-parse HEAD >>${home}/runs; [ ! -e ${home}/during ] || . ${home}/during; ! ls bad* 2>/dev/null`;
  write(join(main, '.boardcast.json'), JSON.stringify({ project, land: { check, ...land } }));
  sh(main, 'git init -qb main --template=; seq 9 >a.txt; git add .; git commit -qm First');
  const clientOf = (agent) => new BoardcastClient({ url, project, agent });
  const board = clientOf('person');

  const agentAt = (name, root) => {
    const [client, worktree] = [clientOf(name), worktreeAt(root)];
    const agent = {
      root,
      client,
      call: withGit(client, worktree),
      sh: (line) => sh(root, line),
      commit: (line) => sh(root, `${line}; git add -A; git commit -qm ${name}; git rev-parse HEAD`),
      async take(details = {}) {
        const { ticket } = await board.call('tickets/create', { title: name, ...details });
        await agent.call('tickets/take', { ticket: ticket.id });
        return ticket.id;
      },
      queue: () => requestLanding(client, worktree),
      land: async () => outcome(await agent.queue()),
      /** Works the queue until it is stopped, or the test ends. */
      serve(options = {}) {
        const stopping = new AbortController();
        const working = workQueue(client, worktree, { signal: stopping.signal, ...options });
        const stop = () => (stopping.abort(), working);
        onTestFinished(stop);
        return stop;
      },
    };
    return agent;
  };
  const outcome = ({ id }) => outcomeOf(board, id, { signal: AbortSignal.timeout(50_000) });
  const landing = async ({ id }) =>
    (await board.call('landings/list', { landing: id })).landings[0];

  return {
    home,
    main,
    project,
    board,
    outcome,
    landing,
    agentAt,
    person: agentAt('person', main),
    agent: (name) => {
      sh(main, `git worktree add -q ../${name}`);
      return agentAt(name, join(home, name));
    },
    ticket: async (ticket) => (await board.call('tickets/list', { ticket })).tickets[0],
    untilIt: (queued, is) => expect.poll(() => landing(queued)).toMatchObject(is),
    during: (script) => write(join(home, 'during'), script),
    runs: () => linesOf(join(home, 'runs')),
    tip: () => sh(main, 'git rev-parse main'),
  };
}
