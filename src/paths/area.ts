import { type Area, entriesOf, textOf } from './entry.js';
import { EntryTrie } from './entry-trie.js';

export type { Area };

/** The entries of both sides that meet something of the other, sorted. Empty if none do. */
export function meetingPaths(a: Area, b: Area): string[] {
  const trie = new EntryTrie<null>();
  for (const entry of entriesOf(a)) trie.getOrInsert(entry, null);
  const paths = new Set<string>();
  for (const entry of entriesOf(b)) {
    const met = trie.meeting([entry]);
    if (met.size > 0) paths.add(textOf(entry));
    for (const { text } of met) paths.add(text);
  }
  return [...paths].toSorted();
}
