import fc from 'fast-check';
import { expect, test } from 'vitest';
import { acquire } from '../../src/domain/claims/acquire.js';
import { Deadlines } from '../../src/common/deadlines.js';
import { check } from '../../src/domain/claims/check.js';
import { cycleClosedBy } from '../../src/domain/claims/deadlock.js';
import { conflict, isFree, queuedBehind } from '../../src/domain/claims/queue.js';
import { finish } from '../../src/common/scheduler.js';
import { MODEL } from '../../src/domain/registry.js';
import { ManualClock } from '../../src/runtime/index.js';
import * as rules from './rules.js';

const { 'claims/release': release, 'claims/renew': renew } = MODEL.commands;
const listClaims = MODEL.queries['claims/list'];
const NOTHING = { paths: [], files: [], locks: [], mode: 'exclusive' };
const context = { nowMs: 0, newId: (prefix) => `${prefix}zzzzzz`, nextAfter: () => 1e9 };

/** A project whose rows count how often they are read. */
function counted() {
  const project = MODEL.newProject('p');
  let [made, reads] = [0, 0];
  const watched = (row) => new Proxy(row, { get: (_, key) => (reads++, row[key]) });
  const add = (fold, kind, row) => {
    const id = `${kind[0]}${(++made).toString(36)}`;
    const data = watched({ ...NOTHING, id, expiresAtMs: 0, ...row });
    fold.apply({ kind, data });
    return data;
  };
  return {
    project,
    hold: (row) => add(project.claims, 'claim.granted', { fence: made, ttlSeconds: 1, ...row }),
    queue: (row) => add(project.waiters, 'wait.joined', row),
    readsOf: (work) => {
      reads = 0;
      work();
      return reads;
    },
  };
}

test('the index answers as the rules do, pair by pair', () => {
  const kind = fc.constantFrom('hold', 'hold', 'queue', 'queue', 'release', 'leave', 'move');
  const steps = fc.array(fc.tuple(kind, rules.anyHold, fc.nat()), { minLength: 5, maxLength: 22 });
  const seen = { cycles: 0, none: 0 };
  const property = fc.property(steps, fc.array(rules.anyHold, { minLength: 3 }), (story, asks) => {
    const { project, hold, queue } = counted();
    for (const [step, row, pick] of story) {
      const fold = step === 'leave' ? project.waiters : project.claims;
      const data = [...fold.rows()][pick % fold.size];
      if (step === 'hold') hold(row);
      else if (step === 'queue') queue(row);
      else if (!data) continue;
      else if (step !== 'move')
        fold.apply({ kind: step === 'leave' ? 'wait.left' : 'claim.released', data });
      else fold.apply({ kind: 'claim.moved', data: { ...data, agent: row.agent } });
    }
    const state = { claims: [...project.claims.rows()], queue: [...project.waiters.rows()] };
    const ids = (rows) => rows.map(({ id }) => id);
    const answers = (request) => {
      const { holders, waiting, position } = conflict(project, request).details;
      const behind = ids(queuedBehind(project, request.agent));
      const cycle = cycleClosedBy(project, request);
      return [isFree(project, request), ids(holders), waiting, position, behind, cycle];
    };
    const byTheRules = (request) => {
      const { holders, ahead } = rules.obstacles(state, request);
      const behind = state.queue.filter(
        (waiter) =>
          waiter.agent !== request.agent &&
          rules.obstacles(state, waiter).holders.some(({ agent }) => agent === request.agent),
      );
      const cycle = rules.cycleClosedBy(state, request);
      seen[cycle ? 'cycles' : 'none'] += 1;
      return [
        holders.length + ahead.length === 0,
        ids(holders),
        [...new Set(ahead.map(({ agent }) => agent))],
        request.id && ahead.length + 1,
        ids(behind),
        cycle,
      ];
    };
    const requests = [...asks, ...state.queue];
    expect(JSON.stringify(requests.map(answers))).toBe(JSON.stringify(requests.map(byTheRules)));
  });
  fc.assert(property, { seed: 15, numRuns: process.env.SOAK ? 30_000 : 300 });
  expect(Math.min(seen.cycles, seen.none)).toBeGreaterThan(100);
});

const WANTED = {
  'a lock': () => ({ locks: ['merge'] }),
  'a folder': () => ({ paths: ['src'] }),
  'one file and one of their own': (n) => ({ files: ['package.json', `own/${n}`] }),
  'a lock that most share': (n) => ({ locks: ['db'], mode: n % 5 ? 'shared' : 'exclusive' }),
};

test.each(Object.keys(WANTED))('a long queue for %s costs about what a short one does', (name) => {
  const wanted = WANTED[name];
  const [short, long] = [10, 499].map((length) => {
    const { project, hold, queue, readsOf } = counted();
    const held = hold({ agent: 'holder', ...wanted(0) });
    const waiters = Array.from({ length }, (_, n) => queue({ agent: `w${n}`, ...wanted(n + 1) }));
    hold({ agent: 'late', locks: ['port'] });
    queue({ agent: 'after-late', locks: ['port'] });
    project.waiters.apply({ kind: 'wait.left', data: waiters.pop() });
    const ask = (agent, what) => () => {
      const queueing = { keepForMs: 1, mayContinue: () => true };
      acquire(project, { ...NOTHING, agent, ...what }, queueing, context);
    };
    return {
      joining: readsOf(ask('new', wanted(1_000))),
      'joining while others wait for you': readsOf(ask('late', wanted(1_000))),
      'the holder joining another queue': readsOf(ask('holder', { locks: ['port'] })),
      unrelated: readsOf(ask('new', { paths: ['docs'] })),
      handOff: readsOf(() => {
        project.claims.apply({ kind: 'claim.released', data: held });
        ask('w0', wanted(1))();
        project.waiters.apply({ kind: 'wait.left', data: waiters[0] });
      }),
    };
  });
  for (const step in short) expect(long[step], step).toBeLessThanOrEqual(2 * short[step]);
});

test('a check, a page and a release read what they answer, however much the agent holds', () => {
  const [few, many] = [100, 2_000].map((count) => {
    const { project, hold, readsOf } = counted();
    const intent = 'x'.repeat(10_000);
    for (let n = 0; n < count; n++) hold({ agent: 'big', files: [`src/${n}`], intent });
    const { fence } = hold({ agent: 'small', locks: ['x'] });
    return [
      () => finish(check(project, { agent: 'big', files: ['src/7'], fence: fence - 1 })),
      () => listClaims(project, { holder: 'small', limit: 10 }),
      () => listClaims(project, { holder: 'big', limit: 10, after: 'c9' }),
      () => release(project, { agent: 'big' }, context),
    ].map(readsOf);
  });
  for (const [at, reads] of few.entries()) expect(many[at]).toBeLessThanOrEqual(1.5 * reads);
});

test('large claims are not repeated into gigabytes', () => {
  const { project, hold } = counted();
  const intent = 'x'.repeat(800_000);
  const ids = Array.from(
    { length: 1_000 },
    (_, n) => hold({ agent: 'a', paths: [`${n}`], intent }).id,
  );
  const files = Array.from({ length: 2_000 }, (_, n) => `0/${n}`);
  const { blocked } = finish(check(project, { agent: 'b', files }));
  expect(blocked.map(({ file }) => file)).toEqual(files);
  expect(blocked.filter(({ claim }) => claim.intent === intent)).toHaveLength(41);
  expect(blocked.at(-1).claim).toMatchObject({ id: ids[0], agent: 'a' });
  expect(() => renew(project, { agent: 'a', claims: ids }, context)).toThrow(/renew fewer/);
});

test('deadlines run on time, through any changes', () => {
  const change = fc.tuple(fc.nat(9), fc.option(fc.integer({ min: 1, max: 50 })));
  const property = fc.property(fc.array(change, { minLength: 15 }), (changes) => {
    const clock = new ManualClock(0);
    const ran = [];
    const deadlines = new Deadlines(clock);
    for (const [n, dueMs] of changes) {
      if (dueMs) deadlines.set(n, dueMs, () => ran.push([n, clock.now()]));
      else deadlines.delete(n);
    }
    clock.advance(50);
    expect(new Map(ran)).toEqual(new Map([...new Map(changes)].filter(([, dueMs]) => dueMs)));
    expect(new Map(ran).size).toBe(ran.length);
  });
  fc.assert(property, { seed: 15, numRuns: 50 });
});
