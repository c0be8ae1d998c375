import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { Agent } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { Pool } from '../../src/journal/feed/bulk.js';
import { openStore } from '../../src/store/open.js';
import { ask } from '../access/guarded.js';
import { serveProcess } from '../faults/process.js';
import { temporaryFolder } from '../support/server.js';

const MCP = {
  headers: { accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
  body: { jsonrpc: '2.0', id: 1, method: 'ping' },
};

test.runIf(process.platform === 'linux')(
  'what is first used while descriptors are short works once there is room',
  async () => {
    const server = await serveProcess(temporaryFolder());
    const { pid } = server.child;
    const allow = (count) => execFileSync('prlimit', [`--pid=${pid}`, `--nofile=${count}:`]);
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    onTestFinished(() => agent.destroy());
    const statusOf = async (path, more) => (await ask(server, path, { agent, ...more })).status;
    // A backup runs in the pool, as a large page does.
    const firstUses = async () => [
      await statusOf('/metrics'),
      await statusOf('/mcp', MCP),
      await statusOf('/backup', { body: {} }),
      await statusOf('/'),
    ];

    expect(await statusOf('/healthz')).toBe(200);
    const open = readdirSync(`/proc/${pid}/fd`).length;
    allow(3);
    expect(await firstUses()).toEqual([503, 503, 503, 503]);
    allow(open + 100);
    expect(await firstUses()).toEqual([200, 200, 200, 200]);
  },
);

test('a thread of the pool that could not open the store is not asked again', async () => {
  const data = temporaryFolder();
  const pool = new Pool(data);
  onTestFinished(() => pool.close());
  await expect(pool.run('backUp', data)).rejects.toThrow(/ENOENT|Terminating/);
  await (await openStore(data, Math.random)).close();
  expect(existsSync(await pool.run('backUp', data))).toBe(true);
});
