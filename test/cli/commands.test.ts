import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BoardcastClient } from '../../src/client/index.js';
import { startRelay } from '../client/relay.js';
import { newProject, sharedServer, temporaryFolder } from '../support/server.js';
import { jsonLines, run, startCommand } from './run.js';

const server = sharedServer();
const HOSTILE = 'wipe\u001b[2J\u009b2J\u202e\nforged';
const RAW = /[^\P{Cc}\n]|\u202e|^forged/mu;

function setUp() {
  const where = { url: server.url, project: newProject() };
  return { where, bob: new BoardcastClient({ ...where, agent: 'bob' }) };
}

test('a claim is made from a subfolder, and a rival is told who holds what', async () => {
  const { where, bob } = setUp();
  const root = temporaryFolder();
  for (const name of ['.git', 'lib']) mkdirSync(join(root, name));
  const inLib = { ...where, cwd: join(root, 'lib') };
  await bob.call('claims/acquire', { paths: ['lib/db.ts'], intent: HOSTILE });

  const [granted, refused, checked] = await Promise.all([
    run(['claims', 'acquire', '--paths', 'api.ts', '--json'], inLib),
    run(['claims', 'acquire', '.'], inLib),
    run(['claims', 'check', join(root, 'lib/db.ts'), '--json'], inLib),
  ]);
  expect(granted.code).toBe(0);
  expect(JSON.parse(granted.stdout).claim).toMatchObject({ agent: 'ann', paths: ['lib/api.ts'] });
  expect(refused).toMatchObject({ code: 3, stdout: '' });
  expect(refused.stderr).toMatch(/bob +lib\/db\.ts +in 10m +wipe/);
  expect(checked.code).toBe(3);
  expect(JSON.parse(checked.stdout).blocked[0].claim.intent).toBe(HOSTILE);

  const status = await run(['status'], where);
  expect(status.stdout).toMatch(/Claims \(2\)\n +ID +AGENT +HOLDS +ENDS +INTENT\n/);
  expect(refused.stderr + checked.stdout + status.stdout).not.toMatch(RAW);
});

test('a mistake, or a server that is down, gets a plain word and its exit code', async () => {
  const relay = await startRelay(server.url);
  relay.cut();
  const [down, invalid, unknown] = await Promise.all([
    run(['watch'], relay),
    run(['claims', 'acquire', 'a', '--ttl-seconds', 'soon', '--json'], relay),
    run(['stauts'], relay),
  ]);
  expect(down.code).toBe(6);
  expect(down.stderr).toMatch(/^boardcast: cannot reach the server at .*\nStart one .*\n$/);
  expect(invalid.code).toBe(2);
  expect(JSON.parse(invalid.stdout).error.details).toEqual({ field: 'ttlSeconds' });
  expect(unknown).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean status'),
  });
});

test('watch finds a new project, shows its news once, and says when it reconnects', async () => {
  const { where, bob } = setUp();
  const relay = await startRelay(server.url);
  const { child, said, ended } = startCommand(['watch'], relay);
  await expect.poll(() => said.stderr).toContain('Watching every project');

  await bob.call('peers/announce', { intent: HOSTILE });
  await expect.poll(() => said.stdout).toContain(`[${where.project}] peer.announced`);
  relay.cut();
  await bob.call('claims/acquire', { paths: ['lib'] });
  relay.mend();
  await bob.call('reviews/request', { subject: 'the parser' });
  await expect.poll(() => said.stdout).toContain('the parser');

  child.kill('SIGINT');
  const { code, stdout, stderr } = await ended;
  expect(code).toBe(0);
  expect(stdout.match(/(?<=\] )\w+\.\w+/g)).toEqual([
    'peer.announced',
    'claim.granted',
    'review.requested',
  ]);
  expect(stdout).not.toMatch(RAW);
  expect(stderr).toMatch(/reconnecting…\nReconnected\.\n/);
});

test('events commits what it printed, and ends quietly when its reader leaves', async () => {
  const { where, bob } = setUp();
  const append = (kind: string) => bob.call('events/append', { events: [{ kind }] });
  await append('app.one');
  const first = await run(['events', '--consumer', 'ci', '--commit'], where);
  expect(jsonLines(first.stdout)).toMatchObject([{ offset: 1, kind: 'app.one' }]);

  await append('app.two');
  const { child, said, ended } = startCommand(
    ['events', '-f', '--consumer', 'ci', '--commit'],
    where,
  );
  const uncommitted = async () => (await bob.call('events/list', { consumer: 'ci' })).events;
  await expect.poll(uncommitted).toEqual([]);
  await expect.poll(() => jsonLines(said.stdout)).toMatchObject([{ kind: 'app.two' }]);

  child.stdout.destroy();
  await append('app.unread');
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
  expect(await uncommitted()).toMatchObject([{ kind: 'app.unread' }]);
});

test('events commits nothing into a pipe, and only what its command has handled', async () => {
  const { where, bob } = setUp();
  for (const kinds of [['app.a', 'app.b'], ['app.bad'], ['app.c']]) {
    await bob.call('events/append', { events: kinds.map((kind) => ({ kind })) });
  }
  const kindsOf = (events) => events.map(({ kind }) => kind.slice(4)).join();
  const left = async (consumer) => kindsOf((await bob.call('events/list', { consumer })).events);

  const handle = async (consumer, ...flags) => {
    const words = ['events', '--consumer', consumer, ...flags];
    const handled = await run([...words, '--exec', 'grep -v app.bad'], where);
    expect([handled.code, kindsOf(jsonLines(handled.stdout))]).toEqual([1, 'a,b']);
    expect(await left(consumer)).toBe('bad,c');

    const { child, said, ended } = startCommand(words, where);
    await expect.poll(() => kindsOf(jsonLines(said.stdout))).toBe('bad,c');
    if (flags.length > 0) child.kill();
    expect((await ended).stderr).toContain('nothing is committed');
    expect(await left(consumer)).toBe('bad,c');
  };
  await Promise.all([handle('once'), handle('following', '--follow')]);
});

test('importing again keeps work in progress, and a bad row stops everything', async () => {
  const { where, bob } = setUp();
  const importing = (input: string) => run(['tickets', 'import', '-'], { ...where, input });
  const file = '{"number":7,"title":"Issue","state":"OPEN"}\n\n{"title":"Own","status":"todo"}\n';
  expect((await importing(file)).stdout).toBe('Created 2 tickets, updated 0.\n');
  await bob.call('tickets/take', {});
  await bob.call('tickets/take', {});

  const [again, bad] = await Promise.all([
    importing(file),
    importing('{"title":"Fine"}\n\n{"title":"Bad","paths":["/etc"]}'),
  ]);
  expect(again.stdout).toMatch(/^Created 0 tickets/);
  expect(bad.code).toBe(2);
  expect(bad.stderr).toMatch(
    /standard input: row 2 \(line 3\): paths\[0\]: .*Nothing was imported/,
  );
  expect((await bob.call('tickets/list', {})).tickets).toMatchObject([
    { title: 'Issue', status: 'doing', assignee: 'bob' },
    { title: 'Own', status: 'doing', assignee: 'bob' },
  ]);
});

test('a hold is shown with its reason in the list and in status', async () => {
  const { where: at, bob } = setUp();
  await bob.call('tickets/create', { title: 'Pay', hold: 'Legal must agree' });
  const [list, status] = await Promise.all([run(['tickets', 'list'], at), run(['status'], at)]);
  expect(list.stdout).toMatch(/ON HOLD.*\n.*Legal must agree/);
  expect(status.stdout).toMatch(/On hold \(1\)\n.*\n.*Pay +Legal must agree/);
});
