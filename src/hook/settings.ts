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
  land?: Partial<LandSettings>;
}

export interface LandSettings {
  check?: string;
  setup?: string;
  approvals: number;
  push: boolean;
  /** For the setup, and again for the check. */
  timeoutSeconds: number;
  /** Ignored files that a new worktree needs, such as `.env`. */
  copy: string[];
}

export const USUAL_LANDING: LandSettings = {
  approvals: 0,
  push: false,
  timeoutSeconds: 30 * 60,
  copy: [],
};

const KINDS = {
  string: (value: unknown) => typeof value === 'string',
  boolean: (value: unknown) => typeof value === 'boolean',
  number: (value: unknown) => typeof value === 'number',
  'command line': (value: unknown) => typeof value === 'string' && /\S/.test(value),
  'whole number': (value: unknown) => Number.isInteger(value) && Number(value) >= 0,
  'number above 0': (value: unknown) => typeof value === 'number' && value > 0,
  'list of strings': (value: unknown) =>
    Array.isArray(value) && value.every((item) => typeof item === 'string'),
};

interface Types {
  [name: string]: keyof typeof KINDS | Types;
}

const SHARED: Types = {
  project: 'string',
  strict: 'boolean',
  server: 'string',
  land: {
    check: 'command line',
    setup: 'command line',
    approvals: 'whole number',
    push: 'boolean',
    timeoutSeconds: 'number above 0',
    copy: 'list of strings',
  },
};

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
    ...read(sharedFileOf(worktree), SHARED),
    ...read(localFileOf(worktree), { url: 'string', wakings: 'number' }),
  };
}

/** From the text of a shared file, which `where` names. Nothing if it doesn't speak of landing. */
export function landSettingsIn(text: string, where: string): LandSettings | undefined {
  const { land } = settingsIn(text, where, SHARED);
  return land && { ...USUAL_LANDING, ...land };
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
  return settingsIn(readFileSync(file, 'utf8'), file, types);
}

function settingsIn(text: string, file: string, types: Types): RepositorySettings {
  let settings: unknown;
  try {
    settings = parse(text.trim() || '{}');
  } catch (error) {
    throw invalid(file, `is not JSON in UTF-8 (${messageOf(error)})`);
  }
  return checked(settings, file, types);
}

function checked(settings: unknown, file: string, types: Types): object {
  if (typeof settings !== 'object' || settings === null) throw invalid(file, 'must hold an object');
  for (const [name, value] of Object.entries(settings)) {
    const type = Object.hasOwn(types, name) && types[name];
    if (!type) throw invalid(file, `has "${name}"; it takes only ${Object.keys(types).join(', ')}`);
    if (typeof type === 'object') checked(value, `"${name}" in ${file}`, type);
    else if (!KINDS[type](value)) throw invalid(file, `"${name}" must be a ${type}`);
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
