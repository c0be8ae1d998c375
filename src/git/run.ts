// Runs git.
import type { SpawnOptions, SpawnSyncOptions } from 'node:child_process';
import { existsSync, lstatSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';

/** Many hooks start no program, and to load this would add a twentieth to them. */
export function childProcess(): typeof import('node:child_process') {
  return createRequire(import.meta.url)('node:child_process') as ReturnType<typeof childProcess>;
}

/** What git prints, without the last line break. */
export function git(words: string[], options: SpawnSyncOptions = {}): string {
  const { status, stdout, stderr, error } = childProcess().spawnSync('git', words, {
    maxBuffer: Infinity,
    ...options,
  });
  if (status === 0) return stdout.toString().replace(/\n$/, '');
  throw new Error(`git ${words[0]} failed: ${error?.message ?? stderr.toString()}`);
}

/** For questions that git answers with a failure when the answer is "none". */
export function gitOrNothing(words: string[], cwd?: string): string | undefined {
  try {
    return git(words, { cwd });
  } catch {
    return undefined;
  }
}

/** Git sets these for its own hooks. Left in, they would answer for the wrong worktree. */
const OF_THE_CALLER = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX)$/;

export function withoutCallersGit(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !OF_THE_CALLER.test(name));
  return Object.fromEntries(inherited);
}

/** Asks about the repository in a folder, while the hook does other things. */
export function askGit(
  cwd: string,
  words: string[],
  input?: string,
  options?: Pick<SpawnOptions, 'detached' | 'timeout'>,
): Promise<string> {
  // Otherwise `status` rewrites the index, and its lock fails the agent's own `git add`.
  const env = { ...withoutCallersGit(), GIT_OPTIONAL_LOCKS: '0' };
  return new Promise((resolve, reject) => {
    const stdio = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'] as const;
    const child = childProcess().spawn('git', words, { cwd, env, stdio: [...stdio], ...options });
    let [output, errors] = ['', ''];
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (output += text));
    child.stderr?.on('data', (text: Buffer) => (errors += text.toString()));
    child.stdin?.on('error', () => {}).end(input);
    child.on('error', reject).on('close', (code) => {
      const command = words.find((word) => /^[a-z][a-z-]*$/.test(word));
      if (code === 0) resolve(output);
      else reject(new Error(`git ${command} failed: ${errors.trim()}`));
    });
  });
}

/** The fields of an answer to `-z`. */
export function fieldsOf(output: string): string[] {
  return output.split('\0').filter(Boolean);
}

/** Each commit of a `log -z` whose format begins with `%x01`: that line, and then its files. */
export function commitsOf(log: string): string[][] {
  return log
    .split('\x01')
    .slice(1)
    .map((entry) => fieldsOf(entry.replace('\0\n', '\0')));
}

export function literally(file: string): string {
  return `:(literal)${file}`;
}

export interface DirtyFile {
  file: string;
  isStaged: boolean;
  /** The working copy differs from the index. */
  isUnstaged: boolean;
  isTracked: boolean;
  isUnmerged?: true;
}

export interface Status {
  /** Nothing before the first commit. */
  head: string | undefined;
  dirty: DirtyFile[];
  askedAtMs: number;
}

/** How many words stand before the path, in each kind of entry of `--porcelain=v2`. */
const WORDS_BEFORE_PATH: Record<string, number> = { '1': 8, u: 10, '?': 1 };
const FILES_IN_A_COMMAND = 100;
const STATUS = 'status --porcelain=v2 -z --branch --no-ahead-behind --no-renames'.split(' ');
const UNTRACKED = 'ls-files -z --others --exclude-standard'.split(' ');

/**
 * The files that differ from the last commit, those in submodules too. With `among` it answers for
 * at least those files, and need not look at the rest.
 */
export async function statusOf(
  root: string,
  among?: string[],
  withUntracked = true,
  cores = availableParallelism(),
): Promise<Status> {
  const askedAtMs = Date.now() + 1;
  const isNarrow =
    among && among.length <= FILES_IN_A_COMMAND && !among.some((file) => isNested(root, file));
  // No pathspec at all would be asking for every file.
  const pathspecs = isNarrow ? (among.length > 0 ? among : ['.git']).map(literally) : [];
  // `status` looks for untracked files only after the others, so a second git does that beside it,
  // if the hook and the first leave it a core. But only `status` sees those of a submodule.
  const isSplit =
    withUntracked && pathspecs.length === 0 && cores > 2 && !existsSync(join(root, '.gitmodules'));
  // In this order, a file that is added between the two is seen twice rather than not at all.
  const [untracked, tracked] = await Promise.all([
    isSplit ? askGit(root, UNTRACKED) : '',
    askGit(root, [...STATUS, withUntracked && !isSplit ? '-uall' : '-uno', '--', ...pathspecs]),
  ]);
  const entries = [...fieldsOf(tracked), ...fieldsOf(untracked).map((file) => `? ${file}`)];
  const dirty: DirtyFile[] = [];
  for (const entry of entries) {
    const words = entry.split(' ');
    const [kind = '', change = '', submodule = ''] = words;
    if (kind === '#') continue;
    const file = words.slice(WORDS_BEFORE_PATH[kind]).join(' ').replace(/\/$/, '');
    const isTracked = kind !== '?';
    if (isTracked ? /^S.(M.|.U)/.test(submodule) : entry.endsWith('/')) {
      // No commit of the outer repository can contain these.
      const outside = { isStaged: false, isUnstaged: false, isTracked: false };
      const inner = await statusOf(join(root, file));
      for (const each of inner.dirty) dirty.push({ ...outside, file: `${file}/${each.file}` });
    } else {
      const isStaged = isTracked && change[0] !== '.';
      const isUnstaged = !isTracked || change[1] !== '.';
      dirty.push({ file, isTracked, isStaged, isUnstaged, isUnmerged: kind === 'u' || undefined });
    }
  }
  return { head: /^# branch.oid (\w+)/.exec(entries[0] ?? '')?.[1], dirty, askedAtMs };
}

/** A pathspec doesn't reach into a submodule. */
function isNested(root: string, file: string): boolean {
  const folders = file.split('/').slice(0, -1);
  return folders.some((_, depth) => {
    try {
      return lstatSync(join(root, ...folders.slice(0, depth + 1), '.git'));
    } catch {
      return false;
    }
  });
}
