import { ChurnMap } from './churn-map.js';
import { type Area, pathspecsOf, type Pathspec, sortedTexts } from './area.js';
import { pathspecsMeeting, PathspecIndex } from './pathspec-index.js';
import { Matcher } from './matcher.js';

/** Who holds what: finds the keys whose areas meet a given one. */
export class PathIndex<Key> {
  readonly #keysByPathspec = new PathspecIndex<Set<Key>>();
  readonly #pathspecsByKey = new ChurnMap<Key, ReadonlySet<Pathspec>>();

  set(key: Key, area: Area): void {
    const pathspecs = pathspecsOf(area);
    for (const pathspec of pathspecs)
      this.#keysByPathspec.getOrInsert(pathspec, new Set()).add(key);
    for (const pathspec of this.#pathspecsByKey.get(key) ?? []) {
      if (!pathspecs.has(pathspec)) this.#release(key, pathspec);
    }
    this.#pathspecsByKey.set(key, pathspecs);
  }

  delete(key: Key): void {
    for (const pathspec of this.#pathspecsByKey.get(key) ?? []) this.#release(key, pathspec);
    this.#pathspecsByKey.delete(key);
  }

  /** The order of the keys depends on the index's history: sort them if it matters. */
  meeting(area: Area): Set<Key> {
    const keys = new Set<Key>();
    for (const { value } of this.#keysByPathspec.meeting(pathspecsOf(area), new Matcher())) {
      for (const key of value) keys.add(key);
    }
    return keys;
  }

  #release(key: Key, pathspec: Pathspec): void {
    const keys = this.#keysByPathspec.get(pathspec);
    keys?.delete(key);
    if (keys?.size === 0) this.#keysByPathspec.delete(pathspec);
  }
}

/** The pathspecs of both sides that meet something of the other, sorted. Empty if none do. */
export function meetingPaths(a: Area, b: Area, matcher: Matcher = new Matcher()): string[] {
  const ofA = pathspecsOf(a);
  const metOfB = pathspecsMeeting(pathspecsOf(b), ofA, matcher);
  return sortedTexts(pathspecsMeeting(ofA, metOfB, matcher), metOfB);
}
