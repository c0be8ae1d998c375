import { type Runs, sequencesMeet } from './sequences.js';

const ANY_CHARACTER = -1;

/** What stands between two slashes: a name, or a pattern of names. Its text is case-folded. */
export class Segment {
  readonly text: string;
  readonly isWild: boolean;
  #codePoints: Runs<number> | undefined;

  constructor(text: string, isPattern: boolean) {
    this.text = text;
    this.isWild = isPattern && /[*?]/.test(text);
  }

  /** A leading dot starts no extension: `.github` has none. */
  get hasExtension(): boolean {
    const dot = this.text.lastIndexOf('.');
    return dot > 0 && dot < this.text.length - 1;
  }

  /** Whether it writes out a name, or at least the extension, and doesn't just allow for one. */
  get isSpelledOut(): boolean {
    return !this.isWild || /\.[^.*?]+$/.test(this.text);
  }

  static meet(this: void, a: Segment, b: Segment): boolean {
    if (!a.isWild && !b.isWild) return a.text === b.text;
    return sequencesMeet(a.#runs(), b.#runs(), charactersAgree);
  }

  /** Made on first use: most names are only ever compared whole. */
  #runs(): Runs<number> {
    this.#codePoints ??= (this.isWild ? this.text.split('*') : [this.text]).map((run) =>
      Array.from(run, (character) =>
        this.isWild && character === '?' ? ANY_CHARACTER : character.codePointAt(0)!,
      ),
    );
    return this.#codePoints;
  }
}

/** Folds letter by letter, so that `?` keeps its width and a sigma doesn't depend on its place. */
export function foldCase(text: string): string {
  if (/^[ -~]*$/.test(text)) return text.toLowerCase();
  return Array.from(text.normalize('NFC'), (letter) => {
    const forms = [letter.toUpperCase().toLowerCase(), letter.toLowerCase()];
    return forms.find((form) => form.length === letter.length) ?? letter;
  }).join('');
}

function charactersAgree(a: number, b: number): boolean {
  return a === b || a === ANY_CHARACTER || b === ANY_CHARACTER;
}
