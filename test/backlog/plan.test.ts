import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { planImport } from '../../src/backlog/plan.js';
import { readBacklog } from '../../src/backlog/read.js';
import { BoardcastClient } from '../../src/client/index.js';
import { run } from '../cli/run.js';
import { newProject, sharedServer } from '../support/server.js';
import { read } from './read.js';

const server = sharedServer();

/** Each ticket depends on the next, so no prefix of the file can be imported alone. */
function chain(count, body = '') {
  const rows = Array.from({ length: count }, (_, index) => ({
    key: `k${index}`,
    title: 'T',
    body,
    dependsOn: index + 1 < count ? [`k${index + 1}`] : [],
  }));
  return JSON.stringify(rows);
}

test('a dependency outside an export is kept if the board has it, and otherwise is a hold', () => {
  const backlog = readBacklog('Key,Title,Blocked by\na,A,"b, c"');
  const plan = planImport(backlog, [{ id: 't1', key: 'b', dependsOn: [] }]);
  expect(plan.batches[0][0].ticket).toMatchObject({
    dependsOn: ['b'],
    hold: 'It waits for c, which neither the file nor the board has',
  });
  expect(plan.warnings).toEqual([expect.stringMatching(/: c\.$/)]);
  expect(() => planImport(readBacklog('{"title":"a","dependsOn":["c"]}'), [])).toThrow(
    'row 1 (line 1): dependsOn: no ticket has the key or id c',
  );
});

test('another backlog with the same ids is refused, or kept apart', () => {
  const board = ['Sweep', 'Paint'].map((title, at) => ({
    id: `t${at}`,
    key: `${at + 1}`,
    title,
    dependsOn: [],
  }));
  const other = 'ID,Title,Depends on\n1,Bake,\n2,Sell,1';
  expect(() => read(other, {}, board)).toThrow(/ticket 1 is "Sweep".*--prefix.*--retitle/);
  expect(() => read('- [ ] 1. Bake', {}, board)).toThrow('--prefix');
  expect(read(other, { prefix: 'b-' }, board).tickets[1]).toMatchObject({
    key: 'b-2',
    dependsOn: ['b-1'],
  });
  expect(read(other, { retitle: true }, board).tickets[0].key).toBe('1');
  for (const edited of ['ID,Title\n1,Sweep\n2,Varnish', 'ID,Title\n1,Sweep the floor']) {
    expect(read(edited, {}, board).tickets[0].key).toBe('1');
  }
});

test("a ticket follows its tracker's status and hold, unless somebody has it", async () => {
  const client = new BoardcastClient({ url: server.url, project: newProject(), agent: 'ann' });
  const load = async (...statuses) => {
    const rows = statuses.map((status, at) => `K-${at},T,${status}`);
    const { tickets } = read(['Key,Title,Status', ...rows].join('\n'));
    await client.call('tickets/import', { tickets });
    const listed = await client.call('tickets/list', {});
    return listed.tickets.map(({ status, hold }) => (hold ? 'hold' : status)).join();
  };
  expect(await load('Closed', 'Closed', 'Blocked', 'Open')).toBe('done,done,hold,todo');
  await client.call('tickets/update', { ticket: 'K-1', status: 'todo' });
  await client.call('tickets/take', { ticket: 'K-1' });
  await client.call('tickets/update', { ticket: 'K-3', status: 'done' });
  expect(await load('Reopened', 'Reopened', 'Open', 'Open')).toBe('todo,doing,todo,done');
});

test('the command takes an encoding, columns and a prefix', async () => {
  const input = iconv.encode('Kas,Būsena\nTaisyti klaidą,Baigta\n', 'cp1257');
  const flags =
    '--encoding windows-1257 --column Kas=title --column Būsena=status --status Baigta=done --prefix lt-';
  const words = ['tickets', 'import', '-', '--dry-run', '--json', ...flags.split(' ')];
  const { stdout } = await run(words, { url: server.url, project: newProject(), input });
  expect(JSON.parse(stdout).tickets).toMatchObject([{ key: 'lt-Taisyti klaidą', status: 'done' }]);
});

test('a cycle through the board is found before anything is sent', () => {
  const board = [
    { id: 't1', key: 'a', dependsOn: [] },
    { id: 't2', dependsOn: ['t1'] },
  ];
  expect(() => planImport(readBacklog('{"title":"a","dependsOn":["t2"]}'), board)).toThrow(
    'row 1 (line 1): dependsOn: would close the cycle a → t2 → a',
  );
});

test('a backlog of several transactions is checked whole, and a repeat finishes it', async () => {
  const where = { url: server.url, project: newProject() };
  const client = new BoardcastClient({ ...where, agent: 'ann' });
  const importing = (input, ...flags) =>
    run(['tickets', 'import', '-', ...flags], { ...where, input });
  const file = chain(100, 'text '.repeat(2_000));
  const [first] = planImport(readBacklog(file), []).batches;
  await client.call('tickets/import', { tickets: first.map(({ ticket }) => ticket) });

  const [bad, dry] = await Promise.all([
    importing(`${file}\n{"title":"Bad","paths":["/etc"]}`),
    importing(file, '--dry-run', '--json'),
  ]);
  expect(bad.stderr).toMatch(/row 101 \(line 2\): paths.*Nothing was imported/);
  expect(JSON.parse(dry.stdout)).toMatchObject({
    created: 100 - first.length,
    updated: first.length,
  });

  const { stdout, stderr } = await importing(file);
  expect(stderr).toContain('Read 100 tickets as Boardcast JSON.');
  expect(stdout).toBe(`Created ${100 - first.length} tickets, updated ${first.length}.\n`);
  expect((await client.call('tickets/list', { ready: true })).tickets).toMatchObject([
    { key: 'k99' },
  ]);
});

test('importing again rewinds no status and erases no field', async () => {
  const where = { url: server.url, project: newProject() };
  const client = new BoardcastClient({ ...where, agent: 'ann' });
  const row = { key: 'k', title: 'T', status: 'doing', paths: ['src '], fields: { a: 1 } };
  await client.call('tickets/import', { tickets: [row] });
  const done = { status: 'done', fields: { a: 1, b: 2 } };
  const { ticket } = await client.call('tickets/update', { ticket: 'k', ...done });
  expect(ticket.paths).toEqual(['src']);
  const { stdout } = await run(['tickets', 'import', '-'], {
    ...where,
    input: JSON.stringify(row),
  });
  expect(stdout).toBe('Created 0 tickets, updated 1.\n');
  expect((await client.call('tickets/list', {})).tickets).toMatchObject([done]);
});
