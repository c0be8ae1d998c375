// What trackers call their columns, statuses and priorities. The words themselves are in words.json.
import type { Status } from '../protocol/rows.js';
import { clip, someOf } from '../protocol/text.js';
import WORDS from './words.json' with { type: 'json' };

/** What a column tells of a ticket. */
export type Role = keyof typeof WORDS.English.columns;

/** What a tracker's status stands for. */
export type Meaning = Status | 'hold';

/** Each text is a comma list. Earlier headings are preferred, and priorities begin with 0. */
interface Language {
  columns: Partial<Record<Role, string>>;
  statuses: Record<Meaning, string>;
  priorities: string[];
  yes: string;
  no: string;
}

export interface State {
  status: Status;
  /** Null lifts the hold that an earlier import gave. */
  hold: string | null;
}

const LANGUAGES: Language[] = Object.values(WORDS);

export const ROLES = Object.keys(WORDS.English.columns) as Role[];
export const MEANINGS = Object.keys(WORDS.English.statuses) as Meaning[];

/** Ignores case, accents and punctuation, so that `To Do`, `to_do` and `TODO` are one word. */
export function folded(text: string): string {
  const letters = text.normalize('NFKD').toLowerCase();
  return letters.replace(/[^\p{L}\p{N}]/gu, '') || text.replace(/[\s\p{M}]/gu, '');
}

/** Of all languages: the first word of each, then the second, and so on. */
function wordsFor(pick: (language: Language) => string | undefined): string[] {
  return LANGUAGES.flatMap((language) => [...(pick(language)?.split(', ') ?? []).entries()])
    .sort(([left], [right]) => left - right)
    .map(([, word]) => folded(word));
}

function meaningsOf<Value>(
  values: readonly Value[],
  pick: (language: Language, value: Value) => string | undefined,
): Map<string, Value> {
  return new Map(
    values.flatMap((value) => wordsFor((each) => pick(each, value)).map((word) => [word, value])),
  );
}

export const HEADINGS = new Map(
  ROLES.map((role) => [role, wordsFor(({ columns }) => columns[role])]),
);
const STATUSES = meaningsOf(MEANINGS, ({ statuses }, meaning) => statuses[meaning]);
const PRIORITIES = meaningsOf([0, 1, 2, 3, 4], ({ priorities }, rank) => priorities[rank]);
const ANSWERS = meaningsOf([true, false], ({ yes, no }, answer) => (answer ? yes : no));

export function isYes(text: string): boolean {
  return ANSWERS.get(folded(text)) === true;
}

/** Also what people write for "nothing". */
export function isNo(text: string): boolean {
  return ANSWERS.get(folded(text)) === false;
}

/** Translates one file's statuses and priorities, and remembers those that it didn't know. */
export class Vocabulary {
  readonly #statuses = new Map(STATUSES);
  readonly #unknownStatuses = new Set<string>();
  readonly #unknownPriorities = new Set<string>();

  constructor(own: readonly (readonly [string, Meaning])[]) {
    for (const [word, meaning] of own) this.#statuses.set(folded(word), meaning);
  }

  /** "Blocked by legal" is a hold, but "Ready to ship" is not ready. */
  meaningOf(word: string): Meaning | undefined {
    const exact = this.#statuses.get(folded(word));
    if (exact) return exact;
    const parts = word.split(/[\s_:-]+/, 3);
    const starts = parts.map((_part, index) => folded(parts.slice(0, index + 1).join('')));
    return starts.some((start) => this.#statuses.get(start) === 'hold') ? 'hold' : undefined;
  }

  /** `otherwise` is what the tracker's other facts say, for a status that a team made up. */
  state(word = '', otherwise?: Meaning): State {
    const meaning = this.meaningOf(word) ?? otherwise ?? (word.trim() ? undefined : 'todo');
    if (meaning && meaning !== 'hold') return { status: meaning, hold: null };
    const quoted = JSON.stringify(clip(word, 100));
    if (meaning) return { status: 'todo', hold: `Its status is ${quoted}` };
    this.#unknownStatuses.add(quoted);
    return { status: 'todo', hold: `Its status, ${quoted}, is unknown` };
  }

  /** Reads `High`, `High (P3)`, `P1`, `1 - High` and `1`. */
  priority(given: string | number = ''): number | undefined {
    if (typeof given === 'number') return given;
    const text = given.normalize('NFKC').trim().toLowerCase().replace('−', '-');
    const [, number] = /^p?([-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?:$|[\s:-])/.exec(text) ?? [];
    if (number) return Number(number.replace(',', '.'));
    if (text === '' || isNo(text)) return undefined;
    const [firstWord = ''] = /\p{L}+/u.exec(text) ?? [];
    const rank = PRIORITIES.get(folded(text)) ?? PRIORITIES.get(folded(firstWord));
    if (rank === undefined) this.#unknownPriorities.add(JSON.stringify(clip(given, 100)));
    return rank;
  }

  get warnings(): string[] {
    const statuses = someOf([...this.#unknownStatuses], 10);
    const priorities = someOf([...this.#unknownPriorities], 10);
    return [
      statuses &&
        `Tickets with unknown statuses are on hold: ${statuses}. Map each, as in --status 'NAME=todo'.`,
      priorities && `Unknown priorities are kept only in fields: ${priorities}.`,
    ].filter(Boolean);
  }
}
