import { BroadcastChannel } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';

// Node aborts the process, now and then, when a thread is terminated inside its HTTP parser.
test('a gateway that is crashed during POSTs is not cut off inside the parser, and comes back', async () => {
  const gateway = await ownActor('gateway', { thread: true });
  const channel = new BroadcastChannel('sabotage');
  onTestFinished(() => channel.close());
  const heard = [];
  let crashed: Promise<void>;
  channel.onmessage = ({ data }) => {
    heard.push(data);
    crashed ??= gateway.crash();
  };
  channel.postMessage('gateway hold-parser');

  const announce = () => projectAt(gateway).call('peers/announce', { agent: 'a', intent: 'x' });
  while (heard.length === 0) await announce().catch(() => {});
  await crashed;

  await expect.poll(() => heard).toEqual(['held', 'released']);
  expect((await announce()).peer.agent).toBe('a');
});
