import { existsSync, lstatSync, readFileSync, renameSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { shellWord } from '../../protocol/text.js';
import { git, gitOrNothing } from '../git.js';
import { isExecutable, type Launcher } from '../launcher.js';
import { type Change, deleting, writing } from './changes.js';

const BLOCK = /# >>> boardcast[^]*?# <<< boardcast\r?\n/;
const SHELL_SHEBANG = /^#!.*\b(ba|da|k|z)?sh\b.*\n/;
const SHEBANG = '#!/bin/sh\n';
const SET_ASIDE = '.before-boardcast';
const RUN_SET_ASIDE = `if [ -x "$0${SET_ASIDE}" ]; then exec "$0${SET_ASIDE}" "$@"; fi\n`;

export interface GitHook {
  /** What git runs before a commit in this worktree. */
  entry: string;
  /** Where the guard belongs. Husky generates its entries, and runs the script one folder up. */
  script: string;
  /** `core.hooksPath`, if it is relative: then each worktree has hooks of its own. */
  relativePath: string | undefined;
  /** Whether every repository of this user runs it. */
  isShared: boolean;
}

export function gitHookAt(root: string): GitHook {
  const folder = resolve(root, git(['rev-parse', '--git-path', 'hooks'], { cwd: root }));
  const setting = gitOrNothing(['config', '--show-scope', '--type=path', 'core.hooksPath'], root);
  const [scope = 'local', path] = setting?.split('\t') ?? [];
  const relativePath = path && !isAbsolute(path) ? path : undefined;
  const isHusky = basename(folder) === '_' && basename(dirname(folder)) === '.husky';
  return {
    entry: join(folder, 'pre-commit'),
    script: join(isHusky ? dirname(folder) : folder, 'pre-commit'),
    relativePath,
    isShared: !relativePath && !['local', 'worktree'].includes(scope),
  };
}

export function mentionsGuard({ script }: GitHook): boolean {
  return /boardcast(\.cjs'?)? guard\b/.test(bytesOf(script));
}

/**
 * A shell script gets the guard as its first lines, and keeps its name, which many of them read.
 * Any other hook is set aside, and run after the guard.
 */
export function addGuard(hook: GitHook, launcher: Launcher): Change[] {
  const { script, entry } = hook;
  const block = Buffer.from(guardLines(launcher)).toString('latin1');
  const text = bytesOf(script);
  const write = (after: string, mode?: number): Change[] => [
    writing(script, Buffer.from(after, 'latin1'), mode),
  ];

  if (BLOCK.test(text)) {
    const after = text.replace(BLOCK, () => block);
    if (script === entry && !isExecutable(script)) return write(after, 0o755);
    return after === text ? [] : write(after);
  }
  if (mentionsGuard(hook)) return [];
  const kind = lstatSync(script, { throwIfNoEntry: false });
  if (!kind) return write(SHEBANG + block, 0o755);

  const shebang = SHELL_SHEBANG.exec(text)?.[0] ?? '';
  if (script !== entry || (kind.isFile() && isExecutable(script) && shebang)) {
    return write(shebang + block + text.slice(shebang.length));
  }
  if (existsSync(script + SET_ASIDE)) {
    throw new Error(`${script + SET_ASIDE} is in the way; merge it into ${script}, or delete it`);
  }
  return [moving(script, script + SET_ASIDE), ...write(SHEBANG + block + RUN_SET_ASIDE, 0o755)];
}

export function removeGuard({ script }: GitHook): Change[] {
  const text = bytesOf(script);
  if (!BLOCK.test(text)) return [];
  const rest = text.replace(BLOCK, '');
  if (
    rest === SHEBANG + RUN_SET_ASIDE &&
    lstatSync(script + SET_ASIDE, { throwIfNoEntry: false })
  ) {
    return [moving(script + SET_ASIDE, script)];
  }
  return [rest === SHEBANG ? deleting(script) : writing(script, Buffer.from(rest, 'latin1'))];
}

/** Somebody who has no Boardcast, or has moved it, can still commit. */
function guardLines(launcher: Launcher): string {
  const [program, ...files] = launcher.map(shellWord);
  const tests = [`command -v ${program} >/dev/null`, ...files.map((file) => `[ -f ${file} ]`)];
  return `# >>> boardcast: refuses a commit that touches another agent's claim
if ${tests.join(' && ')}; then
  ${[program, ...files].join(' ')} guard || exit $?
else
  echo "boardcast: warning: not found, so this commit was not checked for claims" >&2
fi
# <<< boardcast
`;
}

function moving(from: string, to: string): Change {
  return { verb: 'move', file: `${from} to ${basename(to)}`, make: () => renameSync(from, to) };
}

/** One character for each byte, so that a script in any encoding is written back as it was. */
function bytesOf(file: string): string {
  return existsSync(file) ? readFileSync(file, 'latin1') : '';
}
