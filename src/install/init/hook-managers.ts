// Tools that write git's hooks from a file of their own, and so erase a guard that isn't in that file.
import { existsSync } from 'node:fs';
import { extname, join } from 'node:path';
import { textOf } from '../../git/worktree.js';
import type { Launcher } from '../../hook/programs.js';
import { mentionsGuard } from '../../hook/pre-commit.js';
import { shellWord } from '../../protocol/text.js';
import { editJson, type JsonPath } from './json-document.js';
import { addToToml, addToYaml, readYaml, withoutOwnLines } from './marked-lines.js';
import type { FileEdit } from './changes.js';

export interface HookManager {
  name: string;
  /** Its settings, from the top of the worktree. */
  file: string;
  /** Nothing for settings in a form that must be edited by hand. */
  edit: FileEdit | undefined;
  /** Its other files, which should not have the guard. */
  others?: FileEdit[];
  /** The arguments with which it checks its settings, and runs nothing. */
  validation?: string[];
}

const OWN_PREFIX = /^sh -c .*? guard; fi'(?: \|\| exit \$\?; |$)/;
/** In the order in which lefthook looks for them. It loads one main file, and one local. */
const LEFTHOOK_ENDINGS = ['.yml', '.yaml', '.json', '.jsonc', '.toml'];
const LEFTHOOK_NAMES = ['lefthook', '.lefthook', '.config/lefthook'];

export function hookManagerAt(root: string, isLocal = false): HookManager | undefined {
  return lefthookAt(root, isLocal) ?? preCommitAt(root) ?? simpleGitHooksAt(root);
}

/** One command that passes for somebody who has no Boardcast. */
export function guardCommand(launcher: Launcher): string {
  const words = launcher.map((word) => (shellWord(word) === word ? word : JSON.stringify(word)));
  return `sh -c ${shellWord(`if ${presenceTest(words)}; then ${words.join(' ')} guard; fi`)}`;
}

/** A shell's test of whether a launcher, given as quoted words, is on this machine. */
export function presenceTest([program, file]: string[]): string {
  return file ? `[ -f ${file} ]` : `command -v ${program} >/dev/null`;
}

function filesAt(root: string, names: string[], endings: string[]): string[] {
  return endings
    .flatMap((ending) => names.map((name) => name + ending))
    .filter((file) => existsSync(join(root, file)));
}

function lefthookAt(root: string, isLocal: boolean): HookManager | undefined {
  const [main] = filesAt(root, LEFTHOOK_NAMES, LEFTHOOK_ENDINGS);
  const localNames = LEFTHOOK_NAMES.map((name) => `${name}-local`);
  const locals = filesAt(root, localNames, LEFTHOOK_ENDINGS);
  // A file that has only the guard would hide the user's own.
  const theirs = locals.find((file) => withoutOwnLines(`${textOf(join(root, file))}\n`).trim());
  const local = theirs ?? main?.replace(/\.\w+$/, '-local.yml');
  const isThere = locals.some((file) => mentionsGuard(join(root, file)));
  const file = isLocal || isThere ? local : (main ?? theirs);
  if (!file) return undefined;
  const others = locals.filter((each) => each !== file).map(lefthookEdit);
  return { name: 'lefthook', file, edit: lefthookEdit(file), others };
}

function lefthookEdit(file: string): FileEdit {
  const path = ['pre-commit', 'commands'];
  const job = (launcher: Launcher): { run: string } => ({ run: guardCommand(launcher) });
  if (extname(file).startsWith('.json')) {
    return {
      file,
      add: (text, launcher) =>
        editJson(text, (document) => document.set([...path, 'boardcast'], job(launcher))),
      remove: (text) => editJson(text, (document) => document.remove([...path, 'boardcast'])),
    };
  }
  const add: FileEdit['add'] = (text, launcher) =>
    extname(file) === '.toml'
      ? addToToml(text, [...path, 'boardcast'], job(launcher))
      : addToYaml(text, path, { boardcast: job(launcher) });
  return { file, add, remove: withoutOwnLines };
}

function preCommitAt(root: string): HookManager | undefined {
  const [file] = filesAt(root, ['.pre-commit-config'], ['.yaml']);
  if (!file) return undefined;
  const add: FileEdit['add'] = (text, launcher) => {
    const hook = {
      id: 'boardcast',
      entry: guardCommand(launcher),
      name: 'boardcast',
      language: 'system',
      always_run: true,
      pass_filenames: false,
      ...stagesFor(readYaml(text).default_stages),
    };
    return addToYaml(text, ['repos'], [{ repo: 'local', hooks: [hook] }]);
  };
  const edit = { file, add, remove: withoutOwnLines };
  return { name: 'pre-commit', file, edit, validation: ['validate-config', file] };
}

/**
 * Before 3.2 the stage is called `commit`, and since 4.0 that name draws a warning. So it is named
 * only where the file's default leaves it out, and then as the file names its stages.
 */
function stagesFor(usual: unknown): { stages?: string[] } {
  if (!Array.isArray(usual) || usual.includes('commit') || usual.includes('pre-commit')) return {};
  return {
    stages: [usual.some((each) => String(each).startsWith('pre-')) ? 'pre-commit' : 'commit'],
  };
}

function simpleGitHooksAt(root: string): HookManager | undefined {
  const name = 'simple-git-hooks';
  const [own] = filesAt(root, [`.${name}`, name], ['.cjs', '.js', '.mjs', '.json']);
  if (own) {
    return { name, file: own, edit: own.endsWith('.json') ? commandEdit(own, []) : undefined };
  }
  const isInPackage = /"simple-git-hooks"\s*:\s*\{/.test(textOf(join(root, 'package.json')) ?? '');
  return isInPackage
    ? { name, file: 'package.json', edit: commandEdit('package.json', [name]) }
    : undefined;
}

function commandEdit(file: string, above: JsonPath): FileEdit {
  const path = [...above, 'pre-commit'];
  const rewrite = (text: string, guard?: string): string =>
    editJson(text, (document) => {
      const now = (document.get(path) ?? '') as string;
      const theirs = now.replace(OWN_PREFIX, '');
      const command = guard ? [guard, theirs].filter(Boolean).join(' || exit $?; ') : theirs;
      if (command) document.set(path, command);
      else document.remove(path);
    });
  return {
    file,
    add: (text, launcher) => rewrite(text, guardCommand(launcher)),
    remove: (text) => rewrite(text),
  };
}
