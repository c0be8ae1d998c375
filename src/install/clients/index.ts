import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { canStart } from '../../hook/programs.js';
import { claude } from './claude.js';
import type { CodingClient } from './client.js';
import { codex } from './codex.js';
import { cursor } from './cursor.js';
import { gemini } from './gemini.js';
import { opencode } from './opencode.js';

export const CLIENTS: CodingClient[] = [claude, codex, cursor, gemini, opencode];

export const CLIENT_NAMES = CLIENTS.map(({ name }) => name).join(', ');

export function clientNamed(word: string): CodingClient | undefined {
  return CLIENTS.find(({ name }) => name === word.trim().replace(/-(code|cli)$/, ''));
}

export function clientsFoundAt(root: string): CodingClient[] {
  return CLIENTS.filter(
    ({ signs, programs }) =>
      signs.some((sign) => existsSync(join(root, sign))) || programs.some(canStart),
  );
}
