// Ids that were counted off in one file: a model may repeat one, and another file has the same.
import { getOrCreate } from '../common/collections.js';
import { counted } from '../common/wording.js';
import { invalid } from '../protocol/errors.js';
import { clip, someOf } from '../protocol/text.js';
import type { CheckedEntry } from './entry.js';
import { folded } from './vocabulary.js';

/** Gives each task a key of its own. */
export class Keys {
  readonly #byId = new Map<string, string[]>();

  add(id: string): string {
    const keys = getOrCreate(this.#byId, id, () => []);
    const key = keys.length === 0 ? id : `${id}~${keys.length + 1}`;
    keys.push(key);
    return key;
  }

  /** A dependency on a repeated id is one on each task that has it. */
  named(id: string): string[] {
    return this.#byId.get(id) ?? [id];
  }

  get warnings(): string[] {
    const added = [...this.#byId.values()].flatMap((keys) => keys.slice(1));
    return added.length > 0 ? [`Repeated ids got keys of their own: ${someOf(added, 10)}.`] : [];
  }
}

const ROW_NUMBER = /^(#|[a-z]-?|task-?)?\d{1,6}(\.\d+)*[a-z]?$/i;
/** A project seldom has two of these trackers, so one new title is no sign of another. */
const TRACKER_NUMBER = /^(gh|tm)-/;

/** It is another backlog if most of the numbers that it shares with the board name other work. */
export function refuseOtherBacklog(
  entries: readonly CheckedEntry[],
  prefix: string,
  titlesOnBoard: ReadonlyMap<string | undefined, string>,
): void {
  const shared = entries.flatMap(({ location, ticket: { key, title } }) => {
    const [id, known] = [key.slice(prefix.length), titlesOnBoard.get(key)];
    const isCounted = ROW_NUMBER.test(id) || TRACKER_NUMBER.test(id);
    return isCounted && known !== undefined ? [{ location, id, key, title, known }] : [];
  });
  const clashes = shared.filter(({ title, known }) => !isSameWork(title, known));
  const [first] = clashes;
  if (!first || clashes.length * 2 <= shared.length) return;
  if (clashes.length === 1 && TRACKER_NUMBER.test(first.id)) return;
  const more = clashes.length > 1 ? `, and ${counted(clashes.length - 1, 'more key')} clash` : '';
  throw invalid(
    first.location,
    `the board's ticket ${first.key} is ${JSON.stringify(clip(first.known, 60))}${more}. ` +
      'Give --prefix NAME- if this is another backlog, or --retitle if it is the same',
  );
}

/** Words may have been added to a title, or cut from its end. */
function isSameWork(left: string, right: string): boolean {
  const [one, other] = [left, right].map((title) => `${title.split(/\s+/).map(folded).join(' ')} `);
  return one!.startsWith(other!) || other!.startsWith(one!);
}
