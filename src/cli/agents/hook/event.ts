import { readSync } from 'node:fs';
import { invalid, messageOf } from '../../../protocol/errors.js';

/** What Claude Code sends, as far as it is used. */
export interface HookEvent {
  hook_event_name: string;
  cwd: string;
  agent_id?: string;
  reason?: string;
  tool_name?: string;
  tool_input?: { file_path?: unknown; notebook_path?: unknown; agent?: unknown };
}

export async function readEvent(): Promise<HookEvent> {
  const text = await readInput();
  let event: Partial<HookEvent> | null;
  try {
    event = JSON.parse(text.trim()) as typeof event;
  } catch (error) {
    throw invalid('standard input', `is not a hook event in JSON (${messageOf(error)})`);
  }
  if (typeof event?.hook_event_name !== 'string') throw invalid('hook_event_name', 'is required');
  const cwd = typeof event.cwd === 'string' ? event.cwd : process.cwd();
  return { ...event, hook_event_name: event.hook_event_name, cwd };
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
