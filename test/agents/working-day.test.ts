import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { ownServer, temporaryFolder } from '../support/server.js';
import { overHttp, overStdio } from './mcp-client.js';
import { read, workplace, write } from './workplace.js';

test('three agents in three worktrees get through a working day', { timeout: 90_000 }, async () => {
  const data = temporaryFolder();
  const server = await ownServer({ data });
  const place = await workplace(server.url);
  expect(await place.boardcast(place.root, ['init', '--client', 'claude'])).toMatchObject({
    code: 0,
  });
  await place.save(place.root);
  const { project } = JSON.parse(read(join(place.root, '.boardcast.json')));
  const board = projectAt(server, project);
  const blackboard = async () => (await board.call('blackboard/get')).blackboard;

  // Morning: Ann and Bob come in on stdio, as init wired them, and Cat over HTTP.
  const trees = { ann: '', bob: '', cat: '' };
  for (const name of Object.keys(trees)) trees[name] = await place.worktree(name);
  const brief = async (cwd, source) =>
    (await place.hook({ hook_event_name: 'SessionStart', cwd, source })).stdout;
  const [annName, bobName, catName] = await Promise.all(
    Object.values(trees).map(async (cwd) => /you are (\S+)/.exec(await brief(cwd, 'startup'))[1]),
  );
  const entry = JSON.parse(read(join(trees.ann, '.mcp.json'))).mcpServers.boardcast;
  const withAllTools = entry.args.map((word) => (word === 'core' ? 'all' : word));
  const [ann, bob, cat, catOnOld] = await Promise.all([
    overStdio(place, trees.ann, { ...entry, revision: 'old' }),
    overStdio(place, trees.bob, { ...entry, args: withAllTools, revision: 'new' }),
    overHttp(server, { project, agent: catName }, { revision: 'new' }),
    overHttp(server, { project, agent: catName }, { revision: 'old' }),
  ]);
  expect([ann, bob, cat, catOnOld].map(({ client }) => client.getProtocolEra())).toEqual([
    'legacy',
    'modern',
    'modern',
    'legacy',
  ]);

  // They take tickets.
  await cat.call('tickets_create', { title: 'Rework the store', paths: ['lib'], priority: 1 });
  await catOnOld.call('tickets_create', { title: 'Write the guide', paths: ['docs'] });
  const store = await ann.call('tickets_take');
  expect(store).toMatchObject({ you: annName, ticket: { title: 'Rework the store' } });
  expect((await bob.call('tickets_take')).ticket).toMatchObject({ assignee: bobName });
  await bob.call('peers_announce', { intent: 'Writing the guide', paths: ['docs'] });
  const present = async () => (await blackboard()).peers.map(({ agent }) => agent).sort();
  await expect.poll(present).toEqual([annName, bobName, catName]);

  // They collide: at a claim, at an edit and at a commit.
  const { error, whatToDo } = await bob.refusal('claims_acquire', { files: ['lib/a.ts'] });
  expect(error.details.holders).toMatchObject([{ agent: annName, intent: 'Rework the store' }]);
  expect(whatToDo).toContain('waitSeconds');
  const blockedEdit = await place.edit(trees.bob, join(trees.bob, 'lib/a.ts'));
  expect(blockedEdit.code).toBe(2);
  expect(blockedEdit.stderr).toContain(`held by ${annName} for "Rework the store" until`);
  write(join(trees.cat, 'lib/b.ts'), 'by cat\n');
  const blockedCommit = await place.commit(trees.cat);
  expect(blockedCommit.code).toBe(1);
  expect(blockedCommit.stderr).toContain(
    `lib/b.ts: held by ${annName} for "Rework the store" until`,
  );

  // Bob queues, and that doesn't stop Ann from editing and committing inside her own claim.
  const bobsTurn = bob.call('claims_acquire', { files: ['lib/a.ts'], waitSeconds: 45 });
  expect((await ann.call('signals_wait')).signals).toMatchObject([{ kind: 'wait.joined' }]);
  expect(await place.edit(trees.ann, 'lib/a.ts')).toEqual({ code: 0, stdout: '', stderr: '' });
  write(join(trees.ann, 'lib/a.ts'), 'by ann\n');
  expect(await place.commit(trees.ann)).toMatchObject({ code: 0, stderr: '' });
  const commit = await place.git(trees.ann, 'rev-parse', 'HEAD');
  const asked = await ann.call('reviews_request', {
    subject: 'The store',
    reviewer: catName,
    commit,
  });
  expect(asked.waitingForYou).toEqual([expect.stringContaining(`${bobName} is queued behind you`)]);

  // The server restarts under Bob's waiting call.
  await server.close();
  await ownServer({ data, port: Number(new URL(server.url).port) });
  const afterCompaction = await brief(trees.ann, 'compact');
  expect(afterCompaction).toContain(`${store.ticket.id} "Rework the store" (review)`);
  expect(afterCompaction).toContain(`${store.claim.id} "lib"`);

  // Cat reviews, Ann hands over, and Cat's commit now goes through.
  expect((await catOnOld.call('blackboard_get')).waitingForYou[0]).toContain(asked.review.id);
  const verdict = ann.call('signals_wait');
  await catOnOld.call('reviews_answer', { review: asked.review.id, verdict: 'approve', commit });
  expect((await verdict).signals).toMatchObject([{ summary: 'approve: The store' }]);
  const ticket = store.ticket.id;
  const { handover } = await ann.call('handovers_publish', {
    note: 'b.ts is left',
    to: catName,
    ticket,
  });
  expect((await cat.call('signals_wait')).signals).toMatchObject([{ kind: 'handover.published' }]);
  await cat.call('handovers_take', { handover: handover.id });
  expect((await place.edit(trees.ann, 'lib/b.ts')).code).toBe(2);
  expect((await place.commit(trees.cat)).code).toBe(0);
  const early = await cat.refusal('tickets_update', { ticket, status: 'done' });
  expect(early.error.code).toBe('not_landed');
  // A person merges it, and a bridge sees that.
  await place.git(place.root, 'merge', '--quiet', 'ann');
  expect((await bobsTurn).claim).toMatchObject({ agent: bobName, files: ['lib/a.ts'] });

  // Evening: Bob's announcement came back with the server, and stays as his last word.
  const peersOf = async (name) => (await blackboard()).peers.filter(({ agent }) => agent === name);
  const announcements = [{ intent: 'Writing the guide' }];
  await expect
    .poll(() => peersOf(bobName))
    .toMatchObject([{ presence: 'attached', announcements }]);
  await bob.client.close();
  await expect.poll(() => peersOf(bobName)).toMatchObject([{ presence: 'departed' }]);
  await place.hook({ hook_event_name: 'SessionEnd', cwd: trees.ann, reason: 'logout' });
  await ann.client.close();
  await expect.poll(() => peersOf(annName)).toEqual([]);
});
