import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Display } from '../../src/cli/crew-display.js';
import { secure } from '../../src/crew/access.js';
import { isRunning } from '../../src/hook/processes.js';
import { ownerToken } from '../../src/hook/stores.js';
import { read } from '../agents/workplace.js';
import { sharedServer } from '../support/server.js';
import { newUser } from './user.js';

const server = sharedServer();

test('a new user’s crew closes the board, outlives Ctrl-C and kill -9, and reports', async () => {
  const tasks = '- [ ] T1 Write it\n- [ ] T2 Use it (depends on T1)\n';
  const { home, root, url, run, crew, board, git } = await newUser(tasks, ['--check', 'true']);
  const pids = () => (existsSync(`${home}/pids`) ? read(`${home}/pids`).trim().split('\n') : []);
  // Its child leaves the process group, so only the next crew can end it.
  const hanging = `echo half >>T1; node -e 'c = child_process.spawn("sleep", ["100"], {detached: true, stdio: "ignore"}); console.log(c.pid)' >>~/pids`;
  const tickets = async () => (await board.call('tickets/list', {})).tickets;

  expect(await run('crew', '--client', 'claude', '--dry-run', '--', '--model', 'x y')).toMatch(
    /^Agent: claude -p .* --model 'x y'\n[^]*\n1 +T1 +Write it\n2 +T2/,
  );
  expect((await fetch(`${url}/session`)).status).toBe(200);

  const first = crew(['--command', hanging]);
  await expect.poll(() => pids()[0]).toMatch(/\d/);
  first.child.kill('SIGINT');
  const { code, stdout, stderr } = await first.ended;
  expect([code, isRunning(Number(pids()[0]))]).toEqual([3, false]);
  expect(stderr).toContain("Made the owner's token");
  expect(stdout).toContain('Left: 2 to do.');
  expect(statSync(join(home, '.boardcast/owner.token')).mode & 0o777).toBe(0o600);
  expect((await fetch(`${url}/session`)).status).toBe(401);

  const signIn = async () => {
    const body = JSON.stringify({ token: /#signin=(\S+)/.exec(stdout)[1] });
    const headers = { 'content-type': 'application/json' };
    return (await fetch(`${url}/session`, { method: 'POST', headers, body })).status;
  };
  expect([await signIn(), await signIn()]).toEqual([200, 401]);

  const second = crew(['--command', hanging]);
  await expect.poll(pids).toHaveLength(2);
  second.child.kill('SIGKILL');
  await second.ended;
  expect((await tickets())[0].status).toBe('doing');
  await run('stop');
  expect(ownerToken(url, undefined, join(home, '.boardcast'))).toBeUndefined();

  const last = await run('crew', '--attempts', '1', '--command', 'echo whole >>$BOARDCAST_TICKET');
  expect(isRunning(Number(pids()[1]))).toBe(false);
  expect(await git(root, 'show', 'main:T1', 'main:T2')).toBe('half\nhalf\nwhole\nwhole');
  expect(last).toMatch(
    /Landed \(2\)\n.*\n.* T1 +agent@crew-\w+-1 +Write it\n[^]*No ticket is left/,
  );
  expect(last).not.toContain('\x1b');
  expect(JSON.parse(await run('report', '--json'))).toMatchObject({
    landed: [{ title: 'Use it' }, { title: 'Write it' }],
    stuck: [],
  });
});

test('a server without tokens that is not this user’s is refused', async () => {
  const access = { url: server.url, project: 'shop', token: undefined };
  await expect(secure(access, undefined)).rejects.toThrow('has no tokens');
});

test('a terminal has a live line for each agent and the queue, under the lines that stay', () => {
  let written = '';
  const display = new Display({ isTTY: true, columns: 50, write: (text) => (written += text) });
  const job = { label: 'T1', phase: 'working', sinceMs: Date.now(), doing: '\x1b[2J'.repeat(30) };
  const crew = { jobs: [job], queue: [{ state: 'checking' }], tickets: new Map() };
  display.follow({ ...crew, health: {}, runner: { dollars: 1.5 } });
  display.say('One');
  expect(written).toMatch(
    /One\n[^]*\nT1 +working +\ds .{20,30}…\nQueue: 1 being checked.*\n.*\$1\.50/,
  );
  expect(written).not.toContain('\x1b[2J');
  display.close();
  expect(written.endsWith('\x1b[5A\r\x1b[J')).toBe(true);
});
