import { exec, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { Bridge } from '../../src/hook/bridge.js';
import { allConflicts } from '../../src/git/branches.js';
import { namedBy, simulate } from '../../src/hook/effects.js';
import { stepsOf } from '../../src/hook/shell.js';
import { repositoryPath, worktreeAt } from '../../src/git/worktree.js';
import { defaultIdentity } from '../../src/hook/identity.js';
import { ManualClock } from '../../src/runtime/index.js';
import { ownActor, sharedServer } from '../support/server.js';
import { env as gitEnv, repository, sh } from './hooks.js';
import { write } from './workplace.js';

const server = sharedServer();

test('a file is held from its edit until it is committed or put back', async () => {
  const { ann, bob, board, session, held } = repository(server);
  const [a, b] = [session(ann), session(bob)];
  await board.call('claims/acquire', { agent: await a.start(), files: ['asked.ts'] });
  await a.edit('lib/a.ts');
  await a.shell('rm lib/b.ts; echo > "new é.ts"; false');
  expect(await held()).toEqual(['ann asked.ts', 'ann lib/a.ts', 'ann lib/b.ts', 'ann new é.ts']);
  expect(await b.edit('lib/a.ts')).toMatch(/^REFUSED.*lib\/a.ts is held by ann@/);
  expect(await b.shell('sed -i.bak 1d lib/b.ts')).toMatch(
    /changed another agent's[^]*lib\/b.ts: held by ann/,
  );
  expect(await b.shell('rm lib/b.ts.bak')).toBe('');
  expect(await b.shell('git commit -am Mine')).toMatch(/^REFUSED[^]*lib\/b.ts: held by ann/);

  await a.shell('git commit -qm One lib/a.ts && git restore lib/b.ts');
  expect(await held()).toEqual(['ann asked.ts', 'ann new é.ts']);
  // Where no hook sees it.
  sh(ann, 'git add .; git commit -qm Two');
  expect(await b.edit('new é.ts')).not.toContain('REFUSED');
});

test('a declined edit is freed at the end of the turn, and not before', async () => {
  const { ann, session, held } = repository(server);
  const a = session(ann);
  await a.hook('PreToolUse', { tool_name: 'Edit', tool_input: { file_path: 'lib/a.ts' } });
  await a.shell('true');
  expect(await held()).toEqual(['ann lib/a.ts']);
  await a.hook('Stop');
  expect(await held()).toEqual([]);
});

test('many files are claimed together, and freed one by one', async () => {
  const { ann, board, session, held, claims } = repository(server);
  await board.call('claims/acquire', { agent: 'cat', files: ['7.md'] });
  const a = session(ann);
  expect(await a.shell('for n in $(seq 30); do echo > $n.md; done')).toContain('7.md: held by cat');
  await a.shell('rm 1*.md');
  expect([(await held()).length, (await claims()).length]).toEqual([19, 2]);
});

test("an idle session's bridge keeps its dirty files, and frees what a person commits", async () => {
  const gateway = await ownActor('gateway');
  const { ann, options, session, held, claims } = repository(gateway);
  const a = session(ann);
  await a.edit('lib/a.ts');
  const clock = new ManualClock(0);
  const bridge = new Bridge({ ...options, cwd: ann, clock });
  onTestFinished(() => bridge.close());
  bridge.join();
  const [{ id }] = await claims();
  for (let minutes = 0; minutes < 10; minutes += 5) {
    await gateway.clock.advance(300_000);
    const renewed = { id, expiresAtMs: gateway.clock.now() + 600_000 };
    await expect.poll(() => (clock.advance(200_000), claims())).toMatchObject([renewed]);
  }
  sh(ann, 'git commit -qam Mine');
  await expect.poll(() => (clock.advance(500), held())).toEqual([]);
});

test('two sessions in one checkout stop each other', async () => {
  const { ann, session, held } = repository(server);
  const [one, two] = [session(ann), session(ann)];
  const name = await one.start();
  expect(await two.start()).toBe(`${name}-2`);
  await two.tool('Bash', { command: 'sleep 1' }, () => one.edit('lib/a.ts'));
  await two.edit('lib/b.ts');
  expect(await held()).toEqual(['ann lib/a.ts', 'ann-2 lib/b.ts']);
  for (const line of [
    'git commit -am Both',
    'git reset --hard',
    'git stash',
    'echo > lib/a.ts',
    'sed -i 1d lib/*.ts',
  ]) {
    expect(await two.shell(line), line).toMatch(/^REFUSED[^]*lib\/a.ts: .* ann@/);
  }
  expect(await two.edit('lib/a.ts')).toContain('REFUSED');
  expect(await two.script('echo >> lib/a.ts')).toContain('git restore would destroy it');
  expect(await one.news()).toContain(`work on lib/a.ts was changed by a command of ${name}-2`);
  expect(await two.shell('git restore lib/b.ts')).toBe('');
  expect(await held()).toEqual(['ann lib/a.ts']);
});

test.each([
  ['git reset -q --hard', 'is gone, and is in no commit'],
  ['git stash -q', 'was put in a stash'],
])("when a script's `%s` takes another's edit, both are told", async (line, fate) => {
  const { ann, session, held } = repository(server);
  const [one, two] = [session(ann), session(ann)];
  await one.edit('lib/a.ts');
  expect(await two.script(line)).toMatch(/work vanished[^]*lib\/a.ts: the work of ann@/);
  expect(await held()).toEqual(['ann lib/a.ts']);
  expect(await one.news()).toContain(`work on lib/a.ts ${fate}`);
  expect([await two.shell('true'), await one.hook('Stop')]).toEqual(['', '']);
  expect(await held()).toEqual(line.includes('stash') ? ['ann lib/a.ts'] : []);
});

test("a loss is not taken for the owner's doing, before or during its own command", async () => {
  const { ann, session } = repository(server);
  const [one, two] = [session(ann), session(ann)];
  await one.edit('lib/a.ts');
  sh(ann, 'git restore lib');
  expect(await one.shell('true')).toContain('lib/a.ts is gone');

  await one.edit('lib/b.ts');
  const told = await two.tool('Bash', { command: 'make clean' }, async () => {
    const wiped = () => sh(ann, 'git reset --hard');
    expect(await one.tool('Bash', { command: 'make' }, wiped)).toContain('lib/b.ts is gone');
  });
  expect(told).toContain('lib/b.ts: the work of ann@');
});

test('a file that pre-commit puts aside for a moment stays claimed, and nobody is alarmed', async () => {
  const { ann, bob, session, held } = repository(server);
  const [a, mate, b] = [session(ann), session(ann), session(bob)];
  await a.edit('lib/a.ts');
  await a.edit('lib/b.ts');
  await mate.edit('new.ts');
  const commit = (who, file) =>
    who.tool('Bash', { command: `git add ${file} && git commit -m Part` }, async () => {
      sh(ann, `git add ${file}; git diff > ../aside; git checkout -- .`);
      expect(await b.edit('lib/b.ts')).toContain('REFUSED');
      sh(ann, 'git commit -qm Part; git apply ../aside');
    });
  expect([await commit(a, 'lib/a.ts'), await commit(mate, 'new.ts')]).toEqual(['', '']);
  expect([await held(), await a.news()]).toEqual([['ann lib/b.ts'], '']);
});

const hasPreCommit = spawnSync('pre-commit', ['--version']).status === 0;

test.skipIf(!hasPreCommit)('and so it does under pre-commit itself', async () => {
  const { home, ann, bob, session, held } = repository(server);
  const wait = `touch ${home}/running; until [ -e ${home}/go ]; do sleep 0.05; done`;
  const hooks = [{ id: 'wait', name: 'wait', language: 'system', entry: `sh -c '${wait}'` }];
  write(`${home}/config`, JSON.stringify({ repos: [{ repo: 'local', hooks }] }));
  const env = { ...gitEnv, HOME: home };
  spawnSync('pre-commit', ['install', '--config', `${home}/config`], { cwd: ann, env });
  const [a, mate, b] = [session(ann), session(ann), session(bob)];
  await a.edit('lib/a.ts');
  await a.edit('lib/b.ts');
  await mate.start();
  const command = 'git add lib/a.ts && git commit -m Part';
  const said = await a.tool('Bash', { command }, async () => {
    const committing = promisify(exec)(command, { cwd: ann, env });
    try {
      await expect.poll(() => existsSync(`${home}/running`), { timeout: 15_000 }).toBe(true);
      expect(sh(ann, 'git diff --name-only')).toBe('');
      expect([await b.edit('lib/b.ts'), await mate.hook('Stop')]).toEqual([
        expect.stringContaining('REFUSED'),
        '',
      ]);
    } finally {
      write(`${home}/go`, '');
      await committing;
    }
  });
  expect([said, await held(), await a.news()]).toEqual(['', ['ann lib/b.ts'], '']);
});

const hasReftables = /ref-format/.test(spawnSync('git', ['init', '-h']).stdout);

test.skipIf(!hasReftables)('with reftables, commits, stashes and conflicts are seen', async () => {
  const { main, ann, bob, session, held } = repository(server, '--ref-format=reftable');
  sh(main, 'git branch -m master');
  const [a, b] = [session(ann), session(bob)];
  await a.edit('lib/a.ts');
  expect([await a.shell('git stash'), await held()]).toEqual(['', ['ann lib/a.ts']]);
  expect([await a.script('git stash pop; git commit -qam Mine'), await held()]).toEqual(['', []]);
  expect(await b.edit('lib/a.ts')).toContain('was changed on ann');
  expect(await b.shell('git commit -qam Mine')).toContain('conflicts with ann, in lib/a.ts');
  await b.edit('lib/b.ts');
  await b.shell('git merge --autostash ann');
  expect(await held()).toContain('bob lib/b.ts');
  sh(main, 'git merge -q ann; git worktree remove ../ann');
  expect(await allConflicts(worktreeAt(bob))).toEqual([
    { branches: ['master', 'bob'], files: ['lib/a.ts'] },
  ]);
});

test('to abort a merge would take away what another has staged', async () => {
  const { main, ann, session } = repository(server);
  for (const cwd of [main, ann]) sh(cwd, 'pwd > lib/a.ts; git commit -qam Mine');
  const [a, mate] = [session(ann), session(ann)];
  await a.shell('git merge main');
  await mate.edit('lib/b.ts');
  await mate.shell('git add lib/b.ts');
  expect(await a.shell('git merge --abort')).toMatch(/^REFUSED[^]*lib\/b.ts/);
  await mate.shell('git restore --staged lib/b.ts');
  expect(await a.shell('git merge --abort')).toBe('');
});

test("another's work is guarded however its folder, worktree or stash is named", async () => {
  const { ann, bob, session } = repository(server);
  const [a, mate, b] = [session(ann), session(ann), session(bob)];
  const before = (who, command) =>
    who.hook('PreToolUse', { tool_name: 'Bash', tool_input: { command } });
  await a.edit('lib/a.ts');
  await a.shell('git add .');
  expect(await before(mate, 'mv lib old')).toContain('REFUSED');
  expect(await before(b, 'git worktree remove --force ann')).toContain('REFUSED');
  expect(await before(mate, 'touch x; mv x lib; git log --skip 1')).toBe('');
  await mate.hook('Stop');
  await a.shell('git stash');
  await b.shell('echo > lib/b.ts; git stash');
  expect(await before(b, 'git stash drop stash@{1} -q')).toContain('REFUSED');
  expect(await before(mate, 'git -C ../main stash pop 1')).toContain('REFUSED');
});

test("stashed files stay claimed, and one worktree doesn't pop another's", async () => {
  const { ann, bob, session, held } = repository(server);
  const [a, b] = [session(ann), session(bob)];
  await a.edit('lib/a.ts');
  await b.edit('lib/b.ts');
  expect([await a.shell('git stash'), await b.shell('git stash')]).toEqual(['', '']);
  expect(await held()).toEqual(['ann lib/a.ts', 'bob lib/b.ts']);
  expect(await a.shell('git stash pop')).toMatch(/^REFUSED[^]*lib\/b.ts: the work of bob@/);
  expect(await a.shell('git stash pop stash@{1} && git commit -qam Mine')).toBe('');

  expect(await a.script('git stash pop')).toMatch(/work vanished[^]*lib\/b.ts: held by bob/);
  expect(await a.shell('git commit -am Theirs')).toContain('REFUSED');
  const [, wayBack] = /\((git stash apply \w+)/.exec(await b.news());
  expect(await b.shell(wayBack)).toBe('');
  expect([await held(), sh(bob, 'git status -s')]).toEqual([['bob lib/b.ts'], 'M lib/b.ts']);
});

test("a rebase that stops in another's file gets advice that works, and leaves no blind spot", async () => {
  const { main, ann, board, session, held } = repository(server);
  sh(
    main,
    'echo main > lib/a.ts; git commit -qam Main; cd ../ann; echo ann > lib/a.ts; git commit -qam Ann',
  );
  const { claim } = await board.call('claims/acquire', { agent: 'cat', files: ['lib/a.ts'] });
  const a = session(ann);
  await a.start();
  await a.edit('lib/b.ts');
  const [, wayBack] = /go back \((.*)\)/.exec(await a.shell('git rebase --autostash main'));
  expect(await held()).toEqual(['ann lib/b.ts', 'cat lib/a.ts']);
  await a.shell(wayBack);
  expect(sh(ann, 'git status -s')).toBe('M lib/b.ts');

  await board.call('claims/release', { agent: 'cat', claim: claim.id });
  await a.shell('git restore lib; git rebase main');
  await a.shell('git add lib && GIT_EDITOR=true git rebase --continue');
  expect(await held()).toEqual([]);
  await a.shell('git mv lib/b.ts c.ts');
  expect(await held()).toEqual(['ann c.ts', 'ann lib/b.ts']);
  await a.shell('git commit -qm Move');
  await a.shell('git reset -q --soft HEAD~2');
  expect(await held()).toEqual(['ann c.ts', 'ann lib/a.ts', 'ann lib/b.ts']);
});

test('a patch that comes through the shell is an edit, and hides no commit', async () => {
  const { ann, board, session } = repository(server);
  await board.call('claims/acquire', { agent: 'cat', files: ['lib/a.ts'] });
  const patch = (file) => `*** Begin Patch\n*** Update File: ${file}\n+it's\n*** End Patch\n`;
  sh(ann, 'echo >> lib/a.ts');
  for (const line of [
    `cd lib && apply_patch <<'EOF'\n${patch('a.ts')}EOF`,
    `apply_patch "${patch('lib/a.ts')}"`,
    `apply_patch <<EOF\n${patch('free.ts')}EOF\ngit commit -am Both`,
  ]) {
    expect(await session(ann).shell(line), line).toMatch(/^REFUSED[^]*lib\/a.ts.* held by cat/);
  }
});

test('a session is never stopped by its own work, wherever it stands', async () => {
  const { main, ann, bob, session, held } = repository(server);
  const a = session(main);
  await a.edit('lib/a.ts');
  await a.edit(join(ann, 'lib/a.ts'));
  expect(await a.shell('cd ../ann && git commit -qam Elsewhere')).toBe('');
  expect(await held()).toEqual(['main lib/a.ts']);

  a.base.cwd = bob;
  const subagent = session(bob, { ...a.base, agent_id: 'sub' });
  expect(await a.edit('lib/a.ts')).not.toContain('REFUSED');
  expect(await subagent.edit('lib/b.ts')).toBe('');
  await a.edit('lib/a.ts');
  expect(await subagent.shell('echo >> lib/a.ts')).not.toContain('REFUSED');
  expect(await subagent.shell('git checkout .')).toMatch(
    /^REFUSED.*\n  lib\/a.ts: the work of main@\w+\nName/,
  );
  await subagent.hook('SubagentStop');
  expect(await held()).toEqual(['main lib/a.ts', 'main lib/b.ts']);
});

test('nested worktrees and submodules name a file as the hook does', async () => {
  const { main, session, held, board } = repository(server);
  sh(
    main,
    'git -c protocol.file.allow=always submodule -q add "$PWD" sub; git commit -qm Sub; git worktree add -q .trees/w',
  );
  const sub = join(main, 'sub');
  expect(repositoryPath(join(main, '.trees/w/lib/a.ts'), 'files', main)).toBe('lib/a.ts');
  expect(repositoryPath('lib/a.ts', 'files', sub)).toBe('sub/lib/a.ts');
  expect(defaultIdentity(sub).agent).toBe(defaultIdentity(main).agent);

  const a = session(sub);
  await a.edit('lib/a.ts');
  expect(await held()).toEqual(['main sub/lib/a.ts']);
  await a.shell('git commit -qam Inside');
  expect(await held()).not.toContain('main sub/lib/a.ts');
  await board.call('claims/acquire', { agent: 'cat', files: ['sub/lib/b.ts'] });
  expect(await a.shell('echo >> lib/b.ts; git commit -am Held')).toContain('REFUSED');
});

test("an agent is warned once of another branch's change, and after its commit of the conflict", async () => {
  const { main, ann, bob, session } = repository(server);
  const commit = sh(
    ann,
    'echo ann > lib/a.ts; git commit -qam Rewrite; git rev-parse --short HEAD',
  );
  sh(
    main,
    'git worktree add -q --detach ../pages; cd ../pages; git checkout -q --orphan pages; git commit -qm Pages',
  );
  const b = session(bob);
  const warning = await b.edit('lib/a.ts');
  expect(warning).toMatch(`boardcast: lib/a.ts was changed on ann, in commit ${commit} "Rewrite"`);
  expect(warning).not.toMatch(/REFUSED|pages/);
  expect(await b.edit('lib/a.ts')).toBe('');
  expect(await b.shell('git commit -qam Mine')).toBe(
    'boardcast: your branch now conflicts with ann, in lib/a.ts.',
  );
  sh(main, 'git branch -m develop; echo 2 > lib/a.ts; git commit -qam Two; git switch -qd HEAD~');
  expect((await allConflicts(worktreeAt(main))).map(({ branches }) => branches.join())).toEqual([
    'develop,ann',
    'develop,bob',
    'ann,bob',
  ]);
  sh(main, 'git branch master');
  await expect(allConflicts(worktreeAt(main))).rejects.toThrow('cannot tell which branch is main');
  expect(await b.hook('SessionStart')).toContain('git config boardcast.main BRANCH');
});

test('there is no warning of a change that came by a merge, a squash or a cherry-pick', async () => {
  const { ann, bob, session } = repository(server);
  const change = (from, to) => `sed -i.bak s/${from}/${to}/ lib/a.ts; git commit -qam ${to};`;
  sh(ann, change(1, 'draft') + change('draft', 'one'));
  for (const way of [
    'merge --no-edit ann',
    'merge --squash ann; git commit -m Squash',
    'cherry-pick main..ann',
  ]) {
    sh(bob, `git reset --hard main; ${change(9, 'nine')} git ${way}; ${change('one', 'later')}`);
    expect(await session(bob).edit('lib/a.ts'), way).not.toContain('was changed on');
    sh(bob, 'git restore lib');
  }
});

test('what a script commits past the check is told of afterwards', async () => {
  const { ann, board, session } = repository(server);
  await board.call('claims/acquire', { agent: 'cat', files: ['lib/a.ts'] });
  const a = session(ann);
  await a.start();
  expect(await a.script('echo >> lib/a.ts; git commit -qam Release')).toMatch(
    /committed another agent's[^]*lib\/a.ts: held by cat/,
  );
});

test('what a line would commit or discard is known before it runs', async () => {
  const { ann, bob } = repository(server);
  sh(
    ann,
    `git config alias.ci 'commit -a'; echo > old; git add old; git commit -qm Old; git format-patch -q -1 -o ..
     echo > staged; git add staged; echo >> lib/a.ts; echo > new`,
  );
  const lines = {
    'git status; echo "git commit" # git commit': '',
    'cat <<EOF\ngit commit -a\nEOF': '',
    'git commit --dry-run': '',
    'git commit -mall': 'staged',
    'git commit -m "$(cat <<\'EOF\'\nSay "-a" (it\'s; so\nEOF\n)" 2>&1 | tail': 'staged',
    'A=1 /usr/bin/git -c core.hooksPath= commit -qnam x': 'lib/a.ts staged',
    'git ci -m x': 'lib/a.ts staged',
    'git add -A && git commit': 'lib/a.ts new staged',
    'git add -u\ngit commit': 'lib/a.ts staged',
    "git add . ':!lib' && git commit": 'new staged',
    'git add $FILES && git commit': 'lib/a.ts new staged',
    '(cd lib && git add *.ts); git commit -m x lib': 'lib/a.ts',
    'git restore --staged staged && git commit -m x': '',
    'git reset -q; git checkout -- lib; git add new; git commit': 'new',
    'git mv lib/b.ts c.ts && git commit': 'c.ts lib/b.ts staged',
    'sed -i s/1/2/ lib/b.ts; git commit -m x lib/b.ts': 'lib/b.ts',
    "boardcast run --lock x -- bash -lc 'git commit'": 'staged',
    'if true; then out=$(git commit); fi': 'staged',
    'git revert --no-edit HEAD': 'old',
    'git cherry-pick main..ann': 'old',
    'git am ../0001-Old.patch': 'old',
    [`git -C ${bob} commit -a`]: '',
    "# it's time\necho ${A} a#b && git \\\n commit": 'staged',
    'sh <<EOF\ngit commit\nEOF': 'staged',
  };
  const discards = {
    'git reset --hard origin/main': 'lib/a.ts staged',
    'git reset; git restore --staged .; git checkout -b lib; git switch main; git stash list': '',
    'cd lib; git checkout .': 'lib/a.ts',
    'git checkout -f main': 'lib/a.ts staged',
    'git restore -s HEAD~ lib/a.ts': 'lib/a.ts',
    'git stash -u -m x': 'lib/a.ts new staged',
    'git stash push -- lib': 'lib/a.ts',
    'git clean -n; git clean -fd lib': '',
    'git clean -fd': 'new',
    'git rm -f staged': 'staged',
    'git checkout -bfix; git switch -cfix; git checkout-index -a; git read-tree HEAD': '',
    'git checkout-index -fa': 'lib/a.ts staged',
    'git checkout-index -f lib/a.ts; git checkout-index -fa --prefix=../copy/': 'lib/a.ts',
    'git read-tree --reset -u HEAD': 'lib/a.ts staged',
    'git read-tree -mu HEAD': 'staged',
    'git mv staged lib': 'staged',
    'sed -i s/1/2/ lib/*.ts': 'lib/a.ts',
    'perl -pi -e s/1/2/ **/{a,b}.ts s?aged': 'lib/a.ts staged',
    'sed -i s/1/2/ *.ts; cp x lib': '',
    'git restore lib/[ab].ts; sed -i 1d [r-t]taged [!a-m]ew': 'lib/a.ts new staged',
    'git restore lib/[^a].ts [my-slug]; rm lib/[b-z-].ts': '',
    'rm -rf lib': 'lib/a.ts',
    'rm *.ts $TEMP; touch other': '',
    [`git -C ${bob} worktree remove --force ../ann`]: 'lib/a.ts new staged',
  };
  const check = (cases, filesOf) =>
    Object.entries(cases).map(async ([line, expected]) => {
      const steps = await stepsOf(line, ann);
      const paths = filesOf({ ...(await simulate(steps, new Set([ann]))), ...namedBy(steps) });
      const files = paths.map((path) => path.slice(ann.length + 1));
      expect.soft(files.sort().join(' '), line).toBe(expected);
    });
  const dirty = ['lib/a.ts', 'new', 'staged'].map((file) => join(ann, file));
  await Promise.all([
    ...check(lines, ({ committed }) => [...committed]),
    ...check(discards, ({ discarded, isRemoved, isWritten }) =>
      dirty.filter((path) => discarded.has(path) || isRemoved(path) || isWritten(path)),
    ),
  ]);
});
