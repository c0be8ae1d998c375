import { LIMITS } from '../protocol/limits.js';

/** For each `{` that opens a choice, the positions of its commas and of its `}`. */
type Choices = ReadonlyMap<number, readonly number[]>;

/**
 * The texts that a pattern's braces stand for. An unmatched brace, or a pair with no comma, is
 * literal. Expansion stops at one past the limit, so a refusal is quick.
 */
export function expandBraces(pattern: string): string[] {
  if (!pattern.includes('{')) return [pattern];
  return expandRange(pattern, findChoices(pattern), 0, pattern.length);
}

/**
 * Rewrites a brace-free pattern so that `**` only stands as a whole segment. In the middle of a
 * name that takes two alternatives: one that stays in the segment and one that leaves it.
 */
export function expandGlobstars(pattern: string): string[] {
  if (!pattern.includes('**')) return [pattern];
  const [first = '', ...pieces] = pattern.split(/\*{2,}/);
  let texts = [first];
  let before = first;
  for (const [index, after] of pieces.entries()) {
    const startsName = before === '' || before.endsWith('/');
    const endsName = after === '' || after.startsWith('/');
    let forms = ['*', '*/**/*'];
    if (startsName) forms = [endsName ? '**' : '**/*'];
    else if (endsName) forms = [index === pieces.length - 1 && after === '' ? '*' : '*/**'];
    texts = product(texts, forms).map((text) => text + after);
    before = after;
  }
  return texts;
}

/** Cuts a pattern at the slashes that are in no choice, so that each part expands by itself. */
export function splitParts(pattern: string): string[] {
  if (!pattern.includes('{')) return pattern.split('/');
  const choices = findChoices(pattern);
  const parts: string[] = [];
  let start = 0;
  for (let at = 0; at < pattern.length; at++) {
    if (pattern[at] === '{') at = choices.get(at)?.at(-1) ?? at;
    else if (pattern[at] === '/') {
      parts.push(pattern.slice(start, at));
      start = at + 1;
    }
  }
  parts.push(pattern.slice(start));
  return parts;
}

// How the name that is being read may stand, as bits: alternatives differ.
const [EMPTY, ONLY_DOTS, AFTER_STAR, OTHER] = [1, 2, 4, 8];

/**
 * Whether the alternatives are sure to be within their limit, and to have no empty, `.` or `..`
 * segment. It reads the pattern once, and expands nothing.
 */
export function isTidy(pattern: string): boolean {
  const choices = findChoices(pattern);
  let hasBareName = false;
  let innerGlobstars = 0;

  const read = (start: number, end: number, state: number): { count: number; state: number } => {
    let count = 1;
    for (let at = start; at < end; at++) {
      const character = pattern[at];
      const stops = character === '{' && choices.get(at);
      if (stops) {
        const options = stops.map((stop, index) => read((stops[index - 1] ?? at) + 1, stop, state));
        count *= options.reduce((sum, option) => sum + option.count, 0);
        state = options.reduce((bits, option) => bits | option.state, 0);
        at = stops.at(-1)!;
      } else if (character === '/') {
        hasBareName ||= (state & (EMPTY | ONLY_DOTS)) !== 0;
        state = EMPTY;
      } else if (character === '*') {
        if (state & AFTER_STAR && (pattern[at + 1] ?? '/') !== '/') innerGlobstars++;
        state = AFTER_STAR;
      } else state = character === '.' && state & (EMPTY | ONLY_DOTS) ? ONLY_DOTS : OTHER;
    }
    return { count, state };
  };

  const { count, state } = read(0, pattern.length, EMPTY);
  if (hasBareName || state & (EMPTY | ONLY_DOTS)) return false;
  return count * 2 ** innerGlobstars <= LIMITS.pathAlternatives;
}

function findChoices(pattern: string): Choices {
  const choices = new Map<number, number[]>();
  const open: { start: number; commas: number[] }[] = [];
  for (let at = 0; at < pattern.length; at++) {
    if (pattern[at] === '{') open.push({ start: at, commas: [] });
    else if (pattern[at] === ',') open.at(-1)?.commas.push(at);
    else if (pattern[at] === '}') {
      const brace = open.pop();
      if (brace?.commas.length) choices.set(brace.start, [...brace.commas, at]);
    }
  }
  return choices;
}

function expandRange(pattern: string, choices: Choices, start: number, end: number): string[] {
  let texts = [''];
  let literalStart = start;
  for (let at = start; at < end; at++) {
    const stops = pattern[at] === '{' && choices.get(at);
    if (!stops) continue;
    const literal = pattern.slice(literalStart, at);
    const options: string[] = [];
    for (const stop of stops) {
      options.push(...expandRange(pattern, choices, at + 1, stop));
      at = stop;
    }
    texts = product(product(texts, [literal]), options);
    literalStart = at + 1;
  }
  return product(texts, [pattern.slice(literalStart, end)]);
}

function product(heads: readonly string[], tails: readonly string[]): string[] {
  const texts: string[] = [];
  for (const head of heads) {
    for (const tail of tails) {
      if (texts.push(head + tail) > LIMITS.pathAlternatives) return texts;
    }
  }
  return texts;
}
