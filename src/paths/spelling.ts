import { unique } from '../common/collections.js';
import { invalid } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { expandBraces, expandGlobstars, isTidy } from './alternatives.js';
import { Budget } from './budget.js';

const STEPS_TO_RESOLVE = 50;
const WANTED = 'give a path relative to the repository root, such as src/index.ts';
const ABSOLUTE = /^(\/|[a-z]:(\/|$))/i;
const UNRESOLVED = /(^|\/)\.{0,2}(\/|$)/;
const DOT_SEGMENT = /(^|\/)\.\.?(\/|$)/;

/** Patterns in their one spelling, in order and without duplicates. */
export function normalizePaths(texts: readonly string[], field: string): string[] {
  const budget = new Budget();
  return unique(texts.map((text, index) => spellPattern(text, `${field}[${index}]`, budget)));
}

/** Like `normalizePaths`, for names in which every character is literal. */
export function normalizeFiles(texts: readonly string[], field: string): string[] {
  return unique(texts.map((text, index) => spellFile(text, `${field}[${index}]`)));
}

export function spellFile(text: string, field: string): string {
  return resolveInside(spellCharacters(text, field), field);
}

function spellPattern(text: string, field: string, budget: Budget): string {
  const pattern = spellCharacters(text, field);
  const trimmed = pattern.replace(/^\.\/|\/$/g, '');
  // Only its alternatives can tell whether a colon makes a drive.
  if (!pattern.includes(':') && isTidy(trimmed)) return trimmed;

  const alternatives = expandBraces(pattern);
  budget.spend((alternatives.length - 1) * (STEPS_TO_RESOLVE + 2 * pattern.length));
  budget.requireUnspent(field);
  if (alternatives.flatMap(expandGlobstars).length > LIMITS.pathAlternatives) {
    throw invalid(
      field,
      `has more than the limit of ${LIMITS.pathAlternatives} alternatives; split it into several paths`,
    );
  }
  const meaning = [...new Set(alternatives.map((each) => resolveInside(each, field)))];
  if (!pattern.includes('{')) return meaning.join();

  // Resolving `{a/b,c}/../d` as plain text would break its braces; then the alternatives are listed.
  const listed = meaning.length === 1 ? meaning.join() : `{${meaning.join()}}`;
  const spelling = [resolve(pattern), listed].find((each) => each && spells(each, meaning));
  if (!spelling) throw invalid(field, 'mixes braces with . or .. segments; write it without them');
  checkSize(spelling, field);
  return spelling;
}

/** Whether a pattern stands for exactly these alternatives, with no `.` or `..` left to resolve. */
function spells(pattern: string, meaning: readonly string[]): boolean {
  const alternatives = expandBraces(pattern);
  const isPlain = (text: string): boolean =>
    text === '.' || (text !== '' && !ABSOLUTE.test(text) && !DOT_SEGMENT.test(text));
  const resolved = [...new Set(alternatives.map(resolve))];
  return (
    alternatives.every(isPlain) &&
    resolved.length === meaning.length &&
    resolved.every((text, index) => text === meaning[index])
  );
}

function spellCharacters(text: string, field: string): string {
  if (text.includes('\0')) throw invalid(field, `holds a NUL character; ${WANTED}`);
  if (!text.isWellFormed()) throw invalid(field, `holds half of a surrogate pair; ${WANTED}`);
  const spelled = text.normalize('NFC').replaceAll('\\', '/');
  checkSize(spelled, field);
  return spelled;
}

function checkSize(path: string, field: string): void {
  if (Buffer.byteLength(path) > LIMITS.pathBytes) {
    throw invalid(field, `is longer than the limit of ${LIMITS.pathBytes} bytes`);
  }
}

function resolveInside(path: string, field: string): string {
  if (path === '') throw invalid(field, `is empty; ${WANTED}, or . for the whole repository`);
  const resolved = resolve(path);
  if (ABSOLUTE.test(path) || ABSOLUTE.test(resolved ?? '')) {
    throw invalid(field, `${JSON.stringify(path)} is absolute; ${WANTED}`);
  }
  if (resolved === undefined) {
    throw invalid(field, `${JSON.stringify(path)} leaves the repository; ${WANTED}`);
  }
  return resolved;
}

/** The path without empty, `.` and `..` segments; undefined if it climbs above the root. */
function resolve(path: string): string | undefined {
  if (!UNRESOLVED.test(path)) return path.normalize('NFC');
  const names: string[] = [];
  for (const name of path.split('/')) {
    if (name === '..') {
      if (names.pop() === undefined) return undefined;
    } else if (name !== '' && name !== '.') names.push(name);
  }
  // Expanding braces can put a letter next to a combining mark.
  return names.join('/').normalize('NFC') || '.';
}
