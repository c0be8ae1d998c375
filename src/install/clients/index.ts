import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { canStart } from '../../hook/programs.js';
import { claude } from './claude.js';
import type { CodingClient } from './client.js';
import { codex } from './codex.js';
import { copilot } from './copilot.js';
import { cursor } from './cursor.js';
import { gemini } from './gemini.js';
import { opencode } from './opencode.js';

export const CLIENTS: CodingClient[] = [claude, codex, copilot, cursor, gemini, opencode];

export const CLIENT_NAMES = CLIENTS.map(({ name }) => name).join(', ');

export function clientNamed(word: string): CodingClient | undefined {
  return CLIENTS.find(({ name }) => name === word.trim().replace(/-(code|cli)$/, ''));
}

/**
 * Who runs a hook that names no client. That is Claude Code's, whose settings others read too.
 * Nothing for one that might take a refusal amiss, or that has hooks of its own, as Cursor does.
 */
export function senderOf(payload: object): CodingClient | undefined {
  const { COPILOT_CLI, CLAUDE_CODE_ENTRYPOINT, CLAUDE_PROJECT_DIR } = process.env;
  // Variables alone don't tell, since a client inherits them from one that starts it.
  if (COPILOT_CLI && 'timestamp' in payload) return copilot;
  const isImitated = !CLAUDE_CODE_ENTRYPOINT && (CLAUDE_PROJECT_DIR || 'timestamp' in payload);
  return isImitated || !('hook_event_name' in payload) ? undefined : claude;
}

export function clientsFoundAt(root: string): CodingClient[] {
  return CLIENTS.filter(
    ({ signs, programs }) =>
      signs.some((sign) => existsSync(join(root, sign))) || programs.some(canStart),
  );
}
