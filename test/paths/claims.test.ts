import { expect, test } from 'vitest';
import { acquire } from '../../src/domain/claims/acquire.js';
import { check } from '../../src/domain/claims/check.js';
import { finish } from '../../src/common/scheduler.js';
import { MODEL } from '../../src/domain/registry.js';
import { LIMITS } from '../../src/protocol/limits.js';

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const hold = (agent, paths) => ({
  agent,
  paths,
  files: [],
  locks: [],
  mode: 'exclusive',
  ttlSeconds: 1,
});
const context = { nowMs: 0, newId: (prefix) => `${prefix}9`, nextAfter: () => 2 };
const atLimit = expect.objectContaining({
  code: 'too_large',
  message: expect.stringContaining(`limit of ${LIMITS.pathSteps} steps`),
});

function holding(paths) {
  const project = MODEL.newProject('p');
  const data = { ...hold('holder', paths), id: 'c1', fence: 1, expiresAtMs: 0 };
  project.claims.apply({ kind: 'claim.granted', data });
  return { project, release: () => project.claims.apply({ kind: 'claim.released', data }) };
}

test('what is beyond the budget is neither granted nor queued, and the rest goes on', () => {
  const { project } = holding(times(20, (n) => `t/${'**/a/'.repeat(190)}*${n}*.ts`));
  const file = `t/${'a/'.repeat(500)}a.ts`;
  const ask = (path, keepForMs?) =>
    acquire(project, hold('other', [path]), { keepForMs, mayContinue: () => true }, context);
  expect(() => ask(file)).toThrow(atLimit);
  expect(() => ask(file, 1_000)).toThrow(atLimit);
  expect(() => finish(check(project, { agent: 'other', files: [file] }))).toThrow(atLimit);
  expect(ask('src').answer).toHaveProperty('claim');
});

test('a large check gives way often, and notices a fence that is lost meanwhile', () => {
  const { project, release } = holding(times(100, (n) => `**/w${n}{,.test}.{ts,js}`));
  const files = times(5_000, (n) => `src/w${n}.test.js`);
  const { blocked } = finish(check(project, { agent: 'other', files }));
  expect(blocked.map(({ file }) => file)).toEqual(files.slice(0, 100));

  const checking = check(project, { agent: 'holder', files, fence: 1 });
  for (let pauses = 0; pauses < 1_000; pauses++) expect(checking.next().done).toBe(false);
  release();
  expect(() => finish(checking)).toThrow(expect.objectContaining({ code: 'not_holder' }));
});
