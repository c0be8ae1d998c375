import { expect, test } from 'vitest';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const acquire = async (journal, agent, input) =>
  (await journal.call('claims/acquire', { agent, ...input })).claim;
const held = async (journal) => (await journal.call('claims/list')).claims;

test('a rival is told who holds the path, why and until when', async () => {
  const journal = await ownActor('journal', { nowMs: 0 });
  const claim = await acquire(journal, 'a', { paths: ['lib/**'], intent: 'migrate' });
  expect(claim).toMatchObject({ mode: 'exclusive', files: [], locks: [], expiresAtMs: 600_000 });
  expect(await refusalOf(acquire(journal, 'b', { paths: ['lib/db.ts'] }))).toMatchObject({
    code: 'claim_conflict',
    message: 'a holds lib/** for "migrate" until 1970-01-01T00:10:00.000Z',
    details: { holders: [claim] },
  });
});

test.each([
  [{ paths: ['docs/API.md'] }, { paths: ['docs/AP?.md'] }, 'refused'],
  [{ paths: ['src/*.ts'] }, { paths: ['src/a*'] }, 'refused'],
  [{ paths: ['**/*.test.ts'] }, { paths: ['README.md', '**/*.css'] }, 'granted'],
  [{ paths: ['**/*.test.ts'] }, { paths: ['src'] }, 'refused'],
  [{ files: ['a*.ts'] }, { files: ['ab.ts'] }, 'granted'],
  [{ paths: ['x'], mode: 'shared' }, { paths: ['x'], mode: 'shared' }, 'granted'],
  [{ paths: ['x'], mode: 'shared' }, { paths: ['X'] }, 'refused'],
  [{ locks: ['merge:main'] }, { locks: ['merge:main'] }, 'refused'],
  [{ locks: ['x'] }, { paths: ['x'], locks: ['y'] }, 'granted'],
])('beside %j, %j is %s, in either order', async (left, right, verdict) => {
  const journal = await ownActor('journal');
  for (const [project, first, second] of [
    ['p', left, right],
    ['q', right, left],
  ]) {
    await acquire(journal, 'a', { project, ...first });
    const outcome = await acquire(journal, 'b', { project, ...second }).catch(({ code }) => code);
    expect(outcome).toEqual(verdict === 'refused' ? 'claim_conflict' : expect.any(Object));
  }
});

test("an agent's own paths renew their claim, and its own lock is refused", async () => {
  const journal = await ownActor('journal');
  const spellings = ['./lib/a.ts', 'lib//a.ts', 'lib/x/../a.ts', 'lib\\a.ts'];
  const first = await acquire(journal, 'a', { paths: spellings });
  expect(first.paths).toEqual(['lib/a.ts']);
  await journal.clock.advance(5);
  const again = await acquire(journal, 'a', { paths: ['lib/a.ts'] });
  expect(again).toEqual({ ...first, expiresAtMs: first.expiresAtMs + 5 });
  await acquire(journal, 'a', { paths: ['lib'], locks: ['l'] });
  expect((await refusalOf(acquire(journal, 'a', { locks: ['l'] }))).code).toBe('claim_conflict');
});

test('of eight agents that want one path at once, exactly one wins', async () => {
  const journal = await ownActor('journal');
  await Promise.allSettled(upTo(8).map((at) => acquire(journal, `a${at}`, { paths: ['x'] })));
  expect(await held(journal)).toHaveLength(1);
});

test("a check names other agents' exclusive claims, and refuses a fence that is dead", async () => {
  const journal = await ownActor('journal');
  const claim = await acquire(journal, 'a', { paths: ['lib/'] });
  await acquire(journal, 'a', { paths: ['docs'], mode: 'shared' });
  const files = ['./lib/a.ts', 'library/a.ts', 'docs/a.md'];
  const check = (agent, fence) => journal.call('claims/check', { agent, files, fence });
  expect(await check('b')).toEqual({ blocked: [{ file: 'lib/a.ts', claim }] });
  expect(await check('a', claim.fence)).toEqual({ blocked: [] });
  expect((await refusalOf(check('b', claim.fence))).code).toBe('not_holder');
  await journal.clock.advance(600_000);
  expect((await refusalOf(check('a', claim.fence))).code).toBe('not_holder');
});

test('a lease ends at its time, unless it is renewed', async () => {
  const journal = await ownActor('journal');
  const { id, fence } = await acquire(journal, 'a', { paths: ['x'], ttlSeconds: 10 });
  const renew = (agent, claims) => journal.call('claims/renew', { agent, claims });
  await journal.clock.advance(9_999);
  expect((await refusalOf(renew('b', [id]))).code).toBe('not_holder');
  await renew('a', [id]);
  await journal.clock.advance(9_999);
  expect((await refusalOf(renew('a', [id, 'none']))).code).toBe('not_found');
  expect(await held(journal)).toMatchObject([{ id, fence }]);
  await journal.clock.advance(1);
  const { events } = await journal.call('events/list');
  expect(events.map(({ kind }) => kind)).toEqual([
    'claim.granted',
    'claim.renewed',
    'claim.expired',
  ]);
});

test("only force releases another agent's claim, and it is on the record", async () => {
  const journal = await ownActor('journal');
  const { id } = await acquire(journal, 'a', { paths: ['x'] });
  const own = [
    await acquire(journal, 'b', { paths: ['y'] }),
    await acquire(journal, 'b', { locks: ['z'] }),
  ];
  const release = (input) => journal.call('claims/release', { agent: 'b', ...input });
  expect((await refusalOf(release({ claim: id }))).code).toBe('not_holder');
  expect(await release({ force: true })).toEqual({ released: own.map((claim) => claim.id) });
  expect(await release({ claim: id, force: true })).toEqual({ released: [id] });
  expect((await journal.call('events/list')).events.at(-1)).toMatchObject({
    kind: 'claim.released',
    agent: 'b',
    subject: id,
    data: { agent: 'a', forced: true, releasedBy: 'b' },
  });
});

test('a fence follows the clock, and rises when the clock does not', async () => {
  const data = temporaryFolder();
  const fenceOf = async (journal) => {
    const { fence } = await acquire(journal, 'a', { paths: ['x'] });
    await journal.call('claims/release', { agent: 'a' });
    return fence;
  };
  const before = await ownActor('journal', { data, nowMs: 7_000 });
  expect([await fenceOf(before), await fenceOf(before)]).toEqual([7_000_000, 7_000_001]);
  await before.stop();
  expect(await fenceOf(await ownActor('journal', { data, nowMs: 1 }))).toBe(7_000_002);
});

test('after a restart a lease has 60 s, or its own length if that is shorter', async () => {
  const data = temporaryFolder();
  const before = await ownActor('journal', { data, nowMs: 0 });
  for (const ttlSeconds of [5, 600, 7_200]) {
    await acquire(before, 'a', { paths: [`for-${ttlSeconds}`], ttlSeconds });
  }
  await before.stop();
  const after = await ownActor('journal', { data, nowMs: 3_600_000 });
  const ends = async () => (await held(after)).map(({ expiresAtMs }) => expiresAtMs);
  expect(await ends()).toEqual([3_605_000, 3_660_000, 7_200_000]);
  expect((await after.call('events/list', { kinds: 'claim.extended' })).events).toHaveLength(2);
  await after.clock.advance(60_000);
  expect(await ends()).toEqual([7_200_000]);
});

test('more leases than fit in a batch all get their grace, and all end', async () => {
  const data = temporaryFolder();
  const before = await ownActor('journal', { data });
  const take = (n) => before.call('claims/acquire', { agent: 'a', locks: [`${n}`], ttlSeconds: 5 });
  await Promise.all(Array.from({ length: 450 }, (_, n) => take(n)));
  await before.stop();

  const after = await ownActor('journal', { data, nowMs: before.clock.now() + 3_600_000 });
  const held = async () => (await after.call('claims/list', { limit: 1_000 })).claims.length;
  await after.clock.advance(4_999);
  expect(await held()).toBe(450);
  await after.clock.advance(1);
  expect(await held()).toBe(0);
});
