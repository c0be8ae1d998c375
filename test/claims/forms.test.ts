import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BlackboardState } from '../../src/builder/blackboard-state.js';
import { inFull } from '../../src/paths/places.js';
import { applyPatch } from '../../src/protocol/blackboard.js';
import { pending, upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { boardsOf, byId, versionOf } from '../support/views.js';
import { anyHold, waitingRow } from './rules.js';

const server = sharedServer();
const HEALTH = {};

/** Returns the patches, and how many steps they took. */
function update(state, rows, isInFull) {
  const work = state.update([{ changes: [{ source: 'journal', rows }] }], HEALTH, isInFull);
  for (let steps = 0; ;) {
    const { done, value } = work.next();
    if (done) return { patches: value, steps };
    steps += 1;
  }
}

test('the waiting rows follow the rules, however seldom they are asked for', () => {
  const kind = fc.constantFrom('add', 'add', 'remove', 'move');
  const change = fc.tuple(kind, fc.constantFrom('claims', 'queue'), anyHold, fc.nat());
  const rounds = fc.array(fc.tuple(fc.array(change, { maxLength: 5 }), fc.nat(2)), {
    minLength: 8,
  });
  const property = fc.property(rounds, (story) => {
    const state = new BlackboardState('p');
    const lists = { claims: [], queue: [] };
    let [made, followed] = [20, undefined];
    for (const [changes, asked] of story) {
      const rows = changes.flatMap(([step, list, hold, pick]) => {
        const at = step === 'add' ? lists[list].length : pick % lists[list].length;
        const old = lists[list][at];
        if (step !== 'add' && (!old || (step === 'move' && list === 'queue'))) return [];
        const { id = list[0] + (++made).toString(36) } = old ?? {};
        const row = step === 'remove' ? undefined : { id, ...hold, ...old, agent: hold.agent };
        if (row && list === 'claims') row.fence = 1;
        lists[list].splice(at, 1, ...(row ? [row] : []));
        return { list, id, row };
      });
      const { patches } = update(state, rows, asked > 0);
      if (!asked) {
        followed = undefined;
        continue;
      }
      const board = state.snapshot('full');
      expect(board.waiting).toEqual(lists.queue.map((row) => waitingRow(lists, row)).sort(byId));
      expect(inFull(state.snapshot('brief'))).toStrictEqual(board);
      if (followed) expect(patches ? applyPatch(followed, patches.full) : followed).toEqual(board);
      followed = board;
    }
  });
  fc.assert(property, { seed: 15, numRuns: process.env.SOAK ? 10_000 : 60 });
});

test('a long queue is worked out only when it is asked for, and only where it has changed', () => {
  const row = (list, id, lock) => {
    const hold = { id, agent: id, paths: [], files: [], locks: [lock], mode: 'exclusive' };
    return { list, id, row: list === 'claims' ? { ...hold, fence: 1 } : hold };
  };
  const state = new BlackboardState('p');
  const queue = Array.from({ length: 500 }, (_, n) => row('queue', `w${1000 + n}`, 'merge'));
  expect(update(state, queue, false).steps).toBe(0);
  expect(update(state, [], true).steps).toBeGreaterThanOrEqual(1_000);
  expect(update(state, [row('claims', 'c1', 'other')], true).steps).toBeLessThan(5);
  expect(update(state, [row('queue', 'w2000', 'merge')], true).steps).toBeLessThan(5);
  // A hand-off moves every waiter up, and costs one step for each.
  expect(update(state, [{ list: 'queue', id: 'w1000' }], true).steps).toBeLessThan(505);
});

test('followers of both forms agree through hand-offs, and a brief patch is small', async () => {
  const board = projectAt(server);
  const socket = await board.multiplex();
  // Wide enough that the full form takes several slices.
  const locks = Array.from({ length: 30 }, (_, n) => `lock-${n}`);
  const queueLength = async () =>
    (await board.call('blackboard/get', { brief: true })).blackboard.queue.length;
  await socket.call('claims/acquire', { agent: 'a0', locks });
  const waits = Array.from({ length: 80 }, (_, n) =>
    pending(socket.call('claims/acquire', { agent: `a${n + 1}`, locks, waitSeconds: 30 })),
  );
  await expect.poll(queueLength).toBe(80);

  const brief = await board.follow({ frames: 'patch', brief: true });
  await brief.next('blackboard.snapshot');
  const fulls = [];
  for (let n = 0; n < 5; n++) {
    const stream = socket.subscribe(`s${n}`, { follow: 'blackboard', frames: 'patch,signals' });
    fulls.push(stream);
    await socket.call('claims/release', { agent: `a${n}` });
    await waits[n].ended;
  }
  const { version, blackboard } = await board.call('blackboard/get');
  expect(blackboard).not.toHaveProperty('queue');
  expect(blackboard.waiting.find(({ agent }) => agent === 'a80')).toMatchObject({
    position: 75,
    behind: [5, ...upTo(79, 70)].map((n) => `a${n}`),
  });
  for (const stream of [brief, ...fulls]) await stream.until(() => versionOf(stream) === version);

  for (const [n, stream] of fulls.entries()) {
    const boards = boardsOf(stream);
    expect(boards.get(version)).toEqual(blackboard);
    expect([...boards.values()][0].waiting.length).toBeLessThanOrEqual(80 - n);
    expect(JSON.stringify(stream.messages)).not.toContain('"queue"');
  }
  const patches = brief.all('blackboard.patch').map(({ data }) => data);
  const first = brief.all('blackboard.snapshot')[0].data.blackboard;
  expect(inFull(patches.reduce(applyPatch, first))).toEqual(blackboard);
  expect(JSON.stringify(patches).length).toBeLessThan(5 * 1_000);
});
