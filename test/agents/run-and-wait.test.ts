import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run, startCommand } from '../cli/run.js';
import { startRelay } from '../client/relay.js';
import { projectAt } from '../support/http.js';
import { sharedServer, temporaryFolder } from '../support/server.js';

const server = sharedServer();
const LOCKED = ['run', '--lock', 'merge:main'];
const FOR_EVER = ['--', 'sh', '-c', 'sleep 600 & echo started; wait'];

function setUp() {
  const board = projectAt(server);
  const blackboard = async () => (await board.call('blackboard/get')).blackboard;
  return { board, blackboard, options: { url: server.url, project: board.project } };
}

test("run waits its turn, exits with the command's code, and releases", async () => {
  const { board, blackboard, options } = setUp();
  const { claim } = await board.call('claims/acquire', { agent: 'bob', locks: ['merge:main'] });
  const impatient = await run([...LOCKED, '--timeout', '100ms', '--', 'echo', 'ran'], options);
  expect(impatient).toMatchObject({ code: 3, stdout: '' });
  await expect.poll(blackboard).toMatchObject({ waiting: [] });

  const script = 'echo "$BOARDCAST_FENCE"; echo "$1"; exit 7';
  const words = ['--timeout', '30d', '--', 'sh', '-c', script, 'sh', '--a $b'];
  const patient = startCommand([...LOCKED, ...words], options);
  await expect.poll(blackboard).toMatchObject({ waiting: [{ agent: 'ann' }] });
  expect(patient.said.stdout).toBe('');
  await board.call('claims/release', { agent: 'bob' });
  const { code, stdout } = await patient.ended;
  const [fence, argument] = stdout.split('\n');
  expect([code, Number(fence) > claim.fence, argument]).toEqual([7, true, '--a $b']);

  expect((await run([...LOCKED, '--', 'no-such-program'], options)).code).toBe(127);
  expect((await blackboard()).claims).toEqual([]);
});

test('run passes a signal on, and releases when all that the command started has ended', async () => {
  const { board, options } = setUp();
  // An orphan, which takes its time over the signal.
  const slow = `trap 'sleep 0.3; echo > ended; exit' TERM; echo started; while :; do sleep 0.1; done`;
  const cwd = temporaryFolder();
  const script = ['sh', '-c', 'cd "$1"; (sh -c "$0" &); sleep 60', slow, cwd];
  const { child, said, ended } = startCommand([...LOCKED, '--', ...script], options);
  await expect.poll(() => said.stdout).toBe('started\n');
  child.kill('SIGTERM');
  await board.call('claims/acquire', { agent: 'bob', locks: ['merge:main'], waitSeconds: 45 });
  expect(readdirSync(cwd)).toEqual(['ended']);
  expect((await ended).code).toBe(143);
});

test('run renews, and stops its command when the lock is taken away', async () => {
  const { board, options } = setUp();
  const { ended } = startCommand([...LOCKED, '--ttl', '3s', ...FOR_EVER], options);
  const renewals = async () => (await board.call('events/list', { kinds: 'claim.renewed' })).events;
  await expect.poll(renewals).not.toEqual([]);
  await board.call('claims/release', {
    agent: 'bob',
    claim: (await renewals())[0].subject,
    force: true,
  });
  expect(await ended).toMatchObject({ code: 3, stderr: expect.stringContaining('lock is lost') });
});

test('run that is cut off has ended even a stubborn command when the next one gets the lock', async () => {
  const { board, options } = setUp();
  const relay = await startRelay(server.url);
  const script = ['sh', '-c', 'trap "" TERM; echo $$; exec sleep 60'];
  const words = [...LOCKED, '--ttl', '3s', '--', ...script];
  const { said, ended } = startCommand(words, { ...options, url: relay.url });
  await expect.poll(() => said.stdout).toContain('\n');
  relay.cut();
  await board.call('claims/acquire', { agent: 'bob', locks: ['merge:main'], waitSeconds: 45 });
  expect(() => process.kill(Number(said.stdout), 0)).toThrow('ESRCH');
  expect(await ended).toMatchObject({ code: 3, stderr: expect.stringContaining('did not renew') });
});

test('run fails if the lock went between two renewals', async () => {
  const script = `"$0" dist/boardcast.cjs claims release --claim $BOARDCAST_CLAIM --force --agent bob`;
  const words = [...LOCKED, '--', 'sh', '-c', script, process.execPath];
  expect(await run(words, setUp().options)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('lost while the command ran'),
  });
});

test('wait ends at the first new signal that matches, or at its timeout', async () => {
  const { board, options } = setUp();
  const say = (agent, kind, summary, to) =>
    board.call('events/append', { agent, events: [{ kind, summary, to }] });
  await say('ci', 'app.built', 'Green before', 'ann');
  const filters = ['--kinds', 'app.b*', '--from', 'ci', '--match', 'green', '--for', '--json'];
  // Longer than one of Node's timers can be.
  const { said, ended } = startCommand(['wait', ...filters, '--timeout', '30d'], options);
  await expect.poll(() => said.stderr).toContain('waiting');
  await say('bob', 'app.built', 'Green', 'ann');
  await say('ci', 'app.tested', 'Green', 'ann');
  await say('ci', 'app.built', 'Red', 'ann');
  await say('ci', 'app.built', 'Green', 'cat');
  await say('ci', 'app.built', 'Green at last', 'ann');
  expect(JSON.parse((await ended).stdout).summary).toBe('Green at last');
  expect((await run(['wait', '--timeout', '50ms'], options)).code).toBe(4);
});
