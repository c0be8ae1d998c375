import { readSync } from 'node:fs';
import type { CodingClient } from '../install/clients/client.js';
import { senderOf } from '../install/clients/index.js';
import { jsonOrNothing } from '../client/refusal.js';
import { isFields } from '../protocol/json.js';
import type { HookOptions } from '../hook/context.js';
import type { Adapter } from '../hook/event.js';
import { answerHook } from '../hook/hook.js';
import { note, print, printJson } from './output.js';

export { clientNamed } from '../install/clients/index.js';

export async function runHook(named?: CodingClient, options: HookOptions = {}): Promise<void> {
  const text = await readInput();
  const payload = jsonOrNothing(text.trim());
  const client = named ?? senderOf(isFields(payload) ? payload : {});
  if (!client) {
    return note(
      'boardcast: ignored, since this is no event of Claude Code or Copilot; see --client',
    );
  }
  const input =
    client.translate && isFields(payload) ? JSON.stringify(client.translate(payload)) : text;
  const adapter: Adapter = {
    ...client,
    bridgeFlags: async (worktree) =>
      (await import('../install/init/wiring.js')).serverFlagsAt(client, worktree),
  };
  const { exitCode, stdout, stderr, json } = await answerHook(adapter, input, options);
  process.exitCode = exitCode;
  if (stderr) note(...stderr.split('\n'));
  if (stdout) await print(stdout.split('\n'));
  if (json) await printJson(json);
}

/** Reads without `process.stdin`, whose streams are slow to load, unless the pipe won't block. */
async function readInput(): Promise<string> {
  const chunks: Buffer[] = [];
  try {
    for (;;) {
      const chunk = Buffer.allocUnsafe(65_536);
      const bytes = readSync(0, chunk);
      if (bytes === 0) break;
      chunks.push(chunk.subarray(0, bytes));
    }
  } catch {
    for await (const chunk of process.stdin) chunks.push(chunk as Buffer);
  }
  return Buffer.concat(chunks).toString();
}
