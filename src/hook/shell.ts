// Reads a line for the shell well enough to see what it runs, and where. It expands nothing.
import { homedir } from 'node:os';
import { basename, resolve } from 'node:path';
import parse from 'shell-quote/parse.js';
import { askGit } from '../git/run.js';
import { patchedFiles } from './event.js';

/** A command, and if it is git's, which one. Then `cwd` and `words` are those of the subcommand. */
export interface Step {
  cwd: string;
  program: string;
  verb?: string;
  words: string[];
  /** The files that it plainly writes, as absolute paths. */
  writes: string[];
}

const HERE_DOCUMENT = /(?<!<)<<-?[ \t]*\\?(['"]?)(\w+)\1(.*)\n((?:[^]*?\n)??)[ \t]*\2$/gm;
/** To shell-quote a line break is only a space, and any `#` begins a comment that never ends. */
const [LINE_BREAK, INNER_HASH] = ['\n;\n', '\0'];

const KEYWORD = /^(\w+=[^]*|if|then|elif|else|while|until|do|!|\{)$/;
const SHELL = /^(ba|da|k|z|fi)?sh$/;
/** Programs that run the rest of their words, after some of their own. */
const WRAPPER = /^(env|command|exec|time|timeout|nice|nohup|sudo|xargs|flock|npx|boardcast)$/;
/** Git lets no alias hide these, so there is no need to ask. */
const BUILT_IN =
  /^(add|am|apply|blame|branch|checkout|cherry-pick|clean|commit|config|diff|fetch|grep|log|ls-files|merge|mv|pull|push|rebase|remote|reset|restore|rev-parse|revert|rm|show|stash|status|switch|tag|worktree|)$/;
const ALIASES_DEEP = 3;

export async function stepsOf(line: string, cwd: string, depth = 0): Promise<Step[]> {
  const steps: Step[] = [];
  for (const step of commandsOf(line, cwd)) {
    const { verb = '', words } = step;
    const alias =
      BUILT_IN.test(verb) || depth === ALIASES_DEEP
        ? ''
        : await askGit(step.cwd, ['config', `alias.${verb}`]).catch(() => '');
    const meant = `git ${alias.trim()}`.replace(/^git !/, '');
    const given = words.map((word) => JSON.stringify(word)).join(' ');
    steps.push(...(alias ? await stepsOf(`${meant} ${given}`, step.cwd, depth + 1) : [step]));
  }
  return steps;
}

function commandsOf(line: string, startingIn: string): Step[] {
  const steps: Step[] = [];
  const [outerFolders, documents] = [[] as string[], [] as string[]];
  let [cwd, redirection, input] = [startingIn, '', ''];
  let [words, outputs] = [[] as string[], [] as string[]];
  const text = line
    .replace(HERE_DOCUMENT, (_, _quote, _end, rest: string, body: string) => {
      return `<< ${documents.push(body) - 1} ${rest}`;
    })
    .replace(/\\\n|(?<=\s)\d(?=[<>])/g, '')
    .replace(/(?<=[^\s;&|(])#/g, INNER_HASH);

  for (const token of tokensOf(`${text}\n`.replaceAll('\n', LINE_BREAK))) {
    if (typeof token === 'string') {
      const word = token.replace(/^~(?=\/|$)/, homedir);
      const inner = /^(?:\w+=)?\$\(([^]*)\)$/.exec(word)?.[1];
      if (inner) steps.push(...commandsOf(inner, cwd));
      if (!redirection) words.push(word);
      else if (redirection === '<<') input = documents[Number(word)] ?? '';
      else if (/>\|?$/.test(redirection)) outputs.push(resolve(cwd, word));
      redirection = '';
    } else if (/^&?[<>][^(]*$/.test(token.op)) redirection = token.op;
    else {
      const [program = '', ...rest] = unwrapped(words);
      if (program === 'pushd' || token.op.endsWith('(')) outerFolders.push(cwd);
      if (program === 'cd' || program === 'pushd') cwd = folderAfter(cwd, rest.at(-1) ?? homedir());
      else if (words.length + outputs.length > 0) {
        const written = writtenBy(program, rest, input).map((file) => resolve(cwd, file));
        const step = { cwd, program, words: rest, writes: [...outputs, ...written] };
        steps.push(program === 'git' ? gitStep(step) : step);
        const script = scriptOf(program, rest, input);
        if (script) steps.push(...commandsOf(script, cwd));
      }
      if (program === 'popd' || token.op === ')') cwd = outerFolders.pop() ?? cwd;
      [words, outputs, input] = [[], [], ''];
    }
  }
  return steps;
}

function tokensOf(text: string): (string | { op: string })[] {
  const restored = (word: string): string =>
    word.replaceAll(LINE_BREAK, '\n').replaceAll(INNER_HASH, '#');
  // It throws at a `${` that it can't match, and no variable is expanded here anyway.
  return parse(text.replaceAll('${', '$_{'), (name) => `$${name}`).flatMap((token) => {
    if (typeof token === 'string') return restored(token);
    if ('comment' in token) return tokensOf(token.comment.replace(/^.*/, ''));
    return token.op === 'glob' ? restored(token.pattern) : token;
  });
}

function gitStep(step: Step): Step {
  let { cwd } = step;
  const words = [...step.words];
  while (words[0]?.startsWith('-')) {
    const flag = words.shift() ?? '';
    const value = /^(-[Cc]|--(git-dir|work-tree|namespace))$/.test(flag) ? words.shift() : '';
    if (flag === '-C') cwd = folderAfter(cwd, value ?? '.');
  }
  return { ...step, cwd, verb: words.shift(), words };
}

/** Whether only the shell can tell what a word stands for. */
export function isComputed(word: string): boolean {
  return /[$`]/.test(word);
}

/** A computed folder is most often the top of the same worktree. */
function folderAfter(cwd: string, target: string): string {
  return isComputed(target) || target === '-' ? cwd : resolve(cwd, target);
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

function scriptOf(program: string, words: string[], input: string): string {
  if (program === 'eval') return words.join(' ');
  if (!SHELL.test(program)) return '';
  const flag = words.findIndex((word) => /^-\w*c$/.test(word));
  return flag < 0 ? input : (words[flag + 1] ?? '');
}

/** Some of these are no files, such as sed's script. That does no harm: nobody holds them. */
function writtenBy(program: string, words: string[], input: string): string[] {
  if (program === 'apply_patch') return patchedFiles(words[0] ?? input);
  const operands = words.filter((word) => word && !word.startsWith('-'));
  if (/^(rm|mv|tee|touch|truncate|chmod)$/.test(program)) return operands;
  if (/^(cp|ln|install)$/.test(program)) return operands.slice(-1);
  const isInPlace = words.some((word) => /^(-[a-zA-Z0]*i|--in-place)/.test(word));
  return /^(g?sed|perl)$/.test(program) && isInPlace ? operands : [];
}
