// A unified diff, as files and numbered lines. It may have been cut anywhere, or be no diff at all.

export interface DiffLine {
  kind: 'added' | 'removed' | 'same' | 'note';
  /** With its sign. */
  text: string;
  /** In the old file for a removed line, and else in the new. */
  number?: number;
}

export interface DiffFile {
  /** As git heads it, if it does. */
  name: string;
  lines: DiffLine[];
}

/** A longer line goes on in the next row, so that no one row takes long to lay out. */
const ROW = /.{1,1000}/gsu;
const ROW_CHARACTERS = 1_000;

/** Controls and invisible marks, by which code can look other than it is. Not a tab or a line's end. */
const UNSEEN = /(?![\t\n]|\r$)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff]/gu;

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
/** What the file's name says already. A change of mode, a renaming and the like stay. */
const PLUMBING = /^(index |--- |\+\+\+ |similarity index )/;

export function filesOfDiff(diff: string): DiffFile[] {
  return diff
    .split(/(?<=\n)(?=diff --git )/)
    .filter(Boolean)
    .map((part) => {
      const all = part.replace(/\n$/, '').split('\n');
      const heading = all[0]?.startsWith('diff --git ') ? (all.shift() ?? '') : '';
      const name = / "?b\/(.*?)"?$/.exec(heading)?.[1] ?? heading;
      return { name: inSight(name), lines: linesOfHunks(all) };
    });
}

export function linesOfHunks(texts: readonly string[]): DiffLine[] {
  let next: { old: number; current: number } | undefined;
  return texts.flatMap((raw): DiffLine[] => {
    const [, old, current] = HUNK.exec(raw) ?? [];
    if (old !== undefined) next = { old: Number(old), current: Number(current) };
    if (!next && PLUMBING.test(raw)) return [];
    const text = inSight(raw);
    const kind = next ? kindOf(raw) : 'note';
    const number = kind === 'note' ? undefined : kind === 'removed' ? next?.old : next?.current;
    if (next && (kind === 'same' || kind === 'removed')) next.old += 1;
    if (next && (kind === 'same' || kind === 'added')) next.current += 1;
    const rows = text.length > ROW_CHARACTERS ? (text.match(ROW) ?? []) : [text];
    return rows.map((row, at) => ({ kind, text: row, number: at === 0 ? number : undefined }));
  });
}

function kindOf([sign]: string): DiffLine['kind'] {
  return sign === '+' ? 'added' : sign === '-' ? 'removed' : sign === ' ' ? 'same' : 'note';
}

function inSight(text: string): string {
  return text.replace(
    UNSEEN,
    (mark) => `‹U+${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}›`,
  );
}
