import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { temporaryFolder } from '../support/server.js';

/** A small store for tests of damage. They name its rows and walk its pages. */
const FIXTURE = 'test/fixtures/format-1';

export const { nowMs, calls } = JSON.parse(readFileSync(`${FIXTURE}/answers.json`, 'utf8'));

/** A data folder with the store of format 1 in it, after `change` has had its way with the file. */
export function fixtureFolder(change = (bytes) => bytes) {
  const folder = temporaryFolder();
  const bytes = change(gunzipSync(readFileSync(`${FIXTURE}/data.mdb.gz`)));
  if (bytes) writeFileSync(join(folder, 'data.mdb'), bytes);
  copyFileSync(`${FIXTURE}/format.json`, join(folder, 'format.json'));
  return folder;
}

/** A later build may add fields to an answer, and nothing else. */
export async function expectFixtureAnswers(actor, overrides = {}) {
  for (const { name, input, answer } of calls) {
    const expected = 'epoch' in answer ? { ...answer, ...overrides } : answer;
    expect(await actor.call(name, input), name).toMatchObject(expected);
  }
}
