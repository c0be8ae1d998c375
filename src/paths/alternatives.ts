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
    const stops = choices.get(at);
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
