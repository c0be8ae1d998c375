// Reads a line for the shell well enough to see what it runs, and where. It expands nothing.
import { homedir } from 'node:os';
import { basename, resolve } from 'node:path';

export interface ShellCommand {
  cwd: string;
  program: string;
  words: string[];
  /** The files that it plainly writes, as absolute paths. */
  writes: string[];
}

const HERE_DOCUMENT = /(?<!<)<<-?[ \t]*\\?(['"]?)(\w+)\1(.*)\n(?:[^]*?\n)??[ \t]*\2$/gm;
const SUBSTITUTION = String.raw`\$\((?:[^()]|\([^()]*\))*\)|\x60[^\x60]*\x60`;
const WORD = String.raw`(?:'[^']*'|"(?:\\[^]|[^"\\])*"|\\[^]|${SUBSTITUTION}|[^\s;&|()<>'"\\])+`;
const TOKEN = new RegExp(String.raw`#.*|\\\n|[\d&]?[<>]+[&|]?|[;&|()\n]|${WORD}`, 'g');
const QUOTED = /'([^']*)'|"((?:\\[^]|[^"\\])*)"|\\([^])/g;

const KEYWORD = /^(\w+=[^]*|if|then|elif|else|while|until|do|!|\{)$/;
const SHELL = /^(ba|da|k|z|fi)?sh$/;
/** Programs that run the rest of their words, after some of their own. */
const WRAPPER = /^(env|command|exec|time|timeout|nice|nohup|sudo|xargs|flock|npx|boardcast)$/;

export function commandsOf(line: string, startingIn: string): ShellCommand[] {
  const commands: ShellCommand[] = [];
  const outerFolders: string[] = [];
  let cwd = startingIn;
  let words: string[] = [];
  let outputs: string[] = [];
  let redirection = '';

  for (const [token] of `${line.replace(HERE_DOCUMENT, '$3')}\n`.matchAll(TOKEN)) {
    if (/^(#|\\\n$)/.test(token)) continue;
    if (/^[\d&]?[<>]/.test(token)) redirection = token;
    else if (!/^[;&|()\n]$/.test(token)) {
      const inner = /^(?:\w+=)?"?\$\(([^]*)\)"?$/.exec(token)?.[1];
      if (inner) commands.push(...commandsOf(inner, cwd));
      if (!redirection) words.push(unquoted(token));
      else if (/>\|?$/.test(redirection)) outputs.push(resolve(cwd, unquoted(token)));
      redirection = '';
    } else {
      const [program = '', ...rest] = unwrapped(words);
      if (program === 'pushd' || token === '(') outerFolders.push(cwd);
      if (program === 'cd' || program === 'pushd') cwd = folderAfter(cwd, rest.at(-1) ?? homedir());
      else if (words.length + outputs.length > 0) {
        const writes = [...outputs, ...writtenBy(program, rest).map((file) => resolve(cwd, file))];
        commands.push({ cwd, program, words: rest, writes });
        commands.push(...commandsOf(scriptOf(program, rest), cwd));
      }
      if (program === 'popd' || token === ')') cwd = outerFolders.pop() ?? cwd;
      [words, outputs] = [[], []];
    }
  }
  return commands;
}

/** Whether only the shell can tell what a word stands for. */
export function isComputed(word: string): boolean {
  return /[$`]/.test(word);
}

/** A computed folder is most often the top of the same worktree. */
export function folderAfter(cwd: string, target: string): string {
  return isComputed(target) || target === '-' ? cwd : resolve(cwd, target);
}

function unquoted(token: string): string {
  return token
    .replace(/^~(?=\/|$)/, homedir)
    .replace(
      QUOTED,
      (_, single?: string, double?: string, escaped?: string) =>
        single ?? escaped ?? double?.replace(/\\(["\\$`])/g, '$1') ?? '',
    );
}

function unwrapped(words: string[]): string[] {
  const [path = '', ...rest] = words;
  if (KEYWORD.test(path)) return unwrapped(rest);
  const program = basename(path);
  const isOfInterest = (word: string): boolean =>
    /^(git|sed|perl)$/.test(basename(word)) || SHELL.test(basename(word));
  const inner = WRAPPER.test(program) ? rest.findIndex(isOfInterest) : -1;
  if (inner < 0) return [program, ...rest];
  return unwrapped([...rest.slice(inner), ...(program === 'xargs' ? ['$INPUT'] : [])]);
}

function scriptOf(program: string, words: string[]): string {
  if (program === 'eval') return words.join(' ');
  const flag = SHELL.test(program) ? words.findIndex((word) => /^-\w*c$/.test(word)) : -1;
  return flag < 0 ? '' : (words[flag + 1] ?? '');
}

/** Some of these are no files, such as sed's script. That does no harm: nobody holds them. */
function writtenBy(program: string, words: string[]): string[] {
  const operands = words.filter((word) => word && !word.startsWith('-'));
  if (/^(rm|mv|tee|touch|truncate|chmod)$/.test(program)) return operands;
  if (/^(cp|ln|install)$/.test(program)) return operands.slice(-1);
  const isInPlace = words.some((word) => /^(-[a-zA-Z0]*i|--in-place)/.test(word));
  return /^(g?sed|perl)$/.test(program) && isInPlace ? operands : [];
}
