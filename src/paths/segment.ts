import type { Budget } from './budget.js';

/** Stands for `?`. No path holds a NUL. */
const ANY = '\0';

/** Characters, one for each code point. */
type Run = string | readonly string[];

/** What stands between two slashes: a name, or a pattern of names. Its text is case-folded. */
export class Segment {
  readonly text: string;
  readonly isWild: boolean;
  #runs: readonly Run[] | undefined;

  constructor(text: string, isPattern: boolean) {
    this.text = text;
    this.isWild = isPattern && /[*?]/.test(text);
  }

  /** Whether it writes out a name, or at least the extension, and doesn't just allow for one. */
  get isSpelledOut(): boolean {
    return !this.isWild || endsInLiteralExtension(this.text);
  }

  /** Whether some name fits both. It never backtracks: at worst, the product of the lengths. */
  meets(other: Segment, budget: Budget): boolean {
    if (!this.isWild && !other.isWild) return this.text === other.text;
    const a = this.#cut();
    const b = other.#cut();
    if (b.length === 1) return fits(a, b[0]!, budget);
    if (a.length === 1) return fits(b, a[0]!, budget);
    // Each side's stars can swallow the middle of the other, so only the ends can disagree.
    const [tailA, tailB] = [a.at(-1)!, b.at(-1)!];
    return (
      agree(a[0]!, b[0]!, 0, budget) && agree(tailA, tailB, tailB.length - tailA.length, budget)
    );
  }

  /** The text cut at its stars, on first use: most names are only ever compared whole. */
  #cut(): readonly Run[] {
    return (this.#runs ??= (
      this.isWild ? this.text.replaceAll('?', ANY).split('*') : [this.text]
    ).map((run) => (/[\ud800-\udfff]/.test(run) ? Array.from(run) : run)));
  }
}

/** A leading dot starts no extension: `.github` has none. */
export function hasExtension(name: string): boolean {
  const dot = name.lastIndexOf('.');
  return dot > 0 && dot < name.length - 1;
}

export function endsInLiteralExtension(name: string): boolean {
  return /\.[^.*?]+$/.test(name);
}

/** Folds letter by letter, so that `?` keeps its width and a sigma doesn't depend on its place. */
export function foldCase(text: string): string {
  if (/^[ -~]*$/.test(text)) return text.toLowerCase();
  return text.normalize('NFC').replace(/\p{Changes_When_Casemapped}/gu, foldLetter);
}

/** Unicode has fewer than 3,000 letters with a case. */
const foldedLetters = new Map<string, string>();

function foldLetter(letter: string): string {
  let folded = foldedLetters.get(letter);
  if (folded === undefined) {
    const forms = [letter.toUpperCase().toLowerCase(), letter.toLowerCase()];
    folded = forms.find((form) => form.length === letter.length) ?? letter;
    foldedLetters.set(letter, folded);
  }
  return folded;
}

function fits(runs: readonly Run[], name: Run, budget: Budget): boolean {
  const head = runs[0]!;
  if (runs.length === 1) return head.length === name.length && agree(head, name, 0, budget);
  const tail = runs.at(-1)!;
  const end = name.length - tail.length;
  let at = head.length;
  if (at > end || !agree(tail, name, end, budget) || !agree(head, name, 0, budget)) return false;
  // The leftmost place for a run leaves the most room for those after it.
  for (let index = 1; index < runs.length - 1; index++) {
    const run = runs[index]!;
    while (at + run.length <= end && !agree(run, name, at, budget)) at++;
    at += run.length;
    if (at > end) return false;
  }
  return true;
}

/** Whether `a`, laid over `b` from `offset` on, agrees with it wherever both have a character. */
function agree(a: Run, b: Run, offset: number, budget: Budget): boolean {
  const start = Math.max(0, -offset);
  const end = Math.min(a.length, b.length - offset);
  let at = start;
  while (at < end && (a[at] === b[at + offset] || a[at] === ANY || b[at + offset] === ANY)) at++;
  budget.spend(1 + ((at - start) >> 1));
  return at >= end;
}
