import { ChurnMap } from './churn-map.js';
import { type Area, entriesOf, type Entry, sortedTexts } from './area.js';
import { entriesMeeting, EntryIndex } from './entry-index.js';
import { Matcher } from './matcher.js';

/** Who holds what: finds the keys whose areas meet a given one. */
export class PathIndex<Key> {
  readonly #keysByEntry = new EntryIndex<Set<Key>>();
  readonly #entriesByKey = new ChurnMap<Key, Set<Entry>>();

  set(key: Key, area: Area): void {
    const entries = entriesOf(area);
    for (const entry of entries) this.#keysByEntry.getOrInsert(entry, new Set()).add(key);
    for (const entry of this.#entriesByKey.get(key) ?? []) {
      if (!entries.has(entry)) this.#release(key, entry);
    }
    this.#entriesByKey.set(key, entries);
  }

  delete(key: Key): void {
    for (const entry of this.#entriesByKey.get(key) ?? []) this.#release(key, entry);
    this.#entriesByKey.delete(key);
  }

  /** The order of the keys depends on the index's history: sort them if it matters. */
  meeting(area: Area): Set<Key> {
    const keys = new Set<Key>();
    for (const { value } of this.#keysByEntry.meeting(entriesOf(area), new Matcher())) {
      for (const key of value) keys.add(key);
    }
    return keys;
  }

  #release(key: Key, entry: Entry): void {
    const keys = this.#keysByEntry.get(entry);
    keys?.delete(key);
    if (keys?.size === 0) this.#keysByEntry.delete(entry);
  }
}

/** The entries of both sides that meet something of the other, sorted. Empty if none do. */
export function meetingPaths(a: Area, b: Area, matcher: Matcher = new Matcher()): string[] {
  const ofA = entriesOf(a);
  const metOfB = entriesMeeting(entriesOf(b), ofA, matcher);
  return sortedTexts(entriesMeeting(ofA, metOfB, matcher), metOfB);
}
