import { expandBraces, expandGlobstars } from './alternatives.js';
import { foldCase, Segment } from './segment.js';
import { type Runs, sequencesMeet } from './sequences.js';

/** One file, or one brace-free alternative of a pattern, ready for matching. */
export interface Shape {
  /** The segments, cut at each `**`. What isn't taken for a file ends in a gap: all under it. */
  readonly runs: Runs<Segment>;
  /** The last segment, if it is taken for a file. */
  readonly fileName: Segment | undefined;
}

export function shapesOfPattern(pattern: string): Shape[] {
  const alternatives = new Set(expandBraces(pattern).flatMap(expandGlobstars));
  return Array.from(alternatives, (alternative) => {
    const names = namesOf(alternative);
    // `lib/**` is what is inside `lib`, which `lib/*` covers too.
    if (names.at(-1) === '**') names[names.length - 1] = '*';
    const runs: Segment[][] = [[]];
    for (const name of names) {
      if (name === '**') runs.push([]);
      else runs.at(-1)!.push(new Segment(name, true));
    }
    const last = runs.at(-1)!.at(-1);
    return last?.hasExtension
      ? { runs, fileName: last }
      : { runs: [...runs, []], fileName: undefined };
  });
}

export function shapesOfFile(file: string): Shape[] {
  if (file === '.') return shapesOfPattern(file);
  const segments = namesOf(file).map((name) => new Segment(name, false));
  return [{ runs: [segments], fileName: segments.at(-1) }];
}

/** Whether some file could fall under both. */
export function shapesMeet(a: Shape, b: Shape): boolean {
  return sequencesMeet(a.runs, b.runs, Segment.meet) || isFolderIn(a, b) || isFolderIn(b, a);
}

/** Whether what was taken for a file matches a folder that the other path spells out. */
function isFolderIn({ runs, fileName }: Shape, other: Shape): boolean {
  if (!fileName) return false;
  for (let runIndex = 0; runIndex < other.runs.length; runIndex++) {
    const run = other.runs[runIndex]!;
    for (let index = 0; index < run.length; index++) {
      const folder = run[index]!;
      if (folder === other.fileName || !Segment.meet(fileName, folder)) continue;
      if (!folder.isSpelledOut) continue;
      const folderPath = [...other.runs.slice(0, runIndex), run.slice(0, index + 1)];
      if (sequencesMeet(runs, folderPath, Segment.meet)) return true;
    }
  }
  return false;
}

function namesOf(path: string): string[] {
  return foldCase(path)
    .split('/')
    .filter((name) => name !== '' && name !== '.');
}
