// What happens to peers, and which of it makes a signal.
import type { Announcement, Peer } from '../protocol/rows.js';
import { type NewSignal, summaryOf } from '../protocol/signals.js';
import { someOf } from '../protocol/text.js';
import { isRepeat, type PeerChange } from './roster.js';

export function signalsOf(changes: readonly PeerChange[]): NewSignal[] {
  const signals: NewSignal[] = [];
  for (const change of changes) {
    const words = wordsFor(change);
    if (words === undefined) continue;
    const { tsMs, agent } = change;
    signals.push({ tsMs, kind: `peer.${change.change}`, agent, summary: summaryOf(words) });
  }
  return signals;
}

export function changesBetween(before: Announcement[], row: Peer, tsMs: number): PeerChange[] {
  const { agent, announcements } = row;
  const withdrawn = new Map(before.map((announcement) => [announcement.name, announcement]));
  const changes: PeerChange[] = [];
  for (const announcement of announcements) {
    const previous = withdrawn.get(announcement.name);
    withdrawn.delete(announcement.name);
    if (previous && isRepeat(previous, announcement)) continue;
    changes.push({ change: 'announced', agent, tsMs: announcement.tsMs, announcement, previous });
  }
  for (const announcement of withdrawn.values()) {
    changes.push({ change: 'withdrew', agent, tsMs, announcement });
  }
  return changes;
}

function wordsFor(change: PeerChange): string | undefined {
  switch (change.change) {
    case 'announced':
      // The board keeps the very same announcement when it is repeated.
      return change.announcement === change.previous ? undefined : describe(change.announcement);
    case 'withdrew':
      return describe(change.announcement);
    case 'departed':
      if (!change.spoke || change.superseded) return undefined;
      return change.announcements.map(({ intent }) => intent).join('; ') || 'left the board';
  }
}

function describe({ intent, paths }: Announcement): string {
  return paths.length > 0 ? `${intent} (${someOf(paths)})` : intent;
}
