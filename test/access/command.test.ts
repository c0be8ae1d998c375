import { chmodSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { asOwner } from '../../src/common/secrets.js';
import { run } from '../cli/run.js';
import { projectAt } from '../support/http.js';
import { ownActor, ownServer, temporaryFolder } from '../support/server.js';
import { ask, bearer, issue } from './guarded.js';

const modeOf = (...path) => statSync(join(...path)).mode & 0o777;

test('whoever can open the data folder manages its tokens, stopped or running', async () => {
  const data = temporaryFolder();
  const token = (words) => run(['token', ...words.split(' '), '--data', data], { url: '' });
  const first = await token('create --role read --name wall --project shop --agent a@*');
  expect(first).toMatchObject({ code: 0, stdout: expect.stringMatching(/^bct_\S+\n$/) });
  const id = /token (k\S+)/.exec(first.stderr)[1];

  const server = await ownServer({ data, allowHosts: ['board.test'] });
  const stream = await projectAt(server, 'shop', bearer(first.stdout.trim())).follow();
  expect((await token(`revoke ${id}`)).stdout).toBe(`Revoked ${id}.\n`);
  await stream.until(() => stream.isClosed);

  // Every token is revoked now.
  const { secret } = JSON.parse((await token('create --json')).stdout);
  await projectAt(server, 'any', bearer(secret)).call('peers/attach', { agent: 'bob' });
  expect(readdirSync(data).filter((name) => modeOf(data, name) !== 0o600)).toEqual([]);
  await server.close();

  const [heading, ...rows] = (await token('list')).stdout.trimEnd().split('\n');
  expect(heading).toMatch(/^ID +NAME +ROLE +PROJECTS +AGENTS +MADE +REVOKED$/);
  expect(rows).toEqual([
    expect.stringMatching(`^${id} +wall +read +shop +a@\\* +\\w+ ago by ann +\\w+ ago$`),
    expect.stringMatching(/^k\S+ +- +write +all +any +\w+ ago by ann$/),
  ]);
});

test("the owner's secret is good only while its proof lies in that folder", async () => {
  const data = temporaryFolder();
  const gateway = await ownActor('gateway', { data });
  await issue(gateway, { role: 'read' });
  const statusWith = async (secret) =>
    (await ask(gateway, '/api/v1/tokens', { headers: bearer(secret) })).status;

  const spent = await asOwner(data, async (secret) => {
    expect(await statusWith(secret)).toBe(200);
    return secret;
  });
  expect(await statusWith(spent)).toBe(401);
  expect(await asOwner(temporaryFolder(), statusWith)).toBe(401);
});

test('a folder that was there is made private, unless it holds something else', async () => {
  const [empty, shared] = [temporaryFolder(), temporaryFolder()];
  writeFileSync(join(shared, 'notes.txt'), '');
  writeFileSync(join(empty, '.DS_Store'), '');
  for (const data of [empty, shared]) {
    chmodSync(data, 0o755);
    await (await ownActor('journal', { data })).stop();
  }
  expect([modeOf(empty), modeOf(shared), modeOf(shared, 'data.mdb')]).toEqual([
    0o700, 0o755, 0o600,
  ]);

  chmodSync(join(empty, 'data.mdb'), 0o644);
  await ownActor('journal', { data: empty });
  expect(modeOf(empty, 'data.mdb')).toBe(0o600);
});
