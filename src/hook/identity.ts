import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { homedir, hostname, userInfo } from 'node:os';
import { basename, join } from 'node:path';
import { DEFAULT_PROJECT } from '../protocol/names.js';
import { clip, oneLine } from '../protocol/text.js';
import { type Worktree, worktreeAt } from '../git/worktree.js';
import { callingSession, type Naming } from './sessions.js';
import { settingsOf, urlOf } from './settings.js';
import { ownerToken } from './stores.js';

export interface Identity {
  agent: string;
  project: string;
  url: string | undefined;
  token: string | (() => string | undefined) | undefined;
}

/** Who acts in a folder, and on which board, when no flag says so. Every command asks here. */
export function defaultIdentity(folder = process.cwd(), given?: Partial<Identity>): Identity {
  const worktree = worktreeAt(folder);
  const agent = givenName() ?? (worktree && callingSession(worktree)?.agent) ?? usualName(worktree);
  return { agent, ...boardOf(worktree, given) };
}

export function givenName(): string | undefined {
  return variable('AGENT');
}

/** The name of the first session in a worktree, and of a person's commands there. */
export function usualName(worktree: Worktree | undefined): string {
  return worktree ? worktreeName(worktree) : userName();
}

export function namingOf(worktree: Worktree | undefined, { agent }: Partial<Identity>): Naming {
  return { given: agent ?? givenName(), usual: usualName(worktree) };
}

/** The same in each of its worktrees. */
export function cloneName(worktree: Worktree): string {
  const { commonFolder } = worktree;
  const root = commonFolder.replace(/[\\/]\.git$/, '');
  return usualName({ root, gitFolder: commonFolder, commonFolder });
}

export function boardOf(
  worktree: Worktree | undefined,
  given: Partial<Identity> = {},
): Omit<Identity, 'agent'> {
  const settings = worktree ? settingsOf(worktree) : {};
  const url = given.url ?? variable('URL') ?? urlOf(settings);
  // Asked for late, since the server may be yet to start, and its first token yet to be made.
  const owners = (): string | undefined => ownerToken(url, worktree, defaultDataFolder());
  return {
    project: given.project ?? variable('PROJECT') ?? settings.project ?? DEFAULT_PROJECT,
    url,
    token: given.token ?? variable('TOKEN') ?? owners,
  };
}

/** The secret itself, for a request that no client makes. */
export function secretOf(token: Identity['token']): string | undefined {
  return typeof token === 'function' ? token() : token?.trim() || undefined;
}

const USUAL_WAKINGS = 10;

/** How often in a row news may wake a session, or keep it from stopping. */
export function wakingsOf(worktree: Worktree | undefined): number {
  const given = variable('WAKINGS');
  // Whoever writes `off` or `no` means none.
  if (given !== undefined) return Math.max(0, Number(given) || 0);
  return (worktree && settingsOf(worktree).wakings) ?? USUAL_WAKINGS;
}

export function defaultDataFolder(): string {
  return variable('DATA') ?? join(homedir(), '.boardcast');
}

/** Six digits of FNV-1a: `node:crypto` is slow to load, and nothing here is secret. */
export function shortHash(text: string | Buffer): string {
  let hash = 0x811c9dc5;
  for (const byte of Buffer.from(text)) hash = Math.imul(hash ^ byte, 0x01000193);
  return (hash >>> 8).toString(16).padStart(6, '0');
}

/** The hash keeps apart checkouts whose folders have one name, on this machine or another. */
function worktreeName({ root, commonFolder }: Worktree): string {
  const folder = clip(oneLine(basename(root)).replaceAll('@', '-'), 40) || 'root';
  return `${folder}@${shortHash(`${firstHostName(commonFolder)}:${root}`)}`;
}

/** Some MCP clients pass on `$NAME` or `${env:NAME}` as it stands when the variable is unset. */
function variable(suffix: string): string | undefined {
  const name = `BOARDCAST_${suffix}`;
  const value = process.env[name];
  return !value || (value.startsWith('$') && value.includes(name)) ? undefined : value;
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no entry in the password file.
    return process.env.USER || process.env.USERNAME || 'user';
  }
}

/**
 * Whether all work stops, or none does, while the board can't be asked. Nothing if the user hasn't
 * said. Settings that can't be read may have asked for it, so they count as if they had.
 */
export function strictness(
  { strict }: { strict?: true },
  folder = process.cwd(),
): boolean | undefined {
  const given = variable('STRICT');
  if (strict ?? given) return strict ?? !['0', 'false', 'no'].includes(given ?? '');
  try {
    const worktree = worktreeAt(folder);
    return worktree && settingsOf(worktree).strict;
  } catch {
    return true;
  }
}

const BOOT_ID = '/proc/sys/kernel/random/boot_id';

/**
 * The name that this machine had when it first worked in a repository. A laptop's name changes with
 * its network, and an agent's name must not, so it is noted in the repository's `.git` folder.
 */
function firstHostName(gitFolder: string): string {
  const [current = ''] = hostname().split('.');
  const file = join(gitFolder, 'boardcast-host');
  try {
    const machine = machineOf(gitFolder);
    const [notedBy, noted] = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
    if (notedBy === machine && noted) return noted;
    writeFileSync(file, `${machine}\n${current}\n`);
  } catch {
    // A sandbox may keep `.git` read-only. The first command outside it makes the note.
  }
  return current;
}

/**
 * Agents in copies of one checkout, at one path, are kept apart only by their hosts' names, so a
 * copy must not believe the note. A copied folder has another inode, each container of an image has
 * a root of its own, and each clone of a Linux machine has its own boot.
 */
function machineOf(gitFolder: string): string {
  const boot = existsSync(BOOT_ID) ? readFileSync(BOOT_ID, 'utf8').trim() : '';
  return [statSync(gitFolder).ino, statSync('/').birthtimeMs, boot].join(' ');
}
