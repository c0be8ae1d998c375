// Two people have each changed the same text or list. This puts their changes together.
import { type ArrayChange, diffArrays, diffWordsWithSpace } from 'diff';
import { differ } from './text.js';

/** Texts that are further apart count as rewritten. Comparing costs the square of this. */
export const MOST_EDITS = 1_000;

/** The base's lines from `start` to `end` became `lines`. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

/** Where both changed the same lines, the text has both versions, theirs first. */
export function mergeTexts(
  base: string,
  theirs: string,
  mine: string,
): { text: string; isClean: boolean } {
  const lines = linesOf(base);
  const sides = [theirs, mine].map((text) => hunksOf(lines, linesOf(text)));
  const waiting = sides.flat().sort((a, b) => a.start - b.start || a.end - b.end);
  const parts: string[][] = [];
  let [at, isClean] = [0, true];
  for (let first; (first = waiting.shift());) {
    const { start } = first;
    const meeting = new Set([first]);
    let { end } = first;
    for (let next; (next = waiting[0]) && (next.start < end || next.end === start);) {
      meeting.add(next);
      end = Math.max(end, next.end);
      waiting.shift();
    }
    const [left = [], right] = sides
      .map((hunks) => hunks.filter((hunk) => meeting.has(hunk)))
      .filter((hunks) => hunks.length > 0)
      .map((hunks) => patched(lines, { start, end }, hunks));
    const areTwo = right !== undefined && differ(left, right);
    parts.push(lines.slice(at, start), left, areTwo ? right : []);
    // Two additions at one place contradict nothing.
    if (areTwo && start < end) isClean = false;
    at = end;
  }
  return { text: [...parts, lines.slice(at)].flat().join('\n'), isClean };
}

/** Mine, less what they took away, and with what they added. */
export function mergeSets(base: string[], theirs: string[], mine: string[]): string[] {
  const [was, isTheirs, isMine] = [new Set(base), new Set(theirs), new Set(mine)];
  return [
    ...mine.filter((item) => isTheirs.has(item) || !was.has(item)),
    ...theirs.filter((item) => !was.has(item) && !isMine.has(item)),
  ];
}

/** Where a place in a text is after that has changed. What is put in just there goes behind it. */
export function placeAfter(before: string, after: string, place: number): number {
  const changes = diffWordsWithSpace(before, after, { maxEditLength: MOST_EDITS }) ?? [];
  let [passed, moved] = [0, 0];
  for (const { value, added, removed } of changes) {
    if (passed >= place) break;
    const length = added ? value.length : Math.min(value.length, place - passed);
    if (!added) passed += length;
    if (!removed) moved += length;
  }
  return changes.length > 0 ? moved : place;
}

export function linesOf(text: string): string[] {
  return text === '' ? [] : text.split('\n');
}

function hunksOf(base: string[], other: string[]): Hunk[] {
  const changes: ArrayChange<string>[] | undefined = diffArrays(base, other, {
    maxEditLength: MOST_EDITS,
  });
  if (!changes) return [{ start: 0, end: base.length, lines: other }];
  const hunks: Hunk[] = [];
  let at = 0;
  for (const { added, removed, value } of changes) {
    const start = at;
    if (!added) at += value.length;
    if (!added && !removed) continue;
    const open = hunks.at(-1)?.end === start ? hunks.pop() : undefined;
    const lines = (open?.lines ?? []).concat(added ? value : []);
    hunks.push({ start: open?.start ?? start, end: at, lines });
  }
  return hunks;
}

function patched(base: string[], range: Omit<Hunk, 'lines'>, hunks: Hunk[]): string[] {
  const ends = [range.start, ...hunks.map(({ end }) => end)];
  return hunks
    .flatMap(({ start, lines }, at) => base.slice(ends[at], start).concat(lines))
    .concat(base.slice(ends.at(-1), range.end));
}
