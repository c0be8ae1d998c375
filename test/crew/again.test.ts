import { join } from 'node:path';
import { expect, test } from 'vitest';
import { planOf } from '../../src/crew/plan.js';
import { TaskWorktree } from '../../src/crew/worktree.js';
import { worktreeAt } from '../../src/git/worktree.js';
import { read, write } from '../agents/workplace.js';
import { sharedServer } from '../support/server.js';
import { sh, yard } from './crew.js';

const server = sharedServer();
const GIT = 'git -c user.name=a -c user.email=a@b';

test('a conflict and a red check come back to the same worktree, with the reason', async () => {
  const it = yard(server);
  await it.add('clash', 'red');
  const { ended } = await it.start(`pwd >>$OUT/folder.$T; case $T.$RUN in
    clash.1) echo mine >>a.txt; await go;;
    clash.2) ${GIT} merge main; true;;
    clash.3) grep -v '^[<=>]' a.txt >b; mv b a.txt;;
    red.1) touch bad.js;;
    red.2) mv bad.js good.js;;
  esac`);
  await it.until('folder.clash');
  sh(
    it.main,
    'echo theirs >>a.txt; git commit -qam Theirs || { sleep 1; git commit -qam Theirs; }',
  );
  it.allow('go');
  await ended;

  expect(it.prompt('clash', 2)).toMatch(/conflicts with main in a\.txt[^]*lacks some of main/);
  expect(it.prompt('clash', 3)).toContain('conflict markers were left in a.txt');
  expect(it.onMain('a.txt')).toMatch(/9\nmine\ntheirs$/);
  expect(it.prompt('red', 2)).toMatch(/the check failed[^]*> bad\.js/);
  expect(new Set(it.noted('folder.red')).size).toBe(1);
  expect(await it.statuses()).toEqual(['done', 'done']);
});

test('after its attempts a ticket is on hold with its log, and no change is no success', async () => {
  const it = yard(server);
  await it.add('idle', { key: 'next', dependsOn: ['idle'] });
  await it.work('echo Run $RUN saw nothing to do', { attempts: 2 });
  const { hold, failures, assignee } = await it.ticket('idle');
  expect([it.started(), failures, assignee]).toEqual([['idle', 'idle'], 2, undefined]);
  expect(hold).toMatch(/^2 attempts failed; at the last, the agent ended with nothing changed/);
  expect(read(/Its log: (.*)/.exec(hold)[1])).toContain('\nRun 2 saw nothing to do');

  await it.board.call('tickets/update', { ticket: 'idle', hold: null });
  await it.work('touch $T', { maxRuns: 1 });
  expect(await it.statuses()).toEqual(['done', 'todo']);
});

test("work on another's files waits until those are free, and a commit hook has its say", async () => {
  const it = yard(server);
  write(join(it.main, '.git/hooks/pre-commit'), '#!/bin/sh\n! grep SECRET a.txt', 0o755);
  await it.board.call('claims/acquire', { paths: ['a.txt'] });
  await it.add('A');
  const { ended } = await it.start('[ $RUN = 3 ] && echo fine >a.txt || echo SECRET >a.txt');
  await expect.poll(() => it.ticket('A')).toMatchObject({ status: 'todo', paths: ['a.txt'] });
  await it.board.call('claims/release', {});
  await ended;
  expect(it.prompt('A', 3)).toContain('could not be committed: SECRET');
  expect(it.onMain('a.txt')).toBe('fine');
});

test('another agent reviews, unless that is kept for people', async () => {
  const it = yard(server, { approvals: 1 });
  await it.add('A');
  const script = `if [ -z "$BOARDCAST_REVIEW" ]; then echo $RUN >A; exit; fi
    grep -q 1 A && verdict=changes || verdict=approve
    call reviews/answer "\\"review\\":\\"$BOARDCAST_REVIEW\\",\\"verdict\\":\\"$verdict\\",\\"note\\":\\"Not 1\\""`;
  await it.work(script, { reviews: false });
  expect([it.started(), await it.statuses()]).toEqual([['A'], ['review']]);

  await it.work(script);
  expect(it.prompt('A', 2)).toMatch(/^Review another agent's work[^]*> \+1\n/);
  expect(it.prompt('A', 3)).toContain('> Not 1');
  expect([it.onMain('A'), ...it.branches()]).toEqual(['3', 'main']);
  expect(sh(it.main, 'git worktree list')).not.toContain('@crew-');
});

test('a review that gets no verdict, and a red main, are left to a person', async () => {
  const it = yard(server, { approvals: 1 });
  await it.add('A');
  const { said } = await it.work(`call claims/acquire '"paths":["A"]' >/dev/null; touch A`, {
    attempts: 1,
  });
  expect(said.at(-1)).toMatch('the reviewer gave no verdict (it is left to a person');

  it.person.commit('touch bad');
  const [{ id: review }] = (await it.board.call('reviews/list', {})).reviews;
  await it.board.call('reviews/answer', { review, verdict: 'approve' });
  await it.work('false');
  expect((await it.board.call('landings/list', {})).landings).toMatchObject([{ cause: 'paused' }]);
  expect((await it.ticket('A')).failures).toBeUndefined();
});

test('crews in two clones share a board, and land on the remote', async () => {
  const it = yard(server, { push: true });
  sh(
    it.home,
    'git clone -q --bare main origin; git clone -q origin other; git -C main remote add origin ../origin',
  );
  await it.add('A', 'B');
  const script = 'touch $OUT/$T; await A; await B; echo $T >$T';
  const roots = [it.main, join(it.home, 'other')];
  await Promise.all(roots.map((root) => it.work(script, { root, agents: 1 })));
  expect(it.started().sort()).toEqual(['A', 'B']);
  expect(sh(it.home, 'git -C origin show main:A main:B')).toBe('A\nB');
});

test('for a client, which may be unable to run git, a conflict is laid out in the files', async () => {
  const it = yard(server);
  const place = new TaskWorktree(worktreeAt(it.main), 'one');
  await place.open(it.tip(), undefined, true);
  sh(place.folder, 'echo mine >>a.txt; git commit -qam Mine');
  const standing = await place.open(it.person.commit('echo theirs >>a.txt'), undefined, true);
  expect(standing).toEqual({ hasWork: true, isBehind: false, conflicts: ['a.txt'] });
  expect(await place.removeIfLanded(it.tip())).toBe(false);
});

test("a landed worktree's removal that was cut short is finished by the next", async () => {
  const it = yard(server);
  const place = new TaskWorktree(worktreeAt(it.main), 'one');
  await place.open(it.tip(), undefined, true);
  sh(it.main, 'touch .git/refs/heads/crew/one.lock');
  await expect(place.removeIfLanded(it.tip())).rejects.toThrow('one.lock');
  sh(it.main, 'rm .git/refs/heads/crew/one.lock');
  expect(await place.removeIfLanded(it.tip())).toBe(true);
  expect([place.exists, sh(it.main, 'git branch --list "crew/*"')]).toEqual([false, '']);
});

test('the plan follows priority, dependencies and paths', () => {
  const usual = { status: 'todo', priority: 2, paths: [], dependsOn: [] };
  const tickets = [
    { id: 'a', paths: ['src'] },
    { id: 'b', paths: ['src/*.ts'] },
    { id: 'c', dependsOn: ['a'], priority: 0 },
    { id: 'd' },
    { id: 'e', hold: 'Later' },
    { id: 'f', dependsOn: ['e'] },
  ].map((ticket) => ({ ...usual, ...ticket }));
  const { rounds, left } = planOf(tickets, { agents: 3, client: 'claude' });
  expect(rounds.map((round) => round.map(({ id }) => id).join(''))).toEqual(['ad', 'cb']);
  expect(left.map(({ why }) => why)).toEqual(['on hold: Later', 'waits for e']);
});
