// A clone works on the board that it has used, or on none.
import { once } from 'node:events';
import { existsSync, renameSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { BoardcastClient } from '../../src/client/index.js';
import { LocalServer } from '../../src/hook/local-server.js';
import { worktreeAt } from '../../src/git/worktree.js';
import { ownServer, sharedServer } from '../support/server.js';
import { read, workplace } from './workplace.js';

const shared = sharedServer();

async function onOwnFolder(folderIn) {
  const place = await workplace('');
  const data = folderIn(place.home);
  const server = await ownServer({ data });
  place.env.BOARDCAST_URL = server.url;
  const event = (hook_event_name, more?) =>
    place.hook(
      { hook_event_name, session_id: 'one', cwd: place.root, ...more },
      { BOARDCAST_STRICT: '1' },
    );
  const edit = () => event('PreToolUse', { tool_name: 'Edit', tool_input: { file_path: 'a.ts' } });
  return { ...place, data, server, event, edit };
}

test('no empty board takes the place of a stopped server that has a folder of its own', async () => {
  const { home, root, server, event, edit } = await onOwnFolder((home) => join(home, 'mine'));
  await event('SessionStart');
  await server.close();

  const [edited] = await Promise.all([edit(), event('SessionStart')]);
  expect(edited).toMatchObject({ code: 2, stderr: expect.stringContaining('folder of its own') });
  const bridges = new LocalServer(server.url, worktreeAt(root), join(home, '.boardcast'));
  await expect(bridges.reach(new BoardcastClient({ url: server.url }), 0)).rejects.toThrow(
    'cannot reach',
  );
  expect(existsSync(join(home, '.boardcast'))).toBe(false);
});

test('the store that a command has used is started again, and not while it is gone', async () => {
  const place = await onOwnFolder((home) => join(home, 'mine'));
  const { home, root, data, server, boardcast, edit } = place;
  const where = { BOARDCAST_DATA: data };
  await boardcast(root, ['init'], { BOARDCAST_URL: shared.url });
  await boardcast(root, ['claims', 'acquire', 'a.ts', '--agent', 'bob'], where);
  await server.close();

  renameSync(data, `${data}-away`);
  expect((await edit()).stderr).toContain(`its store in ${data} is gone`);
  renameSync(`${data}-away`, data);
  try {
    expect((await edit()).stderr).toContain('held by bob');
  } finally {
    await boardcast(root, ['stop'], where);
  }
  expect(existsSync(join(home, '.boardcast'))).toBe(false);
});

test('a second clone is refused until it is given the server that the repository names', async () => {
  const { home, root, boardcast, git, save, edit } = await workplace('');
  await boardcast(root, ['init', '--url', shared.url]);
  await save(root);
  await git(home, 'clone', root, 'copy');
  const copy = join(home, 'copy');

  const tried = [boardcast(copy, ['init']), boardcast(copy, ['mcp']), edit(copy, 'lib/a.ts')];
  const refused = { code: 2, stderr: expect.stringContaining(`init --url ${shared.url}\n`) };
  expect(await Promise.all(tried)).toMatchObject([refused, refused, refused]);

  // By another address, which is its own affair.
  await boardcast(copy, ['init', '--url', shared.url.replace('127.0.0.1', 'localhost')]);
  expect([(await edit(copy, 'lib/a.ts')).code, await git(copy, 'status', '-s')]).toEqual([0, '']);
  expect((await edit(root, 'lib/a.ts')).stderr).toContain('held by copy@');

  await boardcast(root, ['init', '--url', shared.url + '/moved']);
  expect(JSON.parse(read(join(root, '.boardcast.json'))).server).toBe(shared.url + '/moved');
});

test('a server of another version is a failure, whether it is older or newer', async () => {
  const listener = createServer(({ url }, response) =>
    url === '/healthz'
      ? response.end('{"version": "99.0.0"}')
      : response.writeHead(404).end('{"error": {"code": "not_found", "message": "no such route"}}'),
  );
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  const { home, boardcast } = await workplace(`http://127.0.0.1:${listener.address().port}`);
  expect((await boardcast(home, ['doctor'])).stdout).toMatch(
    /^FAIL .*version 99\.0\.0\n.*the server must be the same/,
  );
  expect((await boardcast(home, ['claims', 'list'])).stderr).toMatch(
    /no such route\n.*version 99\.0\.0.*the server must be the same/,
  );
});
