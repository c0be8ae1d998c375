import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { isRunning } from '../../src/hook/processes.js';
import { claude } from '../../src/install/clients/claude.js';
import { read, write } from '../agents/workplace.js';
import { sharedServer } from '../support/server.js';
import { sh, yard } from './crew.js';

const server = sharedServer();

test('agents that start at once each have a worktree, ports, the ignored files and the setup', async () => {
  const it = yard(server, { copy: ['.env'], setup: 'echo $PORT >packages' });
  sh(it.main, 'printf ".env\\npackages\\n" >.gitignore; git add .; git commit -qm I; echo s >.env');
  const keys = ['a/b', 'a b', '../-f $(x)'];
  await it.add(...keys);
  await it.work(
    `echo "$(cat .env) $(cat packages) $BOARDCAST_PORTS" >>$OUT/seen
     until [ $(wc -l <$OUT/seen) -ge 3 ]; do sleep 0.25; done; echo "$T" >$PORT.txt`,
    { agents: 3 },
  );

  const ports = [20000, 20020, 20040];
  expect(it.noted('seen').sort()).toEqual(ports.map((port) => `s ${port} ${port}-${port + 19}`));
  expect(ports.map((port) => it.onMain(`${port}.txt`)).sort()).toEqual(keys.toSorted());
  expect(await it.statuses()).toEqual(keys.map(() => 'done'));
  expect(it.branches()).toEqual(['main']);
  expect((await it.tickets()).map(it.folderOf).filter(existsSync)).toEqual([]);
  expect((await it.board.call('claims/list', {})).claims).toEqual([]);
});

test('a ticket starts when it is made or its paths are free, on top of what landed', async () => {
  const it = yard(server);
  const { stop } = await it.start('ls >$OUT/saw.$T; echo $T >>a.txt; touch $T', { stay: true });
  await it.add({ key: 'A', paths: ['a.txt'], body: 'In full.' }, { key: 'B', paths: ['*.txt'] });
  await expect.poll(it.statuses).toEqual(['done', 'done']);
  await stop();
  expect(it.started()).toEqual(['A', 'B']);
  expect(it.noted('saw.B')).toContain('A');
  expect(it.prompt('A', 1)).toMatch(/# A: Do A\n\nIn full\.\n\nIts paths: a\.txt\n/);
});

test('work that has not landed is kept, and never lands, when its ticket is removed or closed', async () => {
  const it = yard(server);
  await it.add('gone', 'closed');
  const folders = (await it.tickets()).map(it.folderOf);
  const before = it.tip();
  const { ended, said } = await it.start('echo work >new; echo $$ >$OUT/pid.$T; await go');
  await Promise.all([it.until('pid.gone'), it.until('pid.closed')]);
  await it.board.call('tickets/remove', { ticket: 'gone', force: true });
  await it.board.call('tickets/update', { ticket: 'closed', status: 'done', force: true });
  await expect.poll(() => isRunning(Number(it.noted('pid.gone')))).toBe(false);
  it.allow('go');
  await ended;
  await it.work('true');

  expect(folders.map((folder) => read(join(folder, 'new')))).toEqual(['work\n', 'work\n']);
  expect(said.filter((line) => line.includes('is kept'))).toHaveLength(2);
  expect(it.tip()).toBe(before);
});

test("after a crash the agent has its files and today's main, and no child is left", async () => {
  const it = yard(server);
  await it.add('A');
  const { ended } = await it.start(`if [ $RUN = 1 ]; then
      echo 1 >first; git add first; git -c user.name=a -c user.email=a@b commit -qm A; echo 2 >second
      sleep 100 & echo $! >$OUT/children
      node -e 'console.log(child_process.spawn("sleep", ["100"], {detached: true, stdio: "ignore"}).pid); process.exit()' >>$OUT/children
      touch $OUT/dying $(git rev-parse --git-path index.lock); await go; echo Oops; exit 9
    fi; cat first second newer >third`);
  await it.until('dying');
  it.person.commit('echo 3 >newer');
  it.allow('go');
  await ended;

  expect(it.onMain('third')).toBe('1\n2\n3');
  expect(it.prompt('A', 2)).toContain('> the agent exited with 9: Oops');
  expect(it.noted('children').map(Number).map(isRunning)).toEqual([false, false]);
  expect((await it.ticket('A')).attempts).toMatchObject([{ work: { uncommitted: ['second'] } }]);
});

test('a command that is at a limit pauses the crew, and its ticket is not charged', async () => {
  const it = yard(server);
  await it.add('A');
  const script = '[ $RUN = 3 ] || { echo Usage limit reached; exit 1; }; touch A';
  const { said } = await it.work(script, { attempts: 1 });
  expect(said.filter((line) => line.startsWith('Paused for'))).toHaveLength(2);
  const { status, attempts } = await it.ticket('A');
  expect([status, attempts]).toEqual(['done', undefined]);
});

test('so does one that fails every ticket, and says nothing', async () => {
  const it = yard(server);
  await it.add('A', 'B', 'C');
  const { said } = await it.start('exit 1', { agents: 3, attempts: 1, backoffMs: 30_000 });
  await expect.poll(() => said.join('\n')).toContain('Paused for');
  await expect.poll(it.statuses).toEqual(['todo', 'todo', 'todo']);
  expect((await it.tickets()).filter(({ hold, failures }) => hold ?? failures)).toEqual([]);
});

test('a ticket whose own failure looks like the client’s does not stop the others', async () => {
  const it = yard(server);
  await it.add('A', 'B');
  await it.work('[ $T = B ] || no-such-program; [ $T = B ] && touch B', { agents: 1, attempts: 1 });
  const [first, second] = await it.tickets();
  expect([first.hold, second.status]).toEqual([expect.stringMatching(/^1 attempt failed/), 'done']);
});

test('a hung or endless agent is ended, and a silent one that computes or writes is not', async () => {
  const it = yard(server);
  await it.add('hung', 'endless', 'computes', 'writes');
  const script = `touch $T; case $T in
    hung) sleep 100;;
    endless) while :; do echo busy; sleep 0.3; done;;
    computes) (while [ ! -e $OUT/go ]; do :; done);;
    writes) until [ -e $OUT/go ]; do echo >>$T; sleep 0.3; done;;
  esac; exit 7`;
  const program = { stallMs: 1_000, timeoutMs: 8_000 };
  const { ended } = await it.start(script, { agents: 4, attempts: 1, program });
  await expect.poll(async () => (await it.ticket('hung')).hold).toMatch('stalled');
  it.allow('go');
  await ended;
  const [, endless, ...healthy] = await it.tickets();
  expect(endless.hold).toMatch('did not end within 8s');
  for (const { hold } of healthy) expect(hold).not.toMatch('stalled');
});

test('agents that wait for an answer hold no place, and go on when it comes', async () => {
  const it = yard(server);
  await it.add('waits', 'ends', 'other');
  const script = `touch $T; case $T.$RUN in
    waits.1) call messages/send '"text":"Red?","waitSeconds":45' >$T;;
    ends.1) call messages/send '"text":"Blue?","ask":true';;
  esac`;
  const { ended } = await it.start(script, { agents: 1 });
  await expect.poll(it.statuses).toEqual(['doing', 'todo', 'done']);
  expect((await it.ticket('ends')).hold).toMatch(/^waits for an answer to .*: Blue\?$/);

  const { questions } = (await it.board.call('blackboard/get', {})).blackboard;
  for (const { id, text } of questions.toReversed()) {
    await it.board.call('messages/send', { replyTo: id, text: `Yes, ${text}` });
  }
  await ended;
  expect(it.onMain('waits')).toContain('Yes, Red?');
  expect(it.prompt('ends', 2)).toContain('person answered: Yes, Blue?');
  expect(await it.statuses()).toEqual(['done', 'done', 'done']);
});

test.runIf(process.env.SOAK)(
  'only a few agents wait while they run, and only the tickets of a label are taken',
  async () => {
    const it = yard(server);
    await it.add(
      'other',
      ...[1, 2, 3, 4, 5].map((n) => ({ key: `Q${n}`, fields: { labels: ['q'] } })),
    );
    await it.start(`call messages/send '"text":"Why?","waitSeconds":45'`, {
      agents: 1,
      label: 'q',
    });
    await expect.poll(async () => (await it.ticket('Q5')).hold).toMatch('waits for an answer');
    expect(await it.statuses()).toEqual(['todo', 'doing', 'doing', 'doing', 'doing', 'todo']);
  },
);

/** Stands in for Claude Code, and reports that each run costs a dollar. */
function fakeClient(it, script) {
  const result = '{"type":"result","result":"Said.","total_cost_usd":1}';
  const program = `#!/bin/sh\necho "$*" >>$OUT/words; T=$BOARDCAST_TICKET\n${script}\necho '${result}'`;
  write(join(it.home, 'bin/claude'), program, 0o755);
  vi.stubEnv('PATH', `${it.home}/bin:${process.env.PATH}`);
  return { client: claude, command: undefined };
}

test('a client is tried before any ticket, and again before one is blamed', async () => {
  const it = yard(server);
  await it.add('A');
  const program = fakeClient(
    it,
    `[ -e $OUT/login ] || { echo Who are you; exit 1; }
     [ -z "$T" ] || [ -e $OUT/once ] || { mv $OUT/login $OUT/once; exit 1; }; touch new`,
  );
  await expect(it.work('', { program })).rejects.toThrow(/claude exited with 1: Who are you/);
  expect(await it.ticket('A')).toMatchObject({ status: 'todo', version: 1 });

  it.allow('login');
  const { said, ended } = await it.start('', { program, attempts: 1 });
  await expect
    .poll(() => said.filter((line) => /^Paused.*Who/.test(line)).length)
    .toBeGreaterThan(1);
  it.allow('login');
  await ended;
  expect(await it.statuses()).toEqual(['done']);
});

test('a client is lent its wiring out of sight, and stopped at the budget', async () => {
  const it = yard(server);
  it.person.commit(`mkdir .claude; echo '{"model":"x"}' >.claude/settings.json`);
  await it.add('A', 'B');
  const program = fakeClient(
    it,
    `grep -l boardcast .mcp.json .claude/settings.json >$OUT/wired; touch new; git add -A
     git -c user.name=a -c user.email=a@b commit -qm Mine`,
  );
  const { crew } = await it.work('', { agents: 1, program: { ...program, budget: 1.5 } });

  expect(it.noted('wired')).toHaveLength(2);
  expect(sh(it.main, 'git show --format= --name-only main')).toBe('new');
  expect([crew.runner.dollars, ...(await it.statuses())]).toEqual([2, 'done', 'todo']);
  expect(it.noted('words')[1]).toMatch('acceptEdits --max-budget-usd 0.5000');
});
