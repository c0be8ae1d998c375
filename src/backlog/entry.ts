// What every reader of a backlog produces, and the trackers' words that they all translate.
import { createHash } from 'node:crypto';
import type { Fields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Ticket } from '../protocol/rows.js';
import { oneLine, someOf } from '../protocol/text.js';

type Status = Ticket['status'];

export interface Entry {
  /** Where it is in the file, such as `row 3 (line 14)`. */
  location: string;
  /** As `tickets/import` takes it, but not yet checked. */
  ticket: Fields;
}

export interface Backlog {
  /** Such as `Jira CSV`. */
  format: string;
  entries: Entry[];
  /** A tracker's export may be filtered, and so depend on issues that it leaves out. */
  mayBePartial: boolean;
  warnings: string[];
}

/** For a row that has no key. A title may be longer than a key, and hold what a key may not. */
export function keyFromTitle(title: unknown): string {
  const text = typeof title === 'string' ? title : (JSON.stringify(title) ?? '');
  if (text !== '' && Buffer.byteLength(text) <= LIMITS.nameBytes && text === oneLine(text))
    return text;
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** Ignores case and punctuation, so that `To Do`, `to_do` and `TODO` are one word. */
export function folded(text: string): string {
  return (
    text
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]/gu, '') || text.trim()
  );
}

const STATUS_WORDS: Record<Status, string> = {
  todo: `to-do open new pending backlog triage ready reopened planned not-started unstarted
    selected-for-development blocked deferred on-hold waiting pinned`,
  doing: 'doing in-progress started active in-development wip hooked',
  review: 'review in-review code-review needs-review ready-for-review qa in-qa testing',
  done: `done closed resolved completed complete finished fixed merged released shipped
    canceled cancelled duplicate rejected wont-do wont-fix`,
};

/** From priority 0, the most urgent. */
const PRIORITY_WORDS = [
  'urgent highest critical blocker',
  'high major',
  'medium normal',
  'low minor',
  'lowest trivial',
].map((words) => words.split(' '));

/** Translates one file's statuses and priorities, and remembers those that it didn't know. */
export class Vocabulary {
  readonly #statuses = new Map<string, Status>();
  readonly #unknownStatuses = new Set<string>();
  readonly #unknownPriorities = new Set<string>();

  constructor(ownStatuses: readonly (readonly [string, Status])[]) {
    for (const [status, words] of Object.entries(STATUS_WORDS)) {
      for (const word of words.split(/\s+/)) this.#statuses.set(folded(word), status as Status);
    }
    for (const [word, status] of ownStatuses) this.#statuses.set(folded(word), status);
  }

  /** `category` is the tracker's own class for a status that a team made up. */
  status(word = '', category = ''): Status | undefined {
    const status = this.#statuses.get(folded(word)) ?? this.#statuses.get(folded(category));
    if (!status && word) this.#unknownStatuses.add(word);
    return status;
  }

  /** Reads `High`, `High (P3)`, `P1`, `1 - High` and `1`. */
  priority(given: string | number = ''): number | undefined {
    if (typeof given === 'number') return given;
    const text = given.normalize('NFKC').trim().toLowerCase();
    if (['', '-', 'none', 'no priority'].includes(text)) return undefined;
    const [, number] = /^p?(-?\d+(?:[.,]\d+)?)(?:$|[\s:-])/.exec(text) ?? [];
    if (number) return Number(number.replace(',', '.'));
    const [firstWord = ''] = /\p{L}+/u.exec(text) ?? [];
    const rank = PRIORITY_WORDS.findIndex((words) => words.includes(firstWord));
    if (rank < 0) this.#unknownPriorities.add(given);
    return rank < 0 ? undefined : rank;
  }

  get warnings(): string[] {
    const [statuses, priorities] = [this.#unknownStatuses, this.#unknownPriorities].map((words) =>
      someOf(
        Array.from(words, (word) => JSON.stringify(word)),
        10,
      ),
    );
    return [
      statuses &&
        `Unknown statuses count as todo: ${statuses}. Map each with --status 'NAME=done'.`,
      priorities && `Unknown priorities are kept only in fields: ${priorities}.`,
    ].filter((line): line is string => Boolean(line));
  }
}
