// Starts the chat example as its user would, and posts a line to it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';

const stdio = ['ignore', 'pipe', 'inherit'];
const env = { ...process.env, PORT: '0' };
const chat = spawn(process.execPath, ['--import', 'tsx', 'chat/main.ts'], { env, stdio });
try {
  const [output] = await once(chat.stdout, 'data', { signal: AbortSignal.timeout(60_000) });
  const [url] = /http:\S+/.exec(output);
  const answer = await fetch(`${url}?author=ann&text=darn+it`, { method: 'POST' });
  assert.deepEqual(await answer.json(), { number: 1, author: 'ann', text: '**** it' });
  console.log(`The chat runs on Node ${process.versions.node}.`);
} finally {
  chat.kill();
}
