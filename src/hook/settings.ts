import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { ParseError } from 'jsonc-parser';
import { BoardcastError, invalid, messageOf } from '../protocol/errors.js';
import { shellWord } from '../protocol/text.js';
import { SHARED_FILE, type Worktree, worktreesOf } from '../git/worktree.js';

export interface RepositorySettings {
  project?: string;
  strict?: boolean;
  /** Where the repository says that its board is. It is only ever shown: see `localFileOf`. */
  server?: string;
  url?: string;
  wakings?: number;
}

type Types = Partial<Record<keyof RepositorySettings, string>>;

/**
 * The server's address is kept inside `.git`, which no clone brings along: a stranger's repository
 * must not be able to say where your token is sent, nor how often your model is woken.
 */
export function localFileOf({ commonFolder }: Worktree): string {
  return join(commonFolder, 'boardcast.json');
}

/** A worktree without the file, because it is uncommitted or on an old branch, borrows another's. */
export function sharedFileOf(worktree: Worktree): string | undefined {
  const own = join(worktree.root, SHARED_FILE);
  if (existsSync(own)) return own;
  return worktreesOf(worktree)
    .map(({ root }) => join(root, SHARED_FILE))
    .find((file) => existsSync(file));
}

export function settingsOf(worktree: Worktree): RepositorySettings {
  return {
    ...read(sharedFileOf(worktree), { project: 'string', strict: 'boolean', server: 'string' }),
    ...read(localFileOf(worktree), { url: 'string', wakings: 'number' }),
  };
}

/** Nothing for the local server. A clone must not fall back on that if the others are elsewhere. */
export function urlOf({ url, server }: RepositorySettings): string | undefined {
  if (url !== undefined || server === undefined) return url;
  if (!URL.canParse(server)) throw invalid(SHARED_FILE, '"server" must be a URL');
  const command = `boardcast init --url ${shellWord(new URL(server).href.replace(/\/$/, ''))}`;
  const message = `this repository's board is on a server that this clone has not been given. If the user trusts that address with their token, they must run: ${command}`;
  throw new BoardcastError('invalid', message, { field: 'url' });
}

function read(file: string | undefined, types: Types): RepositorySettings {
  if (file === undefined || !existsSync(file)) return {};
  let settings: unknown;
  try {
    settings = parse(readFileSync(file, 'utf8').trim() || '{}');
  } catch (error) {
    throw invalid(file, `is not JSON in UTF-8 (${messageOf(error)})`);
  }
  if (typeof settings !== 'object' || settings === null) throw invalid(file, 'must hold an object');
  for (const [name, value] of Object.entries(settings)) {
    const type = Object.hasOwn(types, name) && types[name as keyof Types];
    if (!type) throw invalid(file, `has "${name}"; it takes only ${Object.keys(types).join(', ')}`);
    if (typeof value !== type) throw invalid(file, `"${name}" must be a ${type}`);
  }
  return settings;
}

/** The parser for comments and trailing commas is loaded only for a file that has some. */
function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const lenient = createRequire(import.meta.url)('jsonc-parser') as typeof import('jsonc-parser');
    const faults: ParseError[] = [];
    const value: unknown = lenient.parse(text, faults, { allowTrailingComma: true });
    if (faults.length > 0) throw error;
    return value;
  }
}
