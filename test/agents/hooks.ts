// Sessions of a coding client, played against the hook's core in this process.
import { execFileSync, spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { clientNamed } from '../../src/install/clients/index.js';
import { answerHook } from '../../src/hook/hook.js';
import { updateState } from '../../src/hook/state.js';
import { worktreeAt } from '../../src/git/worktree.js';
import { BoardcastClient } from '../../src/client/index.js';
import { BARE_ENV } from '../support/environment.js';
import { temporaryFolder } from '../support/server.js';
import { write } from './workplace.js';

export const env = {
  ...BARE_ENV,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'Test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'Test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

export const sh = (cwd, line) =>
  execFileSync('sh', ['-ec', line], { cwd, env, stdio: 'pipe' }).toString().trim();

const ENDED_PID = 2 ** 30;
let count = 0;

/** A repository whose a.ts and b.ts have nine numbered lines, with the worktrees ann and bob. */
export function repository({ url }, flags = '') {
  const home = realpathSync(temporaryFolder());
  sh(
    home,
    `git init -q -b main --template= ${flags} main; cd main; mkdir lib; seq 9 | tee lib/a.ts > lib/b.ts
     git add .; git commit -qm First; git worktree add -q ../ann; git worktree add -q ../bob`,
  );
  const options = { url, project: `hooks-${++count}-${process.pid}` };
  const board = new BoardcastClient(options);

  const session = (startedIn, more = {}, client = 'claude') => {
    const base = { session_id: `session-${++count}`, cwd: startedIn, ...more };
    const hook = async (hook_event_name, fields = {}, flags = {}) => {
      const input = JSON.stringify({ ...base, hook_event_name, ...fields });
      const { exitCode, stdout, stderr, json } = await answerHook(clientNamed(client), input, {
        ...options,
        ...flags,
      });
      const told =
        stdout ??
        stderr ??
        json?.reason ??
        json?.hookSpecificOutput?.additionalContext ??
        json?.additional_context ??
        '';
      return exitCode === 2 ? `REFUSED ${told}` : told;
    };
    const tool = async (tool_name, tool_input, act) => {
      const before = await hook('PreToolUse', { tool_name, tool_input });
      if (before.startsWith('REFUSED')) return before;
      await act();
      return before + (await hook('PostToolUse', { tool_name, tool_input }));
    };
    const run = (line) => spawnSync('sh', ['-c', line], { cwd: base.cwd, env });
    return {
      base,
      hook,
      tool,
      start: async () => /you are (\S+)/.exec(await hook('SessionStart'))[1],
      edit(file, text = `${++count}\n`) {
        const file_path = resolve(base.cwd, file);
        return tool('Write', { file_path }, () => write(file_path, text));
      },
      shell: (command) => tool('Bash', { command }, () => run(command)),
      /** Runs a line that the hook can't see into. */
      script: (line) => tool('Bash', { command: `./script-${++count}` }, () => run(line)),
      news: () => hook('PostToolUse', { tool_name: 'Read' }),
      /** As if its client had been killed. */
      crash: () =>
        updateState(worktreeAt(startedIn), ({ sessions }) => {
          sessions.find(({ id }) => id === base.session_id).pid = ENDED_PID;
        }),
    };
  };

  const claims = async () => (await board.call('claims/list', {})).claims;
  const [main, ann, bob] = ['main', 'ann', 'bob'].map((name) => join(home, name));
  const held = async () =>
    (await claims())
      .flatMap(({ agent, files }) => files.map((file) => `${agent.replace(/@\w+/, '')} ${file}`))
      .sort();
  return { home, main, ann, bob, board, options, session, claims, held };
}
