// Tools that write git's hooks from a file of their own, and so erase a guard that isn't in that file.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { shellWord } from '../../protocol/text.js';
import { textOf } from '../../git/worktree.js';
import type { Launcher } from '../../hook/launcher.js';
import { editJson, type JsonPath } from './json-document.js';
import type { FileEdit } from './wiring.js';

export interface HookManager {
  name: string;
  /** Its settings, from the top of the worktree. */
  file: string;
  /** Nothing for settings in a form that must be edited by hand. */
  edit: FileEdit | undefined;
}

const OWN_LINES = /^ *# >>> boardcast\r?\n[^]*?# <<< boardcast\r?\n/m;
const OWN_PREFIX = /^sh -c .*? guard; fi'(?: \|\| exit \$\?; |$)/;

export function hookManagerAt(root: string, isLocal = false): HookManager | undefined {
  const find = (names: string[], ...endings: string[]): string | undefined =>
    names
      .flatMap((name) => endings.map((ending) => name + ending))
      .find((file) => existsSync(join(root, file)));

  const lefthooks = ['lefthook', '.lefthook', '.config/lefthook'];
  const main = find(lefthooks, '.yml', '.yaml', '.toml', '.json', '.jsonc');
  if (main) {
    const local = main.replace(/\.\w+$/, '-local.yml');
    const isThere = OWN_LINES.test(`${textOf(join(root, local))}\n`);
    const file = isLocal || isThere || !/\.ya?ml$/.test(main) ? local : main;
    return { name: 'lefthook', file, edit: yamlEdit(file, lefthook) };
  }
  const config = find(['.pre-commit-config'], '.yaml');
  if (config) return { name: 'pre-commit', file: config, edit: yamlEdit(config, preCommit) };

  const name = 'simple-git-hooks';
  const own = find([`.${name}`, name], '.cjs', '.js', '.mjs', '.json');
  if (own) {
    return { name, file: own, edit: own.endsWith('.json') ? commandEdit(own, []) : undefined };
  }
  const isInPackage = /"simple-git-hooks"\s*:\s*\{/.test(textOf(join(root, 'package.json')) ?? '');
  return isInPackage
    ? { name, file: 'package.json', edit: commandEdit('package.json', [name]) }
    : undefined;
}

/** One command that passes for somebody who has no Boardcast. */
export function guardCommand(launcher: Launcher): string {
  const words = launcher.map((word) => (shellWord(word) === word ? word : JSON.stringify(word)));
  const test = words[1] ? `[ -f ${words[1]} ]` : `command -v ${words[0]} >/dev/null`;
  return `sh -c ${shellWord(`if ${test}; then ${words.join(' ')} guard; fi`)}`;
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

/** Where some lines go among a file's, and how far in. */
type Placement = (
  lines: string[],
  command: string,
) => { at: number; indent: string; add: string[] };

/** Adds lines between two marks, so that every other byte stays. */
function yamlEdit(file: string, place: Placement): FileEdit {
  const remove = (text: string): string => text.replace(OWN_LINES, '');
  const add = (text: string, launcher: Launcher): string => {
    const lineBreak = /\r?\n/.exec(text)?.[0] ?? '\n';
    const lines = remove(text)
      .split(/(?<=\n)/)
      .filter(Boolean);
    const { at, indent, add: own } = place(lines, JSON.stringify(guardCommand(launcher)));
    const block = ['# >>> boardcast', ...own, '# <<< boardcast'].map(
      (line) => indent + line + lineBreak,
    );
    const before = lines
      .slice(0, at)
      .join('')
      .replace(/[^\n]$/, `$&${lineBreak}`);
    return before + block.join('') + lines.slice(at).join('');
  };
  return { file, add, remove };
}

const lefthook: Placement = (lines, command) => {
  const job = ['boardcast:', `  run: ${command}`];
  const inside = (key: string, own: string[]): string[] => [key, ...own.map((line) => `  ${line}`)];
  const hook = keyAt(lines, '', 'pre-commit', 0);
  if (!hook)
    return { at: lines.length, indent: '', add: inside('pre-commit:', inside('commands:', job)) };
  const commands = keyAt(lines, hook.indent, 'commands', hook.at);
  return commands ? { ...commands, add: job } : { ...hook, add: inside('commands:', job) };
};

const preCommit: Placement = (lines, command) => {
  const repos = keyAt(lines, '', 'repos', 0);
  if (!repos) throw new Error('has no `repos:`');
  const fields = [`entry: ${command}`, 'name: boardcast', 'language: system', 'always_run: true'];
  const hook = [...fields, 'pass_filenames: false', 'stages: [pre-commit]'];
  const add = [
    '- repo: local',
    '  hooks:',
    '    - id: boardcast',
    ...hook.map((line) => `      ${line}`),
  ];
  return { ...repos, add };
};

/** The first line under a key of a block, and how far in its members stand. */
function keyAt(
  lines: string[],
  indent: string,
  key: string,
  from: number,
): { at: number; indent: string } | undefined {
  const isContent = (line: string): boolean => !/^\s*(#|$)/.test(line);
  const own = new RegExp(`^${indent}["']?${key}["']? *:(.*)`);
  for (const [index, line] of lines.entries()) {
    if (index < from || !isContent(line)) continue;
    if (!line.startsWith(indent)) return undefined;
    const value = own.exec(line)?.[1];
    if (value === undefined) continue;
    if (isContent(value)) throw new Error(`cannot be edited safely; write \`${key}:\` as a block`);
    const [, spaces = '', dash] =
      /^( *)(-)?/.exec(lines.slice(index + 1).find(isContent) ?? '') ?? [];
    return {
      at: index + 1,
      indent: dash || spaces.length > indent.length ? spaces : `${indent}  `,
    };
  }
  return undefined;
}
