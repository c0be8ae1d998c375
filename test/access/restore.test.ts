import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../cli/run.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { ask, issue, signIn, statusOf } from './guarded.js';

const host = { host: 'localhost' };

async function board() {
  const [data, file] = [temporaryFolder(), join(temporaryFolder(), 'backup.gz')];
  const gateway = await ownActor('gateway', { data });
  const command = async (...words) => {
    const { code, stdout, stderr } = await run([...words, file, '--data', data], { url: '' });
    expect([code, stderr]).toEqual([0, '']);
    return stdout;
  };
  const statusesOf = async (...all) => {
    const restored = await ownActor('gateway', { data });
    return Promise.all(all.map((headers) => statusOf(restored, headers)));
  };
  return { data, gateway, command, statusesOf };
}

test('a restore brings back no revoked token and no ended session, and loses no token', async () => {
  const { gateway, command, statusesOf } = await board();
  const revoked = await issue(gateway, { role: 'admin' });
  const kept = await issue(gateway, { role: 'read' });
  const browser = { ...host, ...(await signIn(gateway, kept.secret, host)) };
  await command('backup');
  await gateway.call('tokens/revoke', { agent: 'root', id: revoked.id });
  await ask(gateway, '/session/end', { body: '', headers: browser });
  const later = await issue(gateway, { role: 'read' });
  await gateway.stop();

  expect(await command('restore', '--replace')).toContain('stay revoked');

  const statuses = await statusesOf(revoked.headers, browser, kept.headers, later.headers);
  expect(statuses).toEqual([401, 401, 200, 200]);
});

test('a backup from before the first token does not open the server', async () => {
  const { gateway, command, statusesOf } = await board();
  await command('backup');
  const { headers } = await issue(gateway, { role: 'read' });
  await gateway.stop();
  await command('restore', '--replace');
  expect(await statusesOf({}, headers)).toEqual([401, 200]);
});

test('if the replaced store can no longer say what was revoked, no token works', async () => {
  const { data, gateway, command, statusesOf } = await board();
  const { headers } = await issue(gateway, { role: 'admin' });
  await command('backup');
  await gateway.stop();
  writeFileSync(join(data, 'data.mdb'), 'garbage');
  expect(await command('restore', '--replace')).toContain('boardcast token create');
  expect(await statusesOf({}, headers)).toEqual([401, 401]);
});
