import { expect, test } from 'vitest';
import { planImport } from '../../src/backlog/plan.js';
import { readBacklog } from '../../src/backlog/read.js';
import { BoardcastClient } from '../../src/client/index.js';
import { run } from '../cli/run.js';
import { newProject, sharedServer } from '../support/server.js';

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

test('a dependency outside an export is kept if the board has it, and otherwise reported', () => {
  const backlog = readBacklog('Key,Title,Blocked by\na,A,"b, c"');
  const plan = planImport(backlog, [{ id: 't1', key: 'b', dependsOn: [] }]);
  expect(plan.batches[0][0].ticket.dependsOn).toEqual(['b']);
  expect(plan.warnings).toEqual([expect.stringMatching(/: c\.$/)]);
  expect(() => planImport(readBacklog('{"title":"a","dependsOn":["c"]}'), [])).toThrow(
    'row 1 (line 1): dependsOn: no ticket has the key or id c',
  );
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
