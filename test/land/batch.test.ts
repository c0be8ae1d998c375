import { expect, test } from 'vitest';
import { landBatch } from '../../src/land/batch.js';
import { upTo } from '../support/calls.js';

/** Works a queue of numbers as a worker does. `isRed` is given what a commit would hold. */
async function work(queue, isRed) {
  const result = { main: [], blamed: [], runs: 0, isPaused: false };
  while (queue.length > 0 && !result.isPaused) {
    let passed;
    const verdict = await landBatch(queue, {
      async check(step) {
        const commit = [...result.main, ...queue.slice(0, queue.indexOf(step) + 1)];
        if (isRed(commit, ++result.runs)) return { what: 'red', output: '' };
        passed = commit;
      },
      async land(steps) {
        result.main.push(...steps);
        queue = queue.slice(steps.length);
        expect(result.main).toEqual(passed);
      },
    });
    result.isPaused = verdict.fault === 'main';
    if (verdict.fault === 'step') result.blamed.push(verdict.step);
    queue = queue.filter((step) => step !== verdict.step);
  }
  return result;
}

test('sixteen green changes take one run, and with a bad one anywhere at most eight', async () => {
  expect(await work(upTo(16), () => false)).toMatchObject({ main: upTo(16), runs: 1 });
  for (const bad of upTo(16)) {
    const { main, blamed, runs } = await work(upTo(16), (commit) => commit.includes(bad));
    expect([main, blamed]).toEqual([upTo(16).filter((it) => it !== bad), [bad]]);
    expect(runs).toBeLessThanOrEqual(8);
  }
});

test('of two changes that are red only together, the later is blamed', async () => {
  const isRed = (commit) => commit.includes(2) && commit.includes(5);
  expect(await work(upTo(6), isRed)).toMatchObject({ main: [1, 2, 3, 4, 6], blamed: [5] });
});

test('nobody is blamed for a red main, or for a check that breaks for a while', async () => {
  expect(await work(upTo(16), () => true)).toMatchObject({ blamed: [], isPaused: true });
  for (const count of [1, 2, 16]) {
    for (const lasting of upTo(8)) {
      expect((await work(upTo(count), (_, run) => run <= lasting)).blamed).toEqual([]);
    }
  }
});
