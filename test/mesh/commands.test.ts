import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { run } from '../cli/run.js';
import { projectAt } from '../support/http.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { boardAt } from './load.js';
import { describeWithNats, sharedNats } from './nats.js';

/** Node names every CommonJS file that any thread loads, and NATS's client is made of those. */
async function serve(data, ...flags) {
  const words = ['dist/boardcast.cjs', 'serve', '--port', '0', '--data', data, ...flags];
  const child = spawn(process.execPath, words, { env: { NODE_DEBUG: 'module' } });
  onTestFinished(() => void child.kill('SIGKILL'));
  let loaded = '';
  child.stderr.on('data', (text) => (loaded += text));
  const [line] = await once(child.stdout, 'data');
  return {
    url: /http:[^,]+/.exec(line)[0],
    async stop() {
      child.kill();
      expect(await once(child, 'close')).toEqual([0, null]);
      return loaded;
    },
  };
}

it('loads no NATS code without the flag', async () => {
  const loaded = await (await serve(temporaryFolder())).stop();
  expect(loaded).toContain('/lmdb');
  expect(loaded).not.toContain('@nats-io');
});

describeWithNats('the commands on a store that is on NATS', () => {
  const nats = sharedNats();

  it('serve it, change it only through the stream, and restore it as a lone one', async () => {
    const [data, restored, board] = [temporaryFolder(), temporaryFolder(), nats.newBoard()];
    const other = await ownActor('builder', { nats: board });
    const server = await serve(data, '--nats', board.url, '--nats-board', board.board);
    const at = projectAt(server, 'default');
    await at.call('tickets/create', { agent: 'ann', title: 'kept' });
    await at.call('peers/announce', { agent: 'ann', intent: 'editing' });
    expect(await server.stop()).toContain('@nats-io');
    await expect
      .poll(() => boardAt(other))
      .toMatchObject({ complete: true, peers: [{ presence: 'departed' }] });

    const command = (...words) => run(words, { url: '' });
    expect((await command('token', 'create', '--data', data)).stderr).toContain('through a server');
    const file = join(temporaryFolder(), 'backup');
    await command('backup', file, '--data', data);
    await command('restore', file, '--data', restored);
    await expect(ownActor('journal', { data: restored, nats: board })).rejects.toThrow(
      'of its own',
    );
    const lone = await ownActor('journal', { data: restored });
    expect((await lone.call('tickets/list')).tickets).toMatchObject([{ title: 'kept' }]);
  });
});
