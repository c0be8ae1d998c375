// What the hooks, the guard and the commands tell the board of a ticket's work.
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { repository, sh } from '../agents/hooks.js';
import { MAIN, write } from '../agents/workplace.js';
import { run } from '../cli/run.js';
import { refusalOf } from '../support/calls.js';
import { sharedServer } from '../support/server.js';
import { shop } from './shop.js';

const server = sharedServer();

/** Ann's session has taken a ticket for lib. */
async function session() {
  const repo = repository(server);
  const { main, board, options } = repo;
  const settings = { project: options.project, land: { check: 'true' } };
  write(join(main, '.boardcast.json'), JSON.stringify(settings));
  const ann = repo.session(repo.ann);
  const agent = await ann.start();
  const call = (name, input = {}) => board.call(name, { agent, ...input });
  const details = { title: 'Work', paths: ['lib'], status: 'doing' };
  const { id } = (await call('tickets/create', details)).ticket;
  const ticket = async () => (await board.call('tickets/list', { ticket: id })).tickets[0];
  return { ...repo, root: repo.ann, ann, agent, call, id, ticket };
}

test('the hook records each commit and dirty file, and the next taker keeps them', async () => {
  const { ann, root, bob, session: another, call, id, ticket } = await session();
  expect(await ann.hook('SessionStart')).toMatch('call landings_request');
  await ann.edit('lib/a.ts');
  expect((await ticket()).work).toEqual({ branch: 'ann', uncommitted: ['lib/a.ts'], folder: root });
  await ann.shell('git commit -qam Work');
  await ann.edit('lib/b.ts');
  const work = { branch: 'ann', commit: sh(root, 'git rev-parse HEAD'), uncommitted: ['lib/b.ts'] };
  expect((await ticket()).work).toMatchObject(work);

  ann.crash();
  await call('tickets/update', { ticket: id, status: 'todo' });
  await call('claims/release');
  const next = another(bob);
  const taken = await call('tickets/take', { agent: await next.start() });
  expect(taken.ticket).toMatchObject({ work, attempts: [{ work }] });
  await next.hook('Stop');
  expect((await ticket()).work).toMatchObject(work);
});

test('a session that ends leaves its review standing, and "changes" frees the ticket at once', async () => {
  const { ann, call, id, ticket, claims } = await session();
  await ann.edit('lib/a.ts');
  await ann.shell('git commit -qam Work');
  const { review } = await call('reviews/request', { subject: 'Work', ticket: id });
  await ann.hook('SessionEnd');
  expect(await claims()).toMatchObject([{ paths: ['lib'], unattended: true }]);
  await call('reviews/answer', { agent: 'cat', review: review.id, verdict: 'changes' });
  expect(await ticket()).toMatchObject({ status: 'todo', attempts: [{ cause: 'changes' }] });
});

test('the guard lets approved work be squashed onto main, and that finishes its ticket', async () => {
  const { ann, main, call, id, ticket, options } = await session();
  await ann.edit('lib/a.ts');
  await ann.shell('git commit -qam Work');
  const { review } = await call('reviews/request', { subject: 'Work', ticket: id });
  const guard = `"${process.execPath}" "${MAIN}" guard --url ${options.url}`;
  write(join(main, '.git/hooks/pre-commit'), `#!/bin/sh\n${guard}\n`, 0o755);
  expect(() => sh(main, 'git merge -q --squash ann; git commit -qm Squash')).toThrow('lib/a.ts');
  await call('reviews/answer', { agent: 'cat', review: review.id, verdict: 'approve' });
  expect(() => sh(main, 'echo more >>lib/a.ts; git commit -qam More')).toThrow('lib/a.ts');
  sh(main, 'git checkout lib; git commit -qm Squash');
  await ann.hook('Stop');
  const landedAs = sh(main, 'git rev-parse HEAD');
  expect(await ticket()).toMatchObject({ status: 'done', work: { landedAs } });
});

test('an idle session is woken for a ready ticket, and finishing one starts its count anew', async () => {
  const { ann, main, call, id, agent } = await session();
  write(join(main, '.git/boardcast.json'), '{"wakings": 1}');
  onTestFinished(vi.unstubAllEnvs);
  vi.stubEnv('CLAUDE_CODE_SESSION_ATTENDED', '1');
  for (let ticket = id, round = 0; round < 3; round += 1) {
    await call('tickets/update', { ticket, status: 'done' });
    expect(await ann.hook('Stop')).toBe('');
    const woken = ann.hook('Stop', {}, { wake: true });
    await call('tickets/create', { agent: 'cat', title: 'Next' });
    expect(await woken).toMatch(/offer.ticket .*"Next .*tickets_take/);
    ticket = (await call('tickets/take', { agent })).ticket.id;
  }
});

test.each([
  ['merged', 'git merge -q --no-edit ann', 'done'],
  ['rebased', 'git cherry-pick main..ann', 'done'],
  [
    'squashed, then edited',
    'git merge --squash ann; git commit -qm S; echo x >b; git commit -qam X',
    'done',
  ],
  [
    'a fetched pull request',
    'git checkout -qb pr; git merge --squash ann; git commit -qm S; git update-ref refs/remotes/origin/main pr',
    'done',
  ],
  ['half picked', 'git cherry-pick ann~', 'doing'],
])('work that is %s', async (_, line, status) => {
  const { agent, person, ticket } = shop(server);
  const ann = agent('ann');
  const id = await ann.take();
  ann.commit('echo 1 >b');
  ann.commit('echo 2 >>b');
  await ann.call('tickets/list', {});
  person.commit('touch other');
  await person.call('tickets/list', {});
  person.sh(line);
  await person.call('tickets/list', {});
  expect((await ticket(id)).status).toBe(status);
});

test('an older commit on main finishes no ticket that has gone on', async () => {
  const { agent, person, ticket } = shop(server);
  const ann = agent('ann');
  const id = await ann.take();
  ann.commit('touch b');
  await ann.call('tickets/list', {});
  ann.commit('touch c');
  person.sh('git merge -q ann~');
  await person.call('tickets/list', {});
  expect((await ticket(id)).status).toBe('doing');
});

test('a taker gets what a dead agent left, even if that never told the board', async () => {
  const { agent, board } = shop(server);
  const [ann, bob] = [agent('ann'), agent('bob')];
  await board.call('tickets/create', { title: 'Work' });
  await ann.call('tickets/take', { ttlSeconds: 0.05 });
  const commit = ann.commit('touch b');
  ann.sh('touch c');
  expect((await bob.call('tickets/take', { waitSeconds: 45 })).ticket).toMatchObject({
    work: { branch: 'ann', commit, uncommitted: ['c'], folder: ann.root },
    attempts: [{ agent: 'ann', cause: 'abandoned' }],
  });
});

test('what lay about before a ticket, and what is committed on main, holds nothing up', async () => {
  const { person, ticket } = shop(server);
  person.sh('touch old; sleep 0.03');
  const done = { ticket: await person.take(), status: 'done' };
  person.sh('touch new');
  expect((await refusalOf(person.call('tickets/update', done))).message).toMatch('(new)');
  person.sh('git add new; git commit -qm New');
  await person.call('tickets/update', done);
  expect(await ticket(done.ticket)).not.toHaveProperty('work');
});

test('a review is of a real commit, and a taker is told of a dependency that it lacks', async () => {
  const { agent, person, board, project } = shop(server);
  const [ann, bob] = [agent('ann'), agent('bob')];
  const tickets = [
    { key: 'BASE', title: 'Base' },
    { key: 'NEXT', title: 'Next', dependsOn: ['BASE'] },
  ];
  await board.call('tickets/import', { tickets });
  const { ticket } = await ann.call('tickets/take', {});
  const commit = ann.commit('touch b');
  const madeUp = ann.call('reviews/request', { subject: 's', commit: 'abcdef0123' });
  expect((await refusalOf(madeUp)).message).toMatch('there is no commit');
  for (const given of ['HEAD', undefined]) {
    const asked = await ann.call('reviews/request', {
      subject: 's',
      commit: given,
      reviewer: 'ann',
    });
    expect(asked.review).toMatchObject({ commit, ticket: ticket.id });
  }

  person.sh('git merge -q ann');
  expect((await bob.call('tickets/take', {})).warning).toMatch('lacks the work of BASE');
  bob.sh('git merge -q main');
  expect(await bob.call('tickets/take', { ticket: 'NEXT' })).not.toHaveProperty('warning');

  await board.call('messages/send', { to: ['ann'], text: 'Thanks' });
  const said = async (...words) => (await run(words, { url: server.url, project })).stdout;
  const [inbox, list] = await Promise.all([
    said('inbox', 'list'),
    said('tickets', 'list', '--status', 'doing'),
  ]);
  expect(inbox).toMatch('Thanks');
  expect(list).toMatch(/AFTER.*\n.* BASE +Next/);
});
