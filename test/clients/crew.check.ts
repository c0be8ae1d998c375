import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { read, write } from '../agents/workplace.js';
import { newUser } from '../crew/user.js';
import { CLIENTS } from './clients.js';
import { scriptedModel } from './model.js';

const CHECK = 'sh check.sh';

/**
 * As a new user has it: the files of `init` are not committed. `movesFor` gives a session's moves
 * from its prompt, and `heard` keeps all that each session was told.
 */
async function crewOf(name, tasks, flags, movesFor) {
  const user = await newUser(tasks, ['--client', name, '--check', CHECK, ...flags]);
  const { home, root, git } = user;
  write(join(root, 'check.sh'), 'echo checked-$((6 * 7)); ! grep -r BAD lib\n');
  await git(root, 'add', 'check.sh');
  await git(root, 'commit', '--message=Check');

  const heard = [];
  const model = await scriptedModel(async (said, made) => {
    const folder = /\/\S*\.boardcast\/worktrees\/shop-\w+\/[\w@-]+/.exec(said)?.[0];
    const edit = (file, before, after) => CLIENTS[name].edit(join(folder, file), before, after);
    const moves = /^# \w+: /m.test(said)
      ? await movesFor(said, { ...CLIENTS[name], edit }, made)
      : [];
    if (made > 0 && made === moves.length) heard.push(said.slice(said.indexOf('## How to finish')));
    return moves[made];
  });
  const { command, env } = CLIENTS[name].launch({ ...user, url: model.url, cwd: root });
  symlinkSync(command[0], join(home, 'bin', name));
  // Of the session's own words, only those that choose the model.
  const words = command.flatMap((word, at) =>
    /^-[cm]$/.test(word) ? [word, command[at + 1]] : [],
  );
  const work = async () => {
    const crew = user.crew(['--max-time', '2m', '--client', name, '--', ...words], env);
    const { code, stdout, stderr } = await crew.ended;
    const logs = await user.start(home, ['sh', '-c', 'tail .boardcast/*/*/logs/*/*.log']).ended;
    expect(code, stdout + stderr + logs.stdout).toBe(0);
    return stdout;
  };
  return { ...user, heard, work };
}

test.each(['claude', 'codex'])(
  'a crew of %s works a dependency, a conflict and a red check',
  async (name) => {
    const tasks = '- [ ] T1 Clash\n- [ ] T2 Follow (depends on T1)\n- [ ] T3 Be red\n';
    const crew = await crewOf(name, tasks, [], async (said, { edit, shell }, made) => {
      if (said.includes('# T2: '))
        return [shell('cat lib/a.ts'), ...edit('lib/a.ts', 'both', 'all')];
      if (said.includes('# T3: ')) {
        const isRed = said.includes('lib/b.ts:BAD');
        return isRed ? edit('lib/b.ts', 'BAD', 'good') : edit('lib/b.ts', 'b', 'BAD');
      }
      if (said.includes('merged in for you')) {
        const { work } = (await crew.board.call('tickets/list', { ticket: 'T1' })).tickets[0];
        marked ??= read(join(work.folder, 'lib/a.ts')).trim();
        return edit('lib/a.ts', marked, 'both');
      }
      if (made === 0) {
        write(join(crew.root, 'lib/a.ts'), 'theirs\n');
        await crew.git(crew.root, 'commit', '--no-verify', '--message=Theirs', 'lib/a.ts');
      }
      return edit('lib/a.ts', 'a', 'mine');
    });
    let marked;

    const shown = await crew.work();
    expect(shown).toMatch(/T1: came back: it conflicts with main in lib\/a\.ts/);
    expect(shown).toMatch(/T3: came back: the check failed/);
    expect(marked).toMatch(/^<+ HEAD\nmine\n=+\ntheirs\n>+ /);
    expect(await crew.git(crew.root, 'show', 'main:lib/a.ts', 'main:lib/b.ts')).toBe('all\ngood');
    expect(await crew.git(crew.root, 'ls-tree', '--name-only', 'main')).toBe('check.sh\nlib');
  },
);

test.each(['claude', 'codex', 'copilot', 'gemini', 'opencode'])(
  'in a crew %s may edit, check, call the board and review',
  async (name) => {
    const crew = await crewOf(name, '- [ ] T1 Do it\n', ['--approvals', '1'], (said, client) => {
      const review = /with review "(\S+)"/.exec(said)?.[1];
      if (review) return [client.call('reviews_answer', { review, verdict: 'approve' })];
      return [
        ...client.edit('lib/a.ts', 'a', 'done'),
        client.shell(CHECK),
        client.call('messages_send', { ticket: 'T1', text: 'Hello' }),
        // Codex may write in the temporary folder, and opencode's own rules allow every command.
        ...(/codex|opencode/.test(name) ? [] : [client.shell(`touch ${crew.home}/outside`)]),
      ];
    });

    expect(await crew.work()).toMatch(/review of T1: approved[^]*Landed \(1\)/);
    expect(read(join(crew.root, 'lib/a.ts'))).toBe('done\n');
    expect(crew.heard.join()).toContain('checked-42');
    expect((await crew.board.call('messages/list', {})).messages).toMatchObject([
      { text: 'Hello', agent: expect.stringContaining(`${name}@crew-`) },
    ]);
    expect(existsSync(join(crew.home, 'outside'))).toBe(false);
  },
);
