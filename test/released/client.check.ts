// The first promise at work: the released client and command, against today's server.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { read, workplace, write } from '../agents/workplace.js';
import { temporaryFolder } from '../support/server.js';
import { released, today } from './builds.js';
import { OPTIONS, readAll, tell } from './story.js';

const { BoardcastClient } = await released.entry('./client');
const { OPERATIONS } = await released.load('dist/src/protocol/operations/index.js');

async function todaysServer() {
  const server = await (await today.entry('./testing')).startActor('gateway', OPTIONS);
  onTestFinished(server.stop);
  return server;
}

test('every released operation answers the released client in its released shape', async () => {
  const { url, clock } = await todaysServer();
  const operations = new Map(Object.entries(OPERATIONS));
  const uncalled = new Set(operations.keys());
  const secrets = { admin: undefined };
  const call = async (name, input) => {
    const answer = await new BoardcastClient({ url, token: secrets.admin }).call(name, input);
    expect(OPERATIONS[name].output.safeParse(answer).error, name).toBeUndefined();
    uncalled.delete(name);
    return answer;
  };
  await tell({ call, advance: clock.advance, operations, secrets });
  await readAll(call, operations);
  for (const name of ['blackboard/get', 'signals/list']) await call(name, { project: 'shop' });
  expect([...uncalled]).toEqual([]);
});

test('its live connection follows the blackboard, the tickets and the feed', async () => {
  const server = await (await today.entry('.')).startServer({ port: 0 });
  onTestFinished(server.close);
  const client = new BoardcastClient({ url: server.url, agent: 'ann' });
  const live = client.connect();
  onTestFinished(() => live.close());
  const [signals, troubles] = [[], []];
  const onError = (error) => troubles.push(error);
  const onSignals = (more) => signals.push(...more);
  const board = live.followBlackboard({ onSignals, onError, onResync: onError });
  const tickets = live.followTickets({ onError });
  await expect.poll(() => board.blackboard && tickets.synced).toBe(true);

  await live.attach({ onError }).announce({ intent: 'Tidy up', paths: ['src'] });
  const { claim } = await live.call('claims/acquire', { agent: 'bob', paths: ['src'] });
  const { ticket } = await live.call('tickets/create', { title: 'Follow me' });
  const refusal = { name: 'BoardcastError', code: 'claim_conflict', status: 409 };
  for (const caller of [client, live]) {
    await expect(caller.call('claims/acquire', { paths: ['src'] })).rejects.toMatchObject(refusal);
  }
  const waiting = live.call('claims/acquire', { paths: ['src/a.ts'], waitSeconds: 45 });
  const { review } = await live.call('reviews/request', { subject: 'Look' });
  const { handover } = await live.call('handovers/publish', { note: 'Yours' });

  // Patch by patch, it has come to the lists that a fresh read gives.
  await expect
    .poll(() => board.blackboard)
    .toMatchObject({
      peers: [{ agent: 'ann', announcements: [{ intent: 'Tidy up' }] }],
      claims: [{ id: claim.id }],
      waiting: [{ agent: 'ann', position: 1 }],
      reviews: [{ id: review.id }],
      handovers: [{ id: handover.id }],
    });
  await live.call('claims/release', { agent: 'bob' });
  const granted = (await waiting).claim;
  await expect.poll(() => board.blackboard).toMatchObject({ claims: [granted], waiting: [] });
  await expect.poll(() => tickets.tickets).toEqual([ticket]);
  await expect.poll(() => signals.map(({ kind }) => kind)).toContain('review.requested');

  const stop = new AbortController();
  const feed = live.feed({ consumer: 'old', kinds: 'ticket.*', signal: stop.signal });
  for await (const events of feed) {
    expect(events).toMatchObject([{ kind: 'ticket.created' }]);
    stop.abort();
  }
  await expect
    .poll(async () => (await client.call('consumers/list', {})).consumers)
    .toMatchObject([{ id: 'old' }]);
  expect(troubles).toEqual([]);
});

test('the released command claims, is refused, shows the board and backs it up', async () => {
  const [{ url }, cwd] = [await todaysServer(), temporaryFolder()];
  const as = (agent, ...words) =>
    released.run(words, { cwd, BOARDCAST_URL: url, BOARDCAST_AGENT: agent });
  const { claim } = JSON.parse((await as('ann', 'claims', 'acquire', 'src', '--json')).stdout);
  await expect(as('bob', 'claims', 'acquire', 'src/a.ts')).rejects.toMatchObject({ code: 3 });
  expect((await as('bob', 'status')).stdout).toContain(claim.id);
  expect((await as('bob', 'backup', join(cwd, 'board.gz'))).stdout).toMatch(/^Saved \d+ records/);
});

test("what the released init wrote stops an edit and a commit with today's command", async () => {
  const { url } = await todaysServer();
  const { root, env, start, save, boardcast, commit } = await workplace(url);
  await released.run(['init', '--client', 'claude'], { cwd: root, ...env });
  await save(root);
  const claimed = await boardcast(root, ['claims', 'acquire', 'lib'], { BOARDCAST_AGENT: 'bob' });
  expect(claimed.code).toBe(0);

  const settings = JSON.parse(read(join(root, '.claude/settings.json')));
  const file_path = join(root, 'lib/a.ts');
  const event = {
    hook_event_name: 'PreToolUse',
    cwd: root,
    tool_name: 'Edit',
    tool_input: { file_path },
  };
  const hook = ['sh', '-c', settings.hooks.PreToolUse[0].hooks[0].command];
  const edit = await start(root, hook, { input: JSON.stringify(event) }).ended;
  expect(edit.stdout + edit.stderr).toContain('held by bob');

  write(file_path, 'changed\n');
  expect(await commit(root)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('held by bob'),
  });
});
