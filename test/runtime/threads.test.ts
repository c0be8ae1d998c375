import { expect, onTestFinished, test } from 'vitest';
import { startActors, transfer } from '../../src/runtime/index.js';
import { children, SLEEPER, WORKER } from './threads.mjs';

async function start(options) {
  const events = [];
  const system = await startActors(children, { onEvent: (it) => events.push(it), ...options });
  onTestFinished(() => system.stop());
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

test('a thread that stands still ends the system, and its callers are answered', async () => {
  const { system, worker } = await start({ stuckMs: 1_500 });
  const blocked = worker.blockUntil(new Int32Array(new SharedArrayBuffer(4)));
  await expect(blocked).rejects.toMatchObject({ code: 'not_running', actor: 'worker' });
  expect((await system.closed).message).toMatch(/^the worker is stuck/);
});
