import { lstatSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { shellWord } from '../../protocol/text.js';
import { throughLinks } from '../../git/worktree.js';
import { type Launcher, isExecutable } from '../../hook/programs.js';
import { bytesOf, type GitHook, mentionsGuard } from '../../hook/pre-commit.js';
import { type Change, deleting, writing } from './changes.js';

const BLOCK = /# >>> boardcast[^]*?# <<< boardcast\r?\n/;
const SHELL_SHEBANG = /^#!.*\b(ba|da|k|z)?sh\b.*\n/;
const SHEBANG = '#!/bin/sh\n';
const SET_ASIDE = '.before-boardcast';
/**
 * Hooks read their own name, and look for files beside and above them. So one that is moved keeps its
 * name, in a folder next to the old one, with links to all that stood beside it.
 */
const RUN_SET_ASIDE = `hooks=$(CDPATH= cd -P -- "$(dirname -- "$0")" && pwd)
aside="$hooks${SET_ASIDE}"
[ -x "$aside/pre-commit" ] || exit 0
for file in "$hooks"/* "$hooks"/.[!.]*; do
  link="$aside/\${file##*/}"
  [ ! -e "$file" ] || [ -e "$link" ] || ln -sf "../\${hooks##*/}/\${file##*/}" "$link"
done
exec "$aside/pre-commit" "$@"
`;
/** The first release renamed it in place. */
const RUN_RENAMED = `if [ -x "$0${SET_ASIDE}" ]; then exec "$0${SET_ASIDE}" "$@"; fi\n`;

export function hasRenamedHook({ script }: GitHook): boolean {
  return bytesOf(script).endsWith(RUN_RENAMED) && isPresent(script + SET_ASIDE);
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

  const setAside = (from: string): Change[] => {
    const to = asideOf(script);
    if (isPresent(to))
      throw new Error(`${to} is in the way; merge it into ${script}, or delete it`);
    const ignoring = writing(join(dirname(to), '.gitignore'), '*\n!pre-commit\n!.gitignore\n');
    return [moving(from, to), ignoring, ...write(SHEBANG + block + RUN_SET_ASIDE, 0o755)];
  };

  if (hasRenamedHook(hook) && text.replace(BLOCK, '') === SHEBANG + RUN_RENAMED) {
    return setAside(script + SET_ASIDE);
  }
  if (BLOCK.test(text)) {
    const after = text.replace(BLOCK, () => block);
    if (script === entry && !isExecutable(script)) return write(after, 0o755);
    return after === text ? [] : write(after);
  }
  if (mentionsGuard(script)) return [];
  const kind = lstatSync(script, { throwIfNoEntry: false });
  if (!kind) return write(SHEBANG + block, 0o755);

  const shebang = SHELL_SHEBANG.exec(text)?.[0] ?? '';
  if (script !== entry || (kind.isFile() && isExecutable(script) && shebang)) {
    return write(shebang + block + text.slice(shebang.length));
  }
  return setAside(script);
}

export function removeGuard(hook: GitHook): Change[] {
  const { script } = hook;
  const text = bytesOf(script);
  if (!BLOCK.test(text)) return [];
  const rest = text.replace(BLOCK, '');
  if (rest === SHEBANG + RUN_RENAMED && hasRenamedHook(hook))
    return [moving(script + SET_ASIDE, script)];
  const aside = asideOf(script);
  if (rest === SHEBANG + RUN_SET_ASIDE && isPresent(aside)) {
    const folder = dirname(aside);
    const make = (): void => rmSync(folder, { recursive: true });
    return [moving(aside, script), { verb: 'delete', file: folder, make }];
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

function asideOf(script: string): string {
  return join(throughLinks(dirname(script)) + SET_ASIDE, 'pre-commit');
}

/** Also for a link that leads nowhere. */
function isPresent(file: string): boolean {
  return lstatSync(file, { throwIfNoEntry: false }) !== undefined;
}

function moving(from: string, to: string): Change {
  const make = (): void => {
    mkdirSync(dirname(to), { recursive: true });
    renameSync(from, to);
  };
  return { verb: 'move', file: from, to, make };
}
