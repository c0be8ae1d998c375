import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { profile, transfer } from '../../src/actors.js';
import { upTo } from '../support/calls.js';
import { temporaryFolder } from '../support/server.js';
import { started } from './support.js';
import { children, KEYED, keyed, SLEEPER, WORKER } from './threads.mjs';

async function start(options) {
  const { system, events } = await started(children, options);
  return { system, events, worker: system.ref(WORKER) };
}

test('buffers are moved, and a sleeper wakes to all that was told before the advance', async () => {
  const { system, worker } = await start();
  const bytes = Uint8Array.of(1, 2, 3);
  expect([...(await worker.double(transfer(bytes, [bytes.buffer])))]).toEqual([2, 4, 6]);
  expect(bytes).toHaveLength(0);

  for (let round = 0; round < 200; round++) {
    const woken = system.ref(SLEEPER).wake(round);
    worker.publish(round);
    expect(await woken).toEqual([round]);
  }
  expect([system.generation(), system.generation('sleeper')]).toEqual([200, 0]);
});

test('a thread whose tell throws is replaced, and the same reference reaches the new one', async () => {
  const { system, events, worker } = await start();
  const first = await worker.threadId();
  worker.explode();
  await expect.poll(() => events.at(-1)).toEqual({ type: 'restarted', actor: 'worker' });
  expect(events[0]).toMatchObject({ type: 'died', cause: expect.stringContaining('boom') });
  expect(await worker.threadId()).not.toBe(first);
  expect(system.stats('worker').restarts).toBe(1);
});

test('an unhandled rejection ends only the key whose code made it', async () => {
  const { system, events } = await started([keyed]);
  const [a, b] = [system.ref(KEYED, 'a'), system.ref(KEYED, 'b')];
  await Promise.all([a.add(), b.add(), a.leave(1), a.leave(20)]);
  // The second comes from a life that has ended, and is only reported.
  await expect.poll(() => events.length).toBe(3);
  const died = { type: 'died', key: 'a', cause: expect.stringContaining('left') };
  expect(events.filter(({ type }) => type !== 'restarted')).toMatchObject([died, died]);
  expect([await a.add(), await b.add()]).toEqual([1, 2]);
});

test('a thread that stands still ends the system, and its callers are answered', async () => {
  const { system, worker } = await start({ stuckMs: 1_500 });
  // Work that goes on for longer is no standstill.
  for (const _ of upTo(1_800)) worker.spin(1);
  await expect.poll(() => system.stats('worker').received).toBeGreaterThan(100);
  expect(system.stats('worker').mailboxDepth).toBeGreaterThan(0);
  await worker.threadId();
  expect(system.stats('worker').busyMs).toBeGreaterThan(1_500);

  const blocked = worker.blockUntil(new Int32Array(new SharedArrayBuffer(4)));
  await expect(blocked).rejects.toMatchObject({ code: 'not_running', actor: 'worker' });
  expect((await system.closed).message).toMatch(/^the worker is stuck/);
});

test('advance runs timers and messages in their true order, across threads', async () => {
  const { system, worker } = await start({ manualTimeMs: 0 });
  const [inTime, late] = [worker.ask(1_000, 5_000), worker.ask(6_000, 5_000).catch((it) => it)];
  worker.tick();
  await system.advance(10_000);
  expect([await inTime, (await late).code]).toEqual([1_000, 'timeout']);
  expect(await system.ref(SLEEPER).wake(-1)).toEqual(upTo(10).map((_, at) => 1_000 * (at + 1)));
});

test('a profile counts each method, and has a flame graph for each thread', async () => {
  const { system, worker } = await start();
  const file = join(temporaryFolder(), 'report.html');
  worker.spin(0);
  await worker.threadId();
  const [costliest] = await profile(system, file, () => {
    for (const _ of upTo(50)) worker.spin(2);
    return worker.threadId();
  });
  expect(costliest).toMatchObject({ actor: 'worker', method: 'spin', calls: 50, depth: 50 });
  expect(costliest.handlerMs).toBeGreaterThanOrEqual(100);
  expect(costliest.mailboxMs).toBeGreaterThanOrEqual(50 * 49);
  const { flames } = JSON.parse(
    /application\/json">(.*?)<\/script>/.exec(readFileSync(file, 'utf8'))[1],
  );
  expect(flames.map(({ name }) => name)).toEqual(['sleeper', 'worker']);
  expect(JSON.stringify(flames[1])).toContain('spin threads.mjs');
});

test("the manual's example runs, and --cpu-prof has its threads", async () => {
  const page = readFileSync('docs/actors.md', 'utf8');
  const blockOf = (kind) => new RegExp(`^\`\`\`${kind}\\n(.*?)^\`\`\`$`, 'ms').exec(page)[1];
  // Inside the package, where its own name resolves as it does for a user.
  const [file, folder] = [resolve('dist/from-the-manual.mjs'), temporaryFolder()];
  writeFileSync(file, blockOf('js'));
  const flags = ['--cpu-prof', `--cpu-prof-dir=${folder}`];
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, file]);
  expect(stdout).toBe(blockOf('text'));
  expect(readdirSync(folder).length).toBeGreaterThanOrEqual(4);
});
