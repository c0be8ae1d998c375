// In a repository of 20,000 files and 10 worktrees: the median of 40 starts, less that of `node -e
// 0`.
import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mainFile } from '../../src/hook/programs.js';
import { BoardcastClient } from '../../src/client/index.js';
import { getOrCreate } from '../../src/common/collections.js';
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, percentile } from '../figures.js';

const FILES_PER_FOLDER = 20;
const EDIT_MS = 80;
const SHELL_MS = 100;

const fileAt = (index: number): string =>
  `src/${Math.floor(index / FILES_PER_FOLDER)}/${index % FILES_PER_FOLDER}.ts`;

function git(cwd: string, ...words: string[]): void {
  const settings = [
    '-c',
    'user.name=Bench',
    '-c',
    'user.email=bench@example.com',
    '-c',
    'gc.auto=0',
  ];
  execFileSync('git', [...settings, ...words], { cwd, stdio: 'ignore' });
}

/** Each other worktree is a commit ahead, and the first has changed file 0. Returns the main one. */
async function repository(home: string, files: number, worktrees: number): Promise<string> {
  const main = join(home, 'main');
  for (let index = 0; index < files; index++) {
    if (index % FILES_PER_FOLDER === 0)
      mkdirSync(join(main, fileAt(index), '..'), { recursive: true });
    writeFileSync(join(main, fileAt(index)), `export const n = ${index};\n`);
  }
  git(main, 'init', '--initial-branch=main');
  git(main, 'add', '.');
  git(main, 'commit', '--message=First');
  for (let index = 0; index < worktrees - 1; index++) {
    const root = join(home, `tree-${index}`);
    git(main, 'worktree', 'add', root);
    appendFileSync(join(root, fileAt(index)), '// Theirs\n');
    git(root, 'commit', '--all', '--message=Theirs');
  }
  // Git reads every file that is as new as the index in full, until it next writes the index.
  await sleep(1_000);
  git(main, 'status');
  return main;
}

export default async function* hook(bench: Bench): AsyncIterable<Figure> {
  const { url } = await bench.server();
  const cwd = await repository(bench.folder(), bench.size(20_000, 40), bench.size(10, 2));
  await new BoardcastClient({ url }).call('claims/acquire', { agent: 'rival', paths: ['held'] });
  const env = {
    PATH: process.env.PATH,
    BOARDCAST_URL: url,
    BOARDCAST_AGENT: 'editor',
    BOARDCAST_STRICT: '1',
  };

  const bareMs: number[] = [];
  const cases = new Map<string, { atMost: number; timesMs: number[] }>();
  const timed = (words: string[], input?: string): { ms: number; said: string } => {
    const startMs = performance.now();
    const { output } = spawnSync(process.execPath, words, { env, input });
    return { ms: performance.now() - startMs, said: output.join('') };
  };

  // In turns, so that a busy spell of the machine falls on all alike.
  for (let round = 0; round < bench.size(40, 1); round++) {
    const send = (what: string, event: string, tool: object, expected = ''): void => {
      const input = JSON.stringify({ hook_event_name: event, session_id: 'bench', cwd, ...tool });
      const { ms, said } = timed([mainFile(), 'hook'], input);
      if (expected ? !said.includes(expected) : said)
        throw new Error(`${what}: ${said || 'silence'}`);
      const atMost = what.includes('edit') ? EDIT_MS : SHELL_MS;
      getOrCreate(cases, what, () => ({ atMost, timesMs: [] })).timesMs.push(ms);
    };
    const edit = (file: string): object => ({
      tool_name: 'Edit',
      tool_input: { file_path: join(cwd, file) },
    });
    const shell = (what: string, command: string, run: () => void): void => {
      const tool = { tool_name: 'Bash', tool_input: { command } };
      send(`before ${what}`, 'PreToolUse', tool);
      run();
      send(`after ${what}`, 'PostToolUse', tool);
    };
    const [edited, written] = [fileAt(20 + 2 * round), fileAt(21 + 2 * round)];

    bareMs.push(timed(['-e', '0']).ms);
    send('before an edit of a free file', 'PreToolUse', edit(edited));
    appendFileSync(join(cwd, edited), '// Ours\n');
    send('after an edit', 'PostToolUse', edit(edited));
    send('before an edit of a file of its own', 'PreToolUse', edit(edited));
    send('before an edit of a held file', 'PreToolUse', edit('held/a.ts'), 'held by rival');
    // As another subagent each time, since each is warned once.
    const changedElsewhere = { ...edit(fileAt(0)), agent_id: `s${round}` };
    send('before an edit that it warns of', 'PreToolUse', changedElsewhere, 'tree-0');
    timed(
      [mainFile(), 'hook'],
      JSON.stringify({
        hook_event_name: 'SubagentStop',
        session_id: 'bench',
        cwd,
        agent_id: `s${round}`,
      }),
    );
    bareMs.push(timed(['-e', '0']).ms);
    shell('a command that only reads', 'ls', () => {});
    shell('a command that changes nothing', 'npm test', () => {});
    shell('a command that changes a file', 'make', () =>
      appendFileSync(join(cwd, written), '// Ours\n'),
    );
    shell('a commit', 'git commit -am Ours', () => git(cwd, 'commit', '-am', 'Ours'));
  }

  const baseMs = percentile(bareMs, 0.5);
  for (const [what, { atMost, timesMs }] of cases) {
    const hookMs = percentile(timesMs, 0.5);
    yield {
      what: `The hook ${what}, over a bare \`node -e 0\`, median`,
      value: hookMs - baseMs,
      unit: ' ms',
      detail: `${rounded(hookMs)} ms against ${rounded(baseMs)} ms`,
      target: { atMost },
    };
  }
}
