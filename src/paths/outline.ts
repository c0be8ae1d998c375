import { LRUCache } from 'lru-cache';
import { expandBraces } from './alternatives.js';
import { type Pathspec, isFile, textOf } from './area.js';
import { endsInLiteralExtension, foldCase, hasExtension } from './segment.js';

/** What all the names that fit one segment have in common. */
export interface Name {
  /** Equal for segments that mean the same. A literal name is its own key. */
  readonly key: string;
  readonly start: string;
  readonly end: string;
  /** Its longest stretch between two wildcards. */
  readonly middle: string;
  /** If it is a short choice of literal names: those, each between slashes. */
  readonly choices: string | undefined;
  readonly isWild: boolean;
  readonly hasExtension: boolean;
  /** Whether a file of the other path may count as this folder. */
  readonly maySpellOut: boolean;
}

/** Up to this depth an outline is read to its end at once. */
export const USUAL_DEPTH = 16;
const GREATEST_DEPTH = 64;
const LONGEST_CHOICE = 160;
const CHOICES_KEPT = 4_096;

/** A `**` that is a whole segment. */
export const GAP: Name = wildName('**', ['*']);

/**
 * A pathspec as an index sees it: one name for each segment, however many alternatives it has. It
 * stops early at a great depth, or at what is no single segment, such as `{a,b/c}`, and is then
 * taken for a folder. So it covers at least what the pathspec does.
 */
export class Outline {
  /** Whether it is sure to have nothing under it. */
  readonly isFile: boolean;
  readonly hasGap: boolean;
  readonly #isPattern: boolean;
  readonly #parts: string[];
  readonly #names: Name[] = [];

  constructor(pathspec: Pathspec) {
    this.#isPattern = !isFile(pathspec);
    const parts = (this.#parts = textOf(pathspec).split('/', GREATEST_DEPTH));
    const last = parts.length <= USUAL_DEPTH ? this.at(parts.length - 1) : undefined;
    this.isFile = last !== undefined && (last.hasExtension || !this.#isPattern);
    this.hasGap = this.#names.includes(GAP);
  }

  at(depth: number): Name | undefined {
    const names = this.#names;
    while (names.length <= depth && names.length < this.#parts.length) {
      const part = this.#parts[names.length]!;
      const name = this.#isPattern ? nameOfPart(part) : literalName(foldCase(part));
      if (name) names.push(name);
      else this.#parts.length = names.length;
    }
    return names[depth];
  }
}

export function mayMeet(a: Name, b: Name): boolean {
  if (!a.isWild) return b.isWild ? mayFit(a.key, b) : a.key === b.key;
  if (!b.isWild) return mayMeet(b, a);
  return (
    (a.start.startsWith(b.start) || b.start.startsWith(a.start)) &&
    (a.end.endsWith(b.end) || b.end.endsWith(a.end))
  );
}

function mayFit(text: string, { start, middle, end, choices }: Name): boolean {
  if (!text.startsWith(start) || !text.endsWith(end)) return false;
  return choices?.includes(`/${text}/`) ?? text.includes(middle);
}

/** One claim is outlined several times on its way in, and choices are most of the work. */
const namesOfChoices = new LRUCache<string, { name: Name | undefined }>({
  max: CHOICES_KEPT,
  memoMethod(part) {
    const texts = leavesBraceOpen(part) ? [''] : foldCase(expandBraces(part).join('/')).split('/');
    return { name: texts.every(isOneName) ? wildName(part, texts) : undefined };
  },
});

function nameOfPart(part: string): Name | undefined {
  if (part === '**') return GAP;
  if (!part.includes('{')) {
    if (!isOneName(part)) return undefined;
    const text = foldCase(part);
    return /[*?]/.test(text) ? wildName(text, [text]) : literalName(text);
  }
  return part.length > LONGEST_CHOICE ? undefined : namesOfChoices.memo(part).name;
}

function isOneName(text: string): boolean {
  return text !== '' && text !== '.' && !text.includes('**');
}

function leavesBraceOpen(part: string): boolean {
  let open = 0;
  for (const character of part) {
    if (character === '{') open++;
    else if (character === '}' && open > 0) open--;
  }
  return open > 0;
}

function literalName(key: string): Name {
  return {
    key,
    start: key,
    end: key,
    middle: '',
    choices: undefined,
    isWild: false,
    hasExtension: hasExtension(key),
    maySpellOut: true,
  };
}

function wildName(part: string, texts: readonly string[]): Name {
  const runs = texts[0]!.split(/[*?]/);
  let [start, end] = [runs[0]!, runs.at(-1)!];
  const middle = runs.slice(1, -1).reduce((a, b) => (b.length > a.length ? b : a), '');
  const choices = `/${texts.join('/')}/`;
  for (const text of texts) {
    while (!text.startsWith(start)) start = start.slice(0, -1);
    while (!text.endsWith(end)) end = end.slice(1);
  }
  return {
    key: `/${part}`,
    start,
    end,
    middle: texts.every((text) => text.includes(middle)) ? middle : '',
    choices: choices.length <= LONGEST_CHOICE && !/[*?]/.test(choices) ? choices : undefined,
    isWild: true,
    hasExtension: texts.every(hasExtension),
    maySpellOut: texts.some((text) => !/[*?]/.test(text) || endsInLiteralExtension(text)),
  };
}
